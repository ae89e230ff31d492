"""Tracks where and since when a revision may have installed files outside its workspaces.

A trial of one revision could pick up what another left there, and so mislead an experiment.
"""

from __future__ import annotations

from collections.abc import Iterable

from sgate.engine.loop.context import RunContext
from sgate.model.job import Job, all_needs, name_in_file
from sgate.model.run import Attempt, JobRun, RunView, State

_EARLIER_S = 86400
_MOST_RUNS = 10


def used_nodes(context: RunContext, job: JobRun) -> frozenset[str]:
    """The nodes where the change has run, apart from this job's own experiments."""
    return frozenset(
        node
        for view in _runs_of_change(context, job)
        for each in view.own_jobs
        for attempt in view.attempts[each.name]
        if each.cluster == job.cluster
        if not (attempt.experiment and (view.run.id, each.name) == (context.state.run.id, job.name))
        for node in attempt.nodes
    )


def installed_by(attempts: Iterable[Attempt]) -> str | None:
    """A file that one of these attempts installed outside its workspace, if any did."""
    return next((each.result.installed for each in attempts if each.result and each.result.installed), None)


def why_base_must_not_run(context: RunContext, job: JobRun) -> str | None:
    """A phrase, if the job or one that it needs would, at the base, replace the change's files."""
    for name in (job.name, *needed_by(context, job.definition)):
        if path := installed_by(context.state.attempts[name]):
            return f"{name} installs {path} outside its workspace, and the base would overwrite that"
    return None


def needed_by(context: RunContext, job: Job) -> list[str]:
    """The run's jobs that this one needs, at any depth."""
    return all_needs([job], lambda name: context.state.jobs[name].definition)


def rebuilds(context: RunContext, job: JobRun) -> tuple[tuple[float, float], ...]:
    """When each job that both sides of a benchmark need ran for the second of them, in whichever run.

    What it wrote outside its workspace then has replaced the first side's.
    """
    assert job.base_setup
    change, base = (
        {name_in_file(name): _period(context, context.state.jobs[name]) for name in needed_by(context, side)}
        for side in (job.definition, job.base_setup.definition)
    )
    return tuple(max(own, base[name]) for name, own in change.items() if base.get(name, own) != own)


def _period(context: RunContext, job: JobRun) -> tuple[float, float]:
    """The start and end, by the nodes' clocks, of a job that passed or of the one whose pass it reuses."""
    attempts, runs = context.state.attempts[job.name], context.store.runs
    if job.state is State.REUSED and job.reuse_key and job.reuses:
        for run_id, each in runs.with_key(job.reuse_key, context.state.run.repo):
            if run_id <= job.reuses and each.state is State.PASSED:
                attempts = runs.view(run_id).attempts[each.name]
                break
    steps = [step for each in attempts if each.result and not each.experiment for step in each.result.steps]
    return min((step.started for step in steps), default=0), max((step.ended for step in steps), default=0)


def change_since(context: RunContext, job: JobRun) -> float:
    """When the change may first have installed something."""
    return min(view.run.created for view in _runs_of_change(context, job))


def base_since(context: RunContext) -> float | None:
    """When the run first submitted a build or a trial of a base. None if it has not."""
    jobs = context.state.jobs
    attempts = (attempt for own in context.state.attempts.values() for attempt in own if attempt.sent_at)
    at_base = (
        each for each in attempts if jobs[each.job].for_base or jobs[each.job].is_compared or each.needs_base
    )
    return min((attempt.sent_at for attempt in at_base), default=None)


def _runs_of_change(context: RunContext, job: JobRun) -> list[RunView]:
    """This run, and the recent ones of its branch in which the job failed: their files may remain."""
    run, store = context.state.run, context.store
    failed = store.failures.runs_that_failed(run, job.name, run.created - _EARLIER_S, _MOST_RUNS)
    earlier, base = map(store.runs.view, failed), run.revision_of(job).base
    return [context.state.view(), *(view for view in earlier if not view.run.revision.is_exactly(base))]
