"""The scheduler's word on one attempt, in an allocation that may have run others.

An attempt that is a job step ends as its step does. Where the step's own end says nothing, the allocation's
counts, but only for an attempt whose allocation it was. Any other is cut short: it runs again, alone.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from sgate.cluster.scheduler import AllocationStatus, StepStatus
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt
from sgate.model.scheduler import SchedulerState
from sgate.protocol.allocation import STEP_PREFIX
from sgate.protocol.result import Cause

# Why an attempt is cut short.
ALLOCATION_ENDED = "the allocation that it shared ended first"
BROKE_OFF = "its job step broke off"
NO_STEP = "its job step could not start"
MEMORY_IN_DOUBT = "a memory kill in its allocation may have been another job's doing"
WITHDRAWN = "its allocation was withdrawn"

_OF_THE_WHOLE = (
    SchedulerState.NODE_LOST,
    SchedulerState.EVICTED,
    SchedulerState.TIMED_OUT,
    SchedulerState.CANCELLED,
)


@dataclass(frozen=True)
class Ending:
    """How an attempt ended in the scheduler's eyes."""

    name: str | None = None  # the state, as the scheduler spells it
    state: SchedulerState | None = None
    record: AllocationStatus | None = None  # from accounting, narrowed to this attempt
    shared: bool = False  # its allocation ran others too, or was asked for another
    cut_short: str | None = None


def own_step(attempt: Attempt, record: AllocationStatus | None) -> StepStatus | None:
    name = STEP_PREFIX + attempt.key
    return next((step for step in record.steps if step.name == name), None) if record else None


def has_broken_off(attempt: Attempt) -> bool:
    """Whether the runner left no result, or was told to stop."""
    if not attempt.result:
        return not (attempt.end and attempt.end.reported)
    return bool(attempt.failure and attempt.failure.cause is Cause.TERMINATED)


def rests_on_allocation(attempt: Attempt) -> bool:
    """Whether it takes the allocation's end to tell how the attempt ended."""
    if not (end := attempt.end) or end.in_batch:
        return True
    # Before Slurm 23.02, srun exits with 0 when its node fails.
    return end.began and (has_broken_off(attempt) or (end.interrupted and end.exit_code != 0))


def ending_of(
    attempt: Attempt, allocation: Allocation | None, record: AllocationStatus | None, is_shard: bool = False
) -> Ending:
    """The ending of an attempt that is over. `record` is its allocation's."""
    whole = Ending(attempt.scheduler_state, attempt.allocation_state, record)
    if attempt.claim and attempt.claim.withdrawn:
        has_failed = attempt.gone_at is not None  # with the allocation that it waited for
        return whole if has_failed else Ending(cut_short=WITHDRAWN)
    if not (allocation and attempt.claim):
        return whole
    # Another attempt's claim may not show on the login node yet.
    names = {step.name for step in (record.steps if record else ()) if step.name.startswith(STEP_PREFIX)}
    has_others = (
        allocation.taken > 1 or names - {STEP_PREFIX + attempt.key} or (attempt.end and not attempt.end.alone)
    )
    whole = replace(whole, shared=bool(attempt.claim.borrowed or has_others))
    ending = (
        _of_allocation(attempt, allocation, whole)
        if rests_on_allocation(attempt)
        else _of_step(attempt, whole)
    )
    if attempt.failure and attempt.failure.cause is Cause.CUT_SHORT:
        ending = replace(ending, cut_short=ALLOCATION_ENDED)
    # A shard's failed tests stand in the job's queue. Those in JUnit files would be lost.
    if (
        ending.cut_short
        and not is_shard
        and attempt.result
        and attempt.result.tests
        and attempt.result.tests.failed
    ):
        ending = Ending("FAILED", SchedulerState.FAILED, shared=True)
    return _with_memory_kills(attempt, ending, record)


def _of_step(attempt: Attempt, whole: Ending) -> Ending:
    """The ending that srun's exit code and the step's record give."""
    assert attempt.end
    if not attempt.end.began:
        return Ending(shared=whole.shared, cut_short=NO_STEP)
    if not whole.shared and whole.state in (SchedulerState.OUT_OF_MEMORY, SchedulerState.NODE_LOST):
        return whole
    name, state = (
        ("FAILED", SchedulerState.FAILED)
        if attempt.end.exit_code
        else ("COMPLETED", SchedulerState.SUCCEEDED)
    )
    record, step = whole.record, own_step(attempt, whole.record)
    # Slurm lists a step as cancelled if its job ended, or the controller was down, before word of it came.
    if record and step and step.meaning.ended and step.meaning is not SchedulerState.CANCELLED:
        if not attempt.end.exit_code:
            name, state = step.state, step.meaning
        record = replace(record, state=name, meaning=state, exit_code=attempt.end.exit_code)
        record = replace(record, memory_used_mb=step.memory_used_mb or None)
    elif not (record and record.ended and not whole.shared):
        record = None
    is_unsure = (
        whole.shared
        and not (attempt.failure or attempt.has_failed)
        and not (attempt.result and state is SchedulerState.SUCCEEDED)
    )
    return Ending(name, state, record, whole.shared, BROKE_OFF if is_unsure else None)


def _of_allocation(attempt: Attempt, allocation: Allocation, whole: Ending) -> Ending:
    """The ending of an attempt that ran in the batch script, or whose step's end is not its own."""
    end, failed = attempt.end, not has_broken_off(attempt) if attempt.failure else attempt.has_failed
    if allocation.cancelling and not attempt.stopping and has_broken_off(attempt) and not failed:
        return replace(whole, cut_short=ALLOCATION_ENDED)
    # With a grace time the job may have ended by itself, in any state.
    if is_preempted := bool(end and end.preempted and not (whole.state and whole.state.killed)):
        whole = replace(whole, name="PREEMPTED", state=SchedulerState.EVICTED)
    if failed and whole.state is SchedulerState.EVICTED:  # the runner has made sure that it came first
        return Ending("FAILED", SchedulerState.FAILED, shared=whole.shared)
    if end and end.in_batch and allocation.live and end.exit_code and not is_preempted:
        return replace(whole, name="FAILED", state=SchedulerState.FAILED)
    if not whole.shared or (end and end.in_batch and allocation.live):
        return whole
    # A second try must not undo a failure, unless that came from a dying node.
    if failed and whole.state is not SchedulerState.NODE_LOST:
        return Ending("FAILED", SchedulerState.FAILED, shared=True)
    if attempt.claim and not attempt.claim.borrowed and whole.state in _OF_THE_WHOLE:
        return replace(whole, record=None)
    if attempt.result and not attempt.failure:
        if whole.state is SchedulerState.SUCCEEDED:
            return replace(whole, record=None)
        if whole.state is SchedulerState.FAILED and end and end.in_batch and end.exit_code == 0:
            return Ending("COMPLETED", SchedulerState.SUCCEEDED, shared=True)  # a later attempt failed there
    return Ending(shared=True, cut_short=BROKE_OFF if allocation.live else ALLOCATION_ENDED)


def _with_memory_kills(attempt: Attempt, ending: Ending, record: AllocationStatus | None) -> Ending:
    """The ending with the memory kills in the attempt's step, and in the steps that it may have started."""
    steps, own = record.steps if record else (), own_step(attempt, record)
    later = [step for step in steps if own and step.number > own.number]
    if not own and attempt.end and attempt.end.in_batch:
        later = list(steps)
    # Whatever starts before the next attempt's step is this one's, if it ran alone.
    is_alone = bool(attempt.end and attempt.end.alone) or not ending.shared
    until = min((step.number for step in later if step.name.startswith(STEP_PREFIX)), default=float("inf"))
    inner = [
        step
        for step in later
        if not step.name.startswith(STEP_PREFIX) and (step.number < until or not is_alone)
    ]
    for step in (own, *inner):
        if step and step.meaning is SchedulerState.OUT_OF_MEMORY:
            if step is own or is_alone:
                return replace(ending, name=step.state, state=step.meaning, cut_short=None)
            if not attempt.failure:  # else it is red anyway, and a second try could undo that
                return replace(ending, cut_short=MEMORY_IN_DOUBT)
    return ending
