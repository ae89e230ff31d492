"""Where, and from when, a source may have left something outside its workspaces."""

from __future__ import annotations

from collections.abc import Iterable

from sgate.engine.loop.context import RunContext
from sgate.model.run import Attempt, JobRun, RunView

_EARLIER_S = 86400
_MOST_RUNS = 10


def used_nodes(context: RunContext, job: JobRun) -> frozenset[str]:
    """Where the change has run, apart from this job's own experiments."""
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
    return next((each.result.installed for each in attempts if each.result and each.result.installed), None)


def why_base_must_not_run(context: RunContext, job: JobRun) -> str | None:
    """A phrase, if the job or one that it needs would, at the base, replace the change's files."""
    names = [job.name]
    for name in names:
        if path := installed_by(context.state.attempts[name]):
            return f"{name} installs {path} outside its workspace, and the base would overwrite that"
        names += [need.job for need in context.state.jobs[name].definition.needs if need.job not in names]
    return None


def change_since(context: RunContext, job: JobRun) -> float:
    return min(view.run.created for view in _runs_of_change(context, job))


def base_since(context: RunContext) -> float | None:
    """None if the run has not begun to build or try a base."""
    state = context.state
    return min(
        (
            attempt.sent_at
            for name, attempts in state.attempts.items()
            for attempt in attempts
            if attempt.sent_at
            if state.jobs[name].for_base or (attempt.experiment and attempt.experiment.needs_base)
        ),
        default=None,
    )


def _runs_of_change(context: RunContext, job: JobRun) -> list[RunView]:
    """This one, and those of its branch in which the job failed lately: what they left may still be there."""
    run, store = context.state.run, context.store
    earlier = map(
        store.runs.view, store.failures.runs_that_failed(run, job.name, run.created - _EARLIER_S, _MOST_RUNS)
    )
    of_change = (
        view for view in earlier if view.run.snapshot.dirty or view.run.snapshot.commit != job.base_commit
    )
    return [context.state.view(), *of_change]
