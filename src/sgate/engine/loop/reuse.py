"""Decides when an earlier run's pass of a job, or of some of its tests, is reused.

A pass is reused if its reuse key is equal, no newer run with that key has failed, and either the user asked
for it or this run finishes the last one of the same source, which did not pass, and the pass is fresh. A job
with `inputs`, or one that builds a base, takes a fresh pass from any run.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.engine.loop.caches import has_foreign_cache
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.installs import installed_by, needed_by
from sgate.engine.loop.left_out import commit_variables
from sgate.host import cleanup, transfer
from sgate.model.job import BASE_SUFFIX, Job, name_in_file
from sgate.model.revision import Revision
from sgate.model.run import Attempt, JobRun, Product, Setup, State
from sgate.model.verdict import Category
from sgate.protocol import codec
from sgate.protocol.blobs import Blobs
from sgate.protocol.testing.merge import failed_processes
from sgate.protocol.testing.timeline import TestSpan
from sgate.source.snapshot.parts import digest_of_files

# sgate cannot see a library, module or driver change outside the workspace, so a pass soon grows stale.
FRESH_S = 86400
FRESH_WITH_INPUTS_S = 7 * 86400  # such a stage has said what it depends on
_MOST_RERUNS = 10  # how many earlier runs are searched for failures

# Variables that differ from one shell or CI build to the next. They are left out of the reuse key, unless
# the job's definition names them.
_VOLATILE = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|WINDOW|MOTD_SHOWN|KRB5CCNAME|XAUTHORITY|GPG_TTY|"
    r"INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|PYTEST_CURRENT_TEST|COLORTERM|"
    r"(SSH|TMUX|TERM|ITERM|VSCODE|KITTY|KONSOLE|GNOME_TERMINAL|WT|DBUS|XDG_SESSION)(_\w+)?|"
    r"BUILD_(ID|NUMBER|TAG|URL|DISPLAY_NAME)|RUN_\w*DISPLAY_URL|EXECUTOR_NUMBER|(JENKINS|HUDSON)_\w*COOKIE|"
    r"GITHUB_(RUN_\w+|ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)|RUNNER_TRACKING_ID|"
    r"CI_(JOB|PIPELINE)_(I?ID|URL|TOKEN|STARTED_AT|CREATED_AT)"
)


def with_reuse_key(context: RunContext, job: JobRun, revision: Revision, setup: Setup) -> JobRun:
    """The job with its reuse key: a digest of all that its result depends on.

    It gets none if something that counts is unknown, such as the digest of an image.
    """
    run, cluster, definition = context.state.run, context.cluster_of(job.name), setup.definition
    if not definition.reuse or (run.of_outsider and not definition.inputs):
        return job
    private = context.variables.private(definition, cluster)
    text, withheld = _definition_text(definition), commit_variables(definition, private.inherited)
    inherited = {name: value for name, value in private.inherited.items() if name not in withheld}
    digests = _image_digests(cluster, definition, private.logins)
    acting_outside = _keys_of_needs_that_act_outside(context, definition) if definition.inputs else []
    if None in digests.values() or None in acting_outside:
        return job
    base, waives = run.base, (definition.work.tests.waives if definition.work.tests else None)
    parts = [
        text,
        _source_of(context, revision, setup),
        {name: value for name, value in inherited.items() if not _is_volatile(name, text)},
        private.secrets,
        [(each.into, _content_of(context, each.product)) for each in setup.inputs],
        acting_outside,
        setup.variables,
        digests,
        [codec.encode(cluster.settings), cluster.scheduler.identity],
        # Only the change's own tests take the base's waives.
        [base.waives_at_tip.get(waives), base.waives_at_merge_base.get(waives)] if base and waives else [],
    ]
    if job.base_setup and job.base_commit:  # a benchmark's pass holds only against that base
        at_base = replace(job, base_setup=None), revision.at(job.base_commit), job.base_setup
        if not (base_key := with_reuse_key(context, *at_base).reuse_key):
            return job
        parts.append(base_key)
    key = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
    known = {image: str(digest) for image, digest in digests.items()}
    return replace(job, reuse_key=key, image_digests=known)


def _keys_of_needs_that_act_outside(context: RunContext, job: Job) -> list[str | None]:
    """The reuse keys of the needed jobs, at any depth, whose work may lie outside their products.

    Equal products then prove nothing, as after a build into a shared prefix. None stands for an unknown key.
    """
    keys: list[str | None] = []
    for name in needed_by(context, job):
        needed = context.state.jobs[name]
        if installed_by(context.state.attempts[name]):
            keys.append(None)
        elif _may_act_outside(needed):
            keys.append(needed.reuse_key)
    return keys


def _may_act_outside(job: JobRun) -> bool:
    """Whether a job that passed seems to have made something, and yet has no artifacts."""
    definition, outputs = job.definition, job.product and job.product.outputs
    makes_something = outputs or definition.kind == "build" or _says_install(definition)
    return bool(makes_something) and not definition.work.artifacts


def _says_install(job: Job) -> bool:
    in_setup = re.search(r"\sinstall\b", job.work.setup or "")  # not in a path that it sources
    return bool(in_setup) or any("install" in (step.run or "") for step in job.work.steps)


def _definition_text(job: Job) -> str:
    """A definition as text, which is equal for a job and the one that builds it at a base.

    `allow_failure` is left out, so that an allowed failure still outweighs older passes without that key.
    """
    needs = tuple(replace(need, job=name_in_file(need.job)) for need in job.needs)
    job = replace(job, name=name_in_file(job.name), needs=needs, line=0)
    return codec.dumps(replace(job, experiments=False, allow_failure=False))


def _source_of(context: RunContext, revision: Revision, setup: Setup) -> list[str]:
    """What a job can see of its revision: its files and, unless it has `inputs`, the commit and the tags."""
    own, store, snapshot = context.state.run.snapshot, context.store.home.work.blobs, revision.snapshot
    if setup.definition.inputs:
        return [_digest_of_files(store, setup.source, own.subdir, snapshot.tree if snapshot else None)]
    content = snapshot.content if snapshot else _digest_of_files(store, setup.source, own.subdir, None)
    return [content, revision.tested, own.tags, snapshot.times if snapshot else ""]


@lru_cache(maxsize=256)
def _digest_of_files(store: Path, tree: str, subdir: str, snapshot: str | None) -> str:
    return digest_of_files(Blobs(store), tree, subdir, snapshot)


def ran_as_keyed(job: JobRun, attempts: Sequence[Attempt]) -> bool:
    """Whether the job ran the images in its key. A tag may have moved while it waited in the queue."""
    used = (attempt.result.image_digests for attempt in attempts if attempt.result and not attempt.experiment)
    return all(digests.items() <= job.image_digests.items() for digests in used)


def reused(context: RunContext, job: JobRun) -> JobRun | None:
    """The job with an earlier run's pass in place of its own, or with the run whose passed tests it skips."""
    if not (found := _earlier(context, job)):
        return None
    run_id, earlier = found
    if _may_be_overwritten(context, job, run_id, earlier):
        return None
    job = replace(job, reuses=run_id, oldest_pass=_oldest_pass(context, run_id, earlier))
    if not _is_plain_pass(earlier):
        if job.for_base or earlier.for_base:  # the history has no tests of theirs
            return None
        return job if reusable_tests(context, job) else None
    product, tests = earlier.product, earlier.tests
    if product and product.artifacts:
        cluster = context.cluster_of(job.name)
        if not cluster.call(transfer.holds_tree, cluster.workdir.blobs, product.artifacts):
            return None
        cluster.call(cleanup.pin, cluster.workdir, context.state.run.key, product.artifacts)
    tests = tests and replace(tests, reused=tests.passed)
    job = replace(job, product=product, tests=tests, benchmark=earlier.benchmark, artifacts=earlier.artifacts)
    return replace(job, state=State.REUSED, note=f"passed in run {run_id}")


def reusable_tests(context: RunContext, job: JobRun) -> list[str]:
    """The tests that the job may leave out, because they passed in the run that it reuses."""
    # Tests that are left out would leave their part of the artifacts out.
    if job.reuses is None or job.definition.work.artifacts or not job.definition.work.tests:
        return []
    return context.store.tests.reusable(job.reuses, job.name)


def earlier_failed_processes(context: RunContext, job: JobRun) -> list[list[TestSpan]]:
    """The tests of each test process that failed since this source last passed.

    A rerun keeps them together. Split another way, it might part a culprit from its victim, and pass.
    """
    processes: list[list[TestSpan]] = []
    tests = job.definition.work.tests
    may_be_split = tests and (tests.shards > 1 or tests.runner == "pytest")  # among shards, or workers
    if job.for_base or not may_be_split:
        return processes
    run, cluster = context.state.run, context.cluster_of(job.name)
    for other, earlier in itertools.islice(context.store.runs.same_job(run, job.name), _MOST_RERUNS):
        if (other.params, earlier.cluster) != (run.params, job.cluster):
            continue
        if earlier.state is State.PASSED:
            break
        with contextlib.suppress(OSError):
            processes += cluster.call(failed_processes, cluster.workdir.runs / other.key / job.name)
        if processes and earlier.state is State.FAILED:  # it has tried those of the runs before it
            break
    return processes


def _may_be_overwritten(context: RunContext, job: JobRun, run_id: int, earlier: JobRun) -> bool:
    """Whether what the job left outside its workspace in that run may have been replaced since.

    A pass from any run will do for other jobs only while no other revision of the job has run after it.
    """
    installs, runs = _says_install(job.definition), context.store.runs
    # A bisection goes back and forth between commits, so there any needed job without artifacts is in doubt.
    is_in_doubt = not job.definition.work.artifacts and job.name in context.state.needed
    if is_in_doubt and runs.was_bisected_since(run_id, job.name):
        return True
    if not (_may_act_outside(earlier) or (context.state.run.bisection and not job.definition.work.artifacts)):
        return False
    if job.for_base or (job.definition.inputs and job.name in context.state.needed):
        assert job.reuse_key
        return installs or runs.ran_otherwise_since(run_id, name_in_file(job.name), job.reuse_key)
    return installs and any(name.startswith(job.name + BASE_SUFFIX) for name in runs.view(run_id).attempts)


def _is_plain_pass(job: JobRun) -> bool:
    """Whether the job passed with no failure excused and no test skipped."""
    excused = job.trials or (job.verdict and job.verdict.category is Category.FLAKY)
    in_part = job.tests and (job.tests.skipped or job.tests.flaky)
    return job.state in (State.PASSED, State.REUSED) and bool(job.product) and not excused and not in_part


def _earlier(context: RunContext, job: JobRun) -> tuple[int, JobRun] | None:
    """The newest run and result with the job's key, if this run may build on it.

    Taking the newest means that a later failure outweighs a pass.
    """
    run, runs = context.state.run, context.store.runs
    if not job.reuse_key or not run.reuse or run.debug_job == job.name:
        return None
    is_asked_for = run.reuse_any or run.reuse_from is not None
    takes_any = is_asked_for or job.for_base
    takes_passes = bool(job.definition.inputs) and not run.post_merge
    last = None if takes_any else _run_to_finish(context)
    if not (takes_any or takes_passes or last):
        return None
    alike = _alike(context, job)
    results = (
        run_id
        for run_id, each in alike.items()
        if _has_result(each)
        if is_asked_for or each.state is not State.PASSED or not has_foreign_cache(context, job, run_id, each)
    )
    run_id = run.reuse_from or next(results, 0)
    if not (earlier := alike.get(run_id)) or not runs.is_kept(run_id):
        return None
    if not runs.is_sound(run_id, earlier.name):
        return None
    finishes = last == run_id or (last in alike and alike[last].reuses == run_id)
    if not (takes_any or finishes or (takes_passes and earlier.state is State.PASSED)):
        return None
    fresh_s = FRESH_WITH_INPUTS_S if job.definition.inputs else FRESH_S
    is_fresh = _oldest_pass(context, run_id, earlier) > context.clock() - fresh_s
    return (run_id, earlier) if is_asked_for or is_fresh else None


def _alike(context: RunContext, job: JobRun) -> dict[int, JobRun]:
    """The jobs with the same key that count for this one, by run and newest first.

    A base's build may take this run's own, as when the change touches none of its `inputs`. Without `inputs`
    a job can tell that it builds a base, so only another such job takes its result.
    """
    assert job.reuse_key
    run, found = context.state.run, dict[int, JobRun]()
    for run_id, each in context.store.runs.with_key(job.reuse_key, run.repo):
        if not job.for_base and (run_id == run.id or (each.for_base and not job.definition.inputs)):
            continue
        # Of a run's job and its twin at the base, a failure counts first, and then a pass.
        known = found.get(run_id)
        if not known or not _has_result(known) or each.state is State.FAILED:
            found[run_id] = each
    return found


def _has_result(job: JobRun) -> bool:
    return job.state in (State.PASSED, State.FAILED) or bool(job.tests and job.tests.failed)


def _oldest_pass(context: RunContext, run_id: int, job: JobRun) -> float:
    return job.oldest_pass or context.store.runs.find(run_id).created


def _run_to_finish(context: RunContext) -> int | None:
    """The last run of the same source, if it did not pass. One that still runs may yet, unless cancelled."""
    run, runs = context.state.run, context.store.runs
    last = None if run.post_merge else runs.last_of_source(run)
    if not last or last.state is State.PASSED or last.branch != run.branch:
        return None
    return last.id if last.state.ended or runs.cancel_requested(last.id) else None


def _content_of(context: RunContext, product: Product) -> str | None:
    cluster, tree = context.clusters[product.cluster], product.artifacts
    return tree and cluster.call(transfer.content_digest, cluster.workdir.blobs, tree)


def _is_volatile(name: str, definition: str) -> bool:
    return bool(_VOLATILE.fullmatch(name)) and (
        name == "PWD" or not re.search(rf"\$\{{?{name}\b", definition)
    )


def _image_digests(cluster: Cluster, job: Job, logins: dict[str, str]) -> dict[str, str | None]:
    if not (images := job.work.images):
        return {}
    from sgate.protocol.images import current_digest  # slow to import

    return {image: cluster.call(current_digest, image, logins) for image in images}
