"""When a run stops early, which jobs may start, and how the run ends."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from enum import Enum

from sgate.engine.policy.suspension import suspended_s
from sgate.model.allocation import Allocation
from sgate.model.bisection import Bisection, BisectOutcome
from sgate.model.run import JobRun, Run, State, is_all_paused

_GREEN = (State.PASSED, State.REUSED, State.SKIPPED, State.PAUSED)


class Stop(Enum):
    """Why a run stops its remaining jobs. The value is the note that they get."""

    CANCEL = "the run was cancelled"
    TIMEOUT = "the run's timeout ended"
    FAIL_FAST = "another job failed"
    UNNEEDED = "no experiment needs it"


def reason_to_stop(
    run: Run,
    jobs: Iterable[JobRun],
    cancel_requested: bool,
    now: float,
    allocations: Iterable[Allocation] = (),
) -> Stop | None:
    """Why the run must stop now, if it must. Jobs that build a base have no say."""
    own = [job for job in jobs if not job.for_base]
    if cancel_requested:
        return Stop.CANCEL
    late_s = -1 if run.timeout_s is None else now - (run.created + run.timeout_s)
    if late_s >= 0 and late_s >= suspended_s(allocations, run.created, now):
        return Stop.TIMEOUT
    if run.fail_fast and any(job.is_required and job.state is State.FAILED for job in own):
        return Stop.FAIL_FAST
    return Stop.UNNEEDED if all(job.state.ended for job in own) and not run.is_bisecting else None


def if_blocked(job: JobRun, jobs: Mapping[str, JobRun]) -> JobRun | None:
    """The pending job as skipped or cancelled, if a job that it needs has ended without a product."""
    for needed in (jobs[need.job] for need in job.definition.needs):
        if needed.state.ended and not needed.product:
            state = State.CANCELLED if needed.state is State.CANCELLED else State.SKIPPED
            return replace(job, state=state, note=f"needs {needed.name}, which did not pass")
    return None


def is_ready(job: JobRun, jobs: Mapping[str, JobRun]) -> bool:
    """Whether every job that this one needs has delivered its product."""
    return all(jobs[need.job].product for need in job.definition.needs)


def final_state(jobs: Collection[JobRun], stop: Stop | None, bisection: Bisection | None = None) -> State:
    """The state of a run whose jobs have all ended. It does not pass if pauses left nothing to test.

    Jobs that may fail count only if the run's cancel has ended them.

    A bisection passes by reaching an outcome.
    """
    if bisection and bisection.result and bisection.result.outcome is BisectOutcome.UNDECIDED:
        return State.CANCELLED if stop is Stop.CANCEL else State.ERROR
    states = {job.state for job in jobs if not job.for_base}
    if stop is Stop.CANCEL and State.CANCELLED in states:
        return State.CANCELLED
    worst = _worst({job.state for job in jobs if job.is_required})
    if worst is State.PASSED and is_all_paused(jobs):
        return State.ERROR
    return State.ERROR if stop is Stop.TIMEOUT and worst is State.CANCELLED else worst


def _worst(states: set[State]) -> State:
    if states.issubset(_GREEN):
        return State.PASSED
    return next((state for state in (State.FAILED, State.CANCELLED) if state in states), State.ERROR)
