"""Gives a job with a benchmark its base: finds the commit, has it built, or says why there is none."""

from __future__ import annotations

from dataclasses import replace

from sgate.engine.loop.benchmark_history import benchmark_base
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.find_base import is_as_committed, same_file
from sgate.engine.loop.experiments.installs import why_base_must_not_run
from sgate.engine.loop.sources import BaseUnusable, RevisionSource, Sources
from sgate.engine.policy.verdict import BASE_FIX, known
from sgate.model import kinds
from sgate.model.errors import SgateError
from sgate.model.job import Job, all_needs
from sgate.model.run import JobRun, State
from sgate.model.verdict import Category

_MOST_RUNS = 200
_NO_RESULT = (State.ERROR, State.CANCELLED)  # such a build says nothing about the base


def with_base(context: RunContext, sources: Sources, job: JobRun) -> JobRun:
    """The pending job, whose own needs have passed, with `base_setup` or `no_base`.

    It has neither while the base is being built, and has ended if the base cannot be used. The base is built
    after the change, since only that build tells whether it would overwrite an install.
    """
    revision = context.state.run.revision_of(job)
    if job.for_base:
        return replace(job, no_base="another job needs it at this commit")
    job = job if job.base_commit else benchmark_base(context, job)
    if not job.base_commit:
        lack = "this commit accepts its numbers" if job.accepted_by else "there is no base"
        return replace(job, no_base=lack)
    base = sources.of(revision.at(job.base_commit))
    try:
        base.tree  # noqa: B018 - an unreadable commit must not pass for one that lacks the benchmark
    except (SgateError, OSError) as error:
        return _not_compared(job, f"the base cannot be read: {error}")
    if not base.definitions:
        return replace(job, no_base="the base's pipeline file is not valid")
    if unlike := why_unlike(base.definitions.get(job.name), job.definition):
        return replace(job, no_base=unlike)
    if why := why_base_must_not_run(context, job):
        fix = "Install into the workspace, and hand the result on as `artifacts`."
        verdict = known(Category.CONFIG, kinds.BASE, f"Nothing can be compared: {why}.", fix)
        return replace(job, state=State.FAILED, verdict=verdict)
    try:
        setup = base.build_for(job.name)
    except BaseUnusable as error:
        builds = {each.state for each in context.state.jobs.values() if each.for_base}
        if builds.isdisjoint(_NO_RESULT) and (why := _why_base_may_fail(context, job, base)):
            return replace(job, no_base=why)
        return _not_compared(job, str(error))
    if not setup:
        return job
    return replace(
        job, base_setup=setup.placed_as(job.definition), base_may_fail=_why_base_may_fail(context, job, base)
    )


def why_unlike(base: Job | None, change: Job) -> str:
    """A phrase, if the base's definition of a job has nothing to compare with the change's benchmark."""
    if not base or not base.work.benchmark:
        return "the base lacks this benchmark"
    if (base.resources.nodes, base.resources.gpus) != (change.resources.nodes, change.resources.gpus):
        return "the base runs it on another number of nodes or GPUs"
    return ""


def _not_compared(job: JobRun, why: str) -> JobRun:
    verdict = known(Category.UNKNOWN, kinds.BASE, f"Nothing was compared: {why.rstrip('.')}.", BASE_FIX)
    return replace(job, state=State.ERROR, verdict=verdict)


def _why_base_may_fail(context: RunContext, job: JobRun, base: RevisionSource) -> str:
    """A phrase, if the base is known to be broken without the change. A fix must be able to pass."""
    if not base.has_pipeline:
        return "the base has no pipeline file, and fails with the change's"
    run, store = context.state.run, context.store
    for name in (job.name, *all_needs([base.definitions[job.name]], base.definitions.__getitem__)):
        runs = store.failures.runs_with(run, name, (State.PASSED, State.FAILED), _MOST_RUNS)
        own = (each for each in runs if each.revision.tested == job.base_commit and same_file(run, each))
        last = next((each for each in own if is_as_committed(context, each.revision)), None)
        if last and (result := store.runs.job(last.id, name)) and _is_broken(result):
            return f"the base is broken, as run {last.id} showed"
    return ""


def _is_broken(job: JobRun) -> bool:
    return job.state is State.FAILED and bool(job.verdict and job.verdict.kind != kinds.SLOWER)
