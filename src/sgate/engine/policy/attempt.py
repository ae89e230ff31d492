"""The state machine of an attempt: when to send it to the cluster, wait, withdraw it or conclude it.

  UNSENT --> IN_DOUBT --> SENT --> claimed by an allocation --> its step or that one ends --> concluded
                           '--> withdrawn

A waiting attempt is booked on one allocation, whose waiting and refusal are its own. But any allocation that
it was offered to may claim it.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from sgate.engine.policy import verdict
from sgate.engine.policy.allocation import Act, Observation
from sgate.engine.policy.ending import has_broken_off, own_step, rests_on_allocation
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt, Phase, Purpose, State
from sgate.model.scheduler import JobId, SchedulerState
from sgate.protocol.allocation import WITHDRAWN, AttemptFiles, Claim

LATE_OUTPUT_S = 15  # how long a shared file system may take to show the result of a job that has ended
ACCOUNTING_LAG_S = 5  # how long accounting may take to record an end
ACCOUNTING_OUTAGE_S = 900  # how long to wait for accounting, if nothing else tells how a job ended


@dataclass(frozen=True)
class Sighting:
    """What was last seen of an attempt, and of the allocation that has claimed it or that it waits for."""

    files: AttemptFiles = AttemptFiles()  # noqa: RUF009
    allocation: Allocation | None = None
    of_allocation: Observation = Observation()  # noqa: RUF009


def follow(
    attempt: Attempt, seen: Sighting, queue_timeout_s: float | None, now: float
) -> tuple[Attempt, Act]:
    """Take one step of the state machine: the attempt with what was seen written in, and the next act."""
    if attempt.claim and (attempt.claim.withdrawn or not seen.allocation):
        return attempt, Act.CONCLUDE
    if attempt.claim and seen.allocation:
        return _while_claimed(_with_files(attempt, seen, seen.allocation, now), seen, seen.allocation, now)
    if seen.allocation and not attempt.stopping:
        attempt, act = _while_booked(attempt, seen, seen.allocation, queue_timeout_s, now)
    else:
        attempt = _stop_if_overdue(attempt, queue_timeout_s, now)
        act = Act.SUBMIT if attempt.phase is not Phase.SENT and now >= attempt.not_before else Act.WAIT
    if attempt.stopping:
        return attempt, Act.WITHDRAW if attempt.folder else Act.CONCLUDE
    return attempt, act


def claimed(attempt: Attempt, claim: Claim, allocations: Container[int]) -> Attempt:
    """The attempt with a new claim. One that names no allocation of the run is as good as a withdrawal."""
    number = claim.allocation or attempt.allocation
    if claim.withdrawn or not isinstance(number, int) or number not in allocations:
        return replace(attempt, claim=WITHDRAWN)
    if attempt.verdict and attempt.verdict.kind == verdict.UNREACHABLE:  # its submission came through
        attempt = replace(attempt, stopping=False, verdict=None)
    return replace(unbooked(attempt, attempt.waiting_since), claim=claim, allocation=number, phase=Phase.SENT)


def never_began(allocation: Allocation) -> bool:
    """Whether an allocation ended without running anything, and not because it was done or told to."""
    was_done = allocation.exit_code == 0 or (
        allocation.start and allocation.state is SchedulerState.SUCCEEDED
    )
    return not (allocation.live or allocation.closing or allocation.taken or was_done)


def _while_booked(
    attempt: Attempt, seen: Sighting, allocation: Allocation, timeout_s: float | None, now: float
) -> tuple[Attempt, Act]:
    """The step for an attempt that waits for an allocation. It is stopped if it can get no nodes in time."""
    if never_began(allocation):
        attempt = replace(
            _as_booked(attempt, allocation), nodes=allocation.nodes, gone_at=attempt.gone_at or now
        )
        act = _after_end(attempt, seen, now)
        return attempt, Act.WITHDRAW if act is Act.CONCLUDE else act
    if not allocation.live or allocation.closing:
        return unbooked(attempt, now if allocation.start else attempt.waiting_since), Act.WAIT
    if allocation.start:  # it waits for its turn there, not for nodes
        return attempt, Act.WAIT
    attempt, queue_at = _as_booked(attempt, allocation), seen.of_allocation.queue_at
    if allocation.state is SchedulerState.LOCKED:
        return replace(attempt, waiting_since=max(queue_at, attempt.waiting_since or 0)), Act.WAIT
    if allocation.refused:
        return replace(attempt, stopping=True, verdict=verdict.never_starts(allocation.reason)), Act.WAIT
    is_waiting = not seen.of_allocation.files.claimed and (not allocation.state or allocation.state.waiting)
    if is_waiting and seen.of_allocation.queue:
        attempt = _stop_if_overdue(attempt, timeout_s, queue_at)
    return attempt, Act.ASK_QUEUE if is_waiting and _is_overdue(attempt, timeout_s, now) else Act.WAIT


def booked_on(attempt: Attempt, allocation: Allocation, now: float) -> Attempt:
    """The attempt as waiting for this allocation."""
    attempt = replace(attempt, allocation=allocation.number, waiting_since=attempt.waiting_since or now)
    if allocation.start:
        return replace(attempt, job_ids=allocation.job_ids, reason=f"its turn in job {allocation.job_id}")
    return _as_booked(attempt, allocation)


def unbooked(attempt: Attempt, waiting_since: float | None) -> Attempt:
    """The attempt without all that it had from the allocation that it waited for."""
    attempt = replace(attempt, allocation=None, job_ids=(), scheduler_state=None, allocation_state=None)
    return replace(attempt, reason="", partition=None, nodes=(), gone_at=None, waiting_since=waiting_since)


def _as_booked(attempt: Attempt, allocation: Allocation) -> Attempt:
    shown = (allocation.job_ids, allocation.scheduler_state, allocation.reason, allocation.partition)
    if shown == (attempt.job_ids, attempt.scheduler_state, attempt.reason, attempt.partition):
        return attempt
    attempt = replace(
        attempt, job_ids=allocation.job_ids, reason=allocation.reason, partition=allocation.partition
    )
    return replace(attempt, scheduler_state=allocation.scheduler_state, allocation_state=allocation.state)


def _with_files(attempt: Attempt, seen: Sighting, allocation: Allocation, now: float) -> Attempt:
    """The claimed attempt with the worker's and the runner's word written in."""
    ids = [each for each in allocation.job_ids if allocation.job_id in (None, JobId.parse(each).number)]
    is_stale = allocation.start and (not allocation.state or allocation.state.waiting)
    seen_now: dict[str, Any] = {
        "job_ids": tuple(ids),
        "scheduler_state": None if is_stale else allocation.scheduler_state,
        "allocation_state": None if is_stale else allocation.state,
        "nodes": attempt.nodes if attempt.started else allocation.nodes,
        "end": attempt.end or seen.files.end,
    }
    if attempt.gone_at and seen.files.end and not attempt.end:
        seen_now["gone_at"] = now  # the result may be as late as this file was
    if progress := seen.files.progress:
        seen_now |= {
            "state": State.RUNNING,
            "job_id": progress.job_id,
            "started": attempt.started or min(now, max(progress.started, attempt.sent_at)),
            "nodes": progress.nodes,
            "partition": progress.partition,
            "step": progress.step,
            "has_failed": progress.has_failed and not attempt.experiment,
            "result": attempt.result or seen.files.result,
        }
    is_news = any(getattr(attempt, name) != value for name, value in seen_now.items())
    return replace(attempt, **seen_now) if is_news else attempt  # copying would take most of a tick


def _while_claimed(
    attempt: Attempt, seen: Sighting, allocation: Allocation, now: float
) -> tuple[Attempt, Act]:
    if attempt.held_until:
        return attempt, Act.CONCLUDE
    is_undecided = not allocation.start and len(allocation.job_ids) > 1
    if is_undecided and now < (allocation.ended or now) + LATE_OUTPUT_S:
        return attempt, Act.WAIT  # what the scheduler says may be of a submission that lost
    if not allocation.live:
        attempt = replace(attempt, gone_at=attempt.gone_at or now)
        return attempt, _after_end(
            attempt, seen, now, since=max(attempt.gone_at or now, allocation.ended or 0)
        )
    if not attempt.end:
        is_last_word = attempt.result and allocation.private and allocation.taken == 1
        return attempt, seen.of_allocation.ask_for_end if is_last_word else Act.WAIT
    if not (was_seen := attempt.gone_at is not None):
        attempt = replace(attempt, gone_at=now)
    if rests_on_allocation(attempt) and not _can_end_before(attempt, allocation, was_seen):
        return attempt, seen.of_allocation.ask_for_end
    return attempt, _after_end(attempt, seen, now)


def _can_end_before(attempt: Attempt, allocation: Allocation, was_seen: bool) -> bool:
    """Whether an attempt that would share its allocation's ending need not wait for that."""
    if attempt.end and attempt.end.interrupted:
        return False
    if has_broken_off(attempt):  # it is run again, unless the allocation's own end explains it
        return was_seen and allocation.taken > 1 and allocation.exit_code is None
    # It ran in the batch script, and the allocation stays for an investigation. It would be closing by now.
    return was_seen and allocation.is_open and bool(attempt.failure or attempt.purpose is not Purpose.FIRST)


def _after_end(attempt: Attempt, seen: Sighting, now: float, since: float | None = None) -> Act:
    """The act once an attempt's processes are gone: conclude, unless accounting or files may still come."""
    if attempt.stopping and not attempt.result:
        return Act.CONCLUDE
    since, report, end = since or attempt.gone_at or now, seen.of_allocation, attempt.end
    state_known = any(job.ended for job in report.queue)
    step = own_step(attempt, report.record)
    is_live = bool(seen.allocation and seen.allocation.live)
    by_step = step and step.meaning.ended and (is_live or not rests_on_allocation(attempt))
    if report.accounting and not (by_step or (report.record and report.record.ended)):
        # Only accounting shows that a step was killed for memory, or how a long-gone job ended.
        if report.accounting_down:
            timeout_s = 0 if attempt.result or end or state_known else ACCOUNTING_OUTAGE_S
        else:
            timeout_s = 0 if is_live and end and (end.in_batch or not end.began) else ACCOUNTING_LAG_S
        if not (report.accounting_down or report.record_at >= since) or now - since < timeout_s:
            return Act.ASK_ACCOUNTING
    if end:
        may_come = end.reported and not attempt.result
    else:
        may_have_run = bool(attempt.claim or attempt.nodes) or not state_known
        is_step = bool(attempt.claim and seen.allocation and seen.allocation.exit_code is not None)
        may_come = (may_have_run and not attempt.result) or is_step
    return Act.WAIT if may_come and min(now, report.files_at) - since < LATE_OUTPUT_S else Act.CONCLUDE


def _is_overdue(attempt: Attempt, timeout_s: float | None, now: float) -> bool:
    since = attempt.waiting_since
    return timeout_s is not None and since is not None and now - since >= timeout_s


def _stop_if_overdue(attempt: Attempt, timeout_s: float | None, now: float) -> Attempt:
    if timeout_s is None or attempt.stopping or not _is_overdue(attempt, timeout_s, now):
        return attempt
    return replace(attempt, stopping=True, verdict=verdict.queue_timeout(timeout_s, attempt.reason))
