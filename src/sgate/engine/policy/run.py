"""When a run stops early, which jobs may start, and how the run ends."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import Enum

from sgate.model.run import JobRun, Run, State, is_all_paused

_GREEN = (State.PASSED, State.REUSED, State.SKIPPED, State.PAUSED)


class Stop(Enum):
    CANCEL = "the run was cancelled"
    TIMEOUT = "the run's timeout ended"
    FAIL_FAST = "another job failed"
    UNNEEDED = "no experiment needs it"


def reason_to_stop(run: Run, jobs: Iterable[JobRun], cancel_requested: bool, now: float) -> Stop | None:
    states = {job.state for job in jobs if not job.for_base}
    if cancel_requested:
        return Stop.CANCEL
    if run.timeout_s is not None and now >= run.created + run.timeout_s:
        return Stop.TIMEOUT
    if run.fail_fast and State.FAILED in states:
        return Stop.FAIL_FAST
    return Stop.UNNEEDED if all(state.ended for state in states) else None


def blocker(job: JobRun, jobs: Mapping[str, JobRun]) -> JobRun | None:
    """A needed job that has ended with nothing to give."""
    needed = (jobs[need.job] for need in job.definition.needs)
    return next((each for each in needed if each.state.ended and not each.product), None)


def is_ready(job: JobRun, jobs: Mapping[str, JobRun]) -> bool:
    return all(jobs[need.job].product for need in job.definition.needs)


def final_state(jobs: Collection[JobRun], stop: Stop | None) -> State:
    states = {job.state for job in jobs if not job.for_base}
    if stop is Stop.CANCEL and State.CANCELLED in states:
        return State.CANCELLED
    worst = _worst(states)
    if worst is State.PASSED and is_all_paused(jobs):
        return State.ERROR
    return State.ERROR if stop is Stop.TIMEOUT and worst is State.CANCELLED else worst


def _worst(states: set[State]) -> State:
    if states.issubset(_GREEN):
        return State.PASSED
    return next((state for state in (State.FAILED, State.CANCELLED) if state in states), State.ERROR)
