"""Decides whose caches an attempt restores and where it saves, and tells the user what came of them."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.installs import needed_by
from sgate.engine.policy.caches import Answer, doubts_of, reached_tests, restored_by
from sgate.engine.policy.verdict import known
from sgate.host import caches as on_host
from sgate.host import shards
from sgate.model.errors import SgateError
from sgate.model.job import Job, name_in_file
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, JobRun, Run, State
from sgate.model.trigger import TriggerKind
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.blobs import Blobs
from sgate.protocol.caches import CachePlan, scope_of
from sgate.source.ancestry import default_branch, history_of
from sgate.source.git import project_of

_SHOWN_BY_TRIALS = (Category.CODE, Category.PREEXISTING, Category.NODE, Category.FLAKY)
_QUEUED = (TriggerKind.MERGE_GROUP, TriggerKind.MERGE_QUEUE)  # each tests another set of unmerged changes


class _Scopes(NamedTuple):
    """The scopes of a run's branch, and of its base branch and the default branch, which may be that one."""

    own: str
    of_base: tuple[str, ...]


def cache_plan(context: RunContext, attempt: Attempt, definition: Job) -> CachePlan | None:
    """What an attempt does with its caches. Trials get none, so that change and base start alike."""
    if not definition.work.caches or attempt.experiment:
        return None
    run, job = context.state.run, context.state.jobs[attempt.job]
    limit_bytes = context.cluster_of(job.name).settings.cache_size_mb << 20
    plan = CachePlan(_identity(context, definition), limit_bytes=limit_bytes)
    doubt = doubts_of(job, context.state.attempts[job.name]).get(attempt.shard)
    if doubt and not attempt.without_cache:
        return replace(plan, only=restored_by(doubt.failed))
    # A bisection's build could get a later commit's code from a cache. A schedule shows what a cache hides.
    is_cold = attempt.without_cache or run.bisection or run.schedule or _failed_tests_last_time(context, job)
    is_foreign = job.for_base or run.trigger.kind in _QUEUED or (run.params and (run.schedule or run.repo))
    writes = None if run.of_outsider or is_foreign else _scopes(context).own
    return replace(plan, reads=() if is_cold else _readable(context, job), writes=writes)


def has_foreign_cache(context: RunContext, job: JobRun, run_id: int, earlier: JobRun) -> bool:
    """Whether an earlier pass was built on a cache that this job may not read, such as another branch's."""
    if not earlier.definition.work.caches:
        return False
    attempts = context.store.runs.attempts(run_id, earlier.name)
    used = {scope_of(name) for each in attempts if each.state is State.PASSED for name in restored_by(each)}
    scopes = _scopes(context)
    return not used <= {*scopes.of_base, *(() if job.for_base else [scopes.own])}


def give_tests_back(context: RunContext, attempt: Attempt) -> None:
    """Before an attempt that looks into a cache, put all of its shard's tests back in the queue."""
    job, attempts = context.state.jobs[attempt.job], context.state.attempts[attempt.job]
    doubt = doubts_of(job, attempts).get(attempt.shard)
    if doubt and reached_tests(job, doubt.failed):
        cluster, folder = context.cluster_of(job.name), context.job_folder(job.name)
        for earlier in filter(None, (doubt.failed, doubt.cold, *doubt.controls)):
            cluster.call(shards.release, folder, earlier.number, True, True)


def drop_side_results(context: RunContext, job: JobRun) -> None:
    """Leave each shard that looked into a cache with the test results of the one attempt that counts."""
    attempts, work = context.state.attempts[job.name], job.definition.work
    for shard, doubt in doubts_of(job, attempts).items():
        if reached_tests(job, doubt.failed) if work.tests else work.junit:
            kept = doubt.counts.number
            later = [each.number for each in attempts if each.shard == shard and each.number > kept]
            context.cluster_of(job.name).call(on_host.keep_results, context.job_folder(job.name), kept, later)


def with_cache_news(job: JobRun, attempts: Sequence[Attempt]) -> JobRun:
    """An ended job, with what its user should know about its caches in its warnings and its verdict."""
    reports = (each.result.caches for each in attempts if each.result and each.result.caches)
    warnings, verdict = [text for report in reports for text in report.warnings], job.verdict
    doubts = doubts_of(job, attempts).values()
    for doubt in doubts:
        is_gone = any(restored_by(each) != restored_by(doubt.failed) for each in doubt.controls)
        if doubt.answer is Answer.GUILTY and doubt.cold:
            saved = doubt.cold.result and doubt.cold.result.caches and doubt.cold.result.caches.saved
            news = "It failed with its cache and not without, so the cache was bad"
            news += " and has been replaced." if saved else "."
            warnings.append(news)
            if job.state is State.PASSED and not job.trials:
                verdict = _bad_cache(news, doubt.failed)
        elif doubt.answer is Answer.COMES_AND_GOES and not is_gone:
            warnings.append(
                "It does not always fail with its cache and pass without, so the cache is not the cause."
            )
        elif (doubt.is_open and doubt.cold) or doubt.second_cold or is_gone:
            warnings.append(
                "It passed without its cache, but may be flaky: it could not be tried often enough to tell."
            )
        elif not any(each.answer is Answer.FAILS_WITHOUT for each in doubts):
            warnings.append("Its cache may be at fault: no attempt without the cache ran to its end.")
    if _leaves_doubt(job, attempts):
        warnings.append(
            "Its tests ran after a restored cache, which may be at fault. The next run does without."
        )
    return replace(job, verdict=verdict, warnings=tuple(dict.fromkeys((*job.warnings, *warnings))))


def _bad_cache(summary: str, failed: Attempt) -> Verdict:
    fix = "If this happens again, give the cache a `key` with the files that it depends on."
    verdict = known(Category.INFRA, "cache", summary, fix)
    return replace(verdict, confidence=Confidence.HIGH, step=failed.failure.step if failed.failure else None)


def _leaves_doubt(job: JobRun, attempts: Sequence[Attempt]) -> bool:
    """Whether the job's `tests` failed after a restored cache, and no trial, which has none, showed why."""
    is_explained = job.trials and job.verdict and job.verdict.category in _SHOWN_BY_TRIALS
    failed = (each for each in attempts if each.state is State.FAILED and not each.blames_cluster)
    suspects = (each for each in failed if restored_by(each) and reached_tests(job, each))
    return job.state is State.FAILED and job.definition.experiments and not is_explained and any(suspects)


def _failed_tests_last_time(context: RunContext, job: JobRun) -> bool:
    runs = context.store.runs
    last = runs.last_on_branch(context.state.run, job.name) if job.definition.work.tests else []
    return any(_leaves_doubt(earlier, runs.attempts(run.id, job.name)) for run, earlier in last)


def _identity(context: RunContext, job: Job) -> str:
    """What sets a job's caches apart: its name, images and setups, and the secrets that they could hold."""
    needed = (context.state.jobs[name].definition for name in needed_by(context, job))
    secrets = {secret for each in (job, *needed) for secret in each.secrets}
    # An image that a needed job builds has a new name in each run.
    images = context.state.jobs[job.name].definition.work.images
    # A build folder remembers the compiler that another `setup` had loaded.
    setups = filter(None, (context.cluster_of(job.name).settings.setup, job.work.setup))
    return _digest([name_in_file(job.name), images, sorted(secrets), *setups])


def _readable(context: RunContext, job: JobRun) -> tuple[str, ...]:
    """The scopes that a job restores from. The base never gets what the change may have left."""
    scopes = _scopes(context)
    others = tuple(scope for scope in scopes.of_base if scope != scopes.own)
    return others if job.for_base else (scopes.own, *others)


def _scopes(context: RunContext) -> _Scopes:
    run = context.state.run
    project, default, tips = _facts(context.store.home.work.blobs, run.snapshot, run.repo)
    base = run.base and re.sub(r"^(refs/(heads|remotes)/)?((origin|upstream)/)?", "", run.base.ref)
    file = os.path.relpath(run.path, run.snapshot.root)
    own = _own_branch(run, default, tips)
    names = (default,) if own == f"branch {default}" else (base, default)  # whatever its `--base` is
    of_base = (_digest([project, file, f"branch {name}"]) for name in dict.fromkeys(names) if name)
    return _Scopes(_digest([project, file, own]), tuple(of_base))


def _own_branch(run: Run, default: str | None, default_tips: Sequence[str | None]) -> str:
    if run.trigger.pull_request or run.of_outsider:  # its branch may have any name, also that of the base
        return f"pull request {run.trigger.pull_request}"
    if run.trigger.kind in _QUEUED:
        return "merge queue"
    if run.branch:
        return f"branch {run.branch}"
    # Other CI systems check a commit out without its branch.
    return f"branch {default}" if run.snapshot.commit in default_tips else f"checkout {run.snapshot.root}"


@lru_cache(maxsize=64)
def _facts(
    store: Path, snapshot: Snapshot, repo: str | None
) -> tuple[str, str | None, tuple[str | None, ...]]:
    """A name for the project, which keeps the bot's runs apart; the default branch; and that one's tips."""
    project, default = f"served {repo}" if repo else snapshot.root, None
    with contextlib.suppress(SgateError, OSError):  # the checkout may be gone by now
        project = project if repo else project_of(Path(snapshot.root))
    if snapshot.commit:
        with contextlib.suppress(SgateError, OSError), history_of(Blobs(store), snapshot.tree) as repository:
            default = default_branch(repository)
    return (project, default.name, (default.local, *default.published)) if default else (project, None, ())


def _digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
