"""The state machine of an allocation: when to wait, ask the scheduler, cancel it, or take it for ended.

  in doubt --> submitted --> started --> its worker exits --> gone from the queue
     '--> withdrawn, when a later answer from the queue lacks its token

Silence never moves an allocation on: only an answer that is newer than the submission does. It may have
several competing submissions. The first to start claims its folder, and the others are cancelled.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from sgate.cluster.scheduler import AllocationStatus
from sgate.engine.policy import suspension
from sgate.model.allocation import Allocation
from sgate.model.scheduler import JobId, SchedulerState
from sgate.protocol.allocation import AllocationFiles

DOUBT_S = 3  # how long a submission without an answer may take to show in the queue
ID_TRUSTED_S = 120  # after that, a job that was seen may be forgotten and its id be another's


class Act(Enum):
    """What the loop does next for an allocation or an attempt."""

    WAIT = auto()
    ASK_QUEUE = auto()  # wait, but for an answer that is worth asking for soon
    ASK_ACCOUNTING = auto()
    SUBMIT = auto()  # an attempt's files to the cluster
    WITHDRAW = auto()  # make sure that nobody starts it
    CANCEL = auto()  # the jobs that `unwanted_jobs` lists
    CONCLUDE = auto()  # it is over


@dataclass(frozen=True)
class Observation:
    """What was last seen of an allocation. Its files were read after the scheduler was asked."""

    files: AllocationFiles = AllocationFiles()  # noqa: RUF009
    queue: tuple[AllocationStatus, ...] = ()  # the jobs with its token
    queue_at: float = 0  # when the last answered query was made
    record: AllocationStatus | None = None  # from accounting
    record_at: float = 0  # when accounting was last asked about it
    accounting: bool = True  # whether the cluster keeps accounts
    accounting_down: bool = False
    files_at: float = math.inf  # when its files and its attempts' were read: a slow command may have followed

    @property
    def ask_for_end(self) -> Act:
        """The query that may show the end. Accounting alone can, but it may lag or be down: take turns."""
        is_its_turn = self.accounting and not self.accounting_down and self.record_at <= self.queue_at
        return Act.ASK_ACCOUNTING if is_its_turn else Act.ASK_QUEUE


def follow(allocation: Allocation, seen: Observation, now: float) -> tuple[Allocation, Act]:
    """Take one step of the state machine: the allocation with what was seen written in, and the next act."""
    if not allocation.live:
        return _with_observation(allocation, seen, now), Act.WAIT
    if allocation.in_doubt and not seen.queue and not seen.files.claimed:
        if seen.queue_at < allocation.sent_at + DOUBT_S:
            return allocation, Act.ASK_QUEUE
        return replace(allocation, closing=True), Act.CONCLUDE
    came_late = allocation.in_doubt and not seen.queue and seen.queue_at > allocation.sent_at
    allocation = _with_observation(allocation, seen, now)
    if came_late:  # it may have arrived after the queue's answer, which then says nothing of its end
        return replace(allocation, sent_at=now), Act.ASK_QUEUE
    if _is_gone(allocation, seen) or (allocation.kept and not unwanted_jobs(allocation, seen)):
        return allocation, Act.CONCLUDE
    if not seen.files.claimed and _none_can_start(seen):
        allocation = replace(allocation, refused=True, closing=allocation.closing or allocation.enlarged)
    if allocation.closing and not allocation.cancelling and not seen.files.claimed:
        return allocation, Act.WITHDRAW
    if unwanted_jobs(allocation, seen):
        is_fresh = now < max(seen.queue_at, allocation.sent_at) + ID_TRUSTED_S
        return allocation, Act.CANCEL if is_fresh else Act.ASK_QUEUE
    competing = len(allocation.job_ids) > 1 and seen.files.claimed and not _competitors_gone(allocation, seen)
    if competing or allocation.in_doubt or (allocation.cancelling and len(allocation.job_ids) > 1):
        return allocation, Act.ASK_QUEUE
    is_ending = allocation.cancelling or allocation.exit_code is not None
    return allocation, seen.ask_for_end if is_ending else Act.WAIT


def unwanted_jobs(allocation: Allocation, seen: Observation) -> list[AllocationStatus]:
    """The scheduler jobs to cancel: all of a cancelled allocation's, else those that lost the claim.

    Only jobs that were seen with its token, or have just been submitted, are ever cancelled, since an id may
    have been reused.
    """
    jobs = list(seen.queue)
    if seen.queue_at <= allocation.sent_at and allocation.cancelling:
        token = allocation.paths.token
        jobs = [
            AllocationStatus(each, token, "PENDING", SchedulerState.QUEUED) for each in allocation.job_ids
        ]
    live = [job for job in jobs if not job.ended and job.meaning is not SchedulerState.ENDING]
    return (
        live
        if allocation.cancelling
        else [job for job in live if allocation.job_id not in (None, job.number)]
    )


def has_come_back(allocation: Allocation, seen: Observation) -> bool:
    """Whether an allocation that was taken for ended has a job after all: a submission that came late."""
    is_there = any(job.meaning.waiting or job.meaning is SchedulerState.RUNNING for job in seen.queue)
    return is_there and not allocation.kept and seen.queue_at > (allocation.ended or seen.queue_at)


def _with_observation(allocation: Allocation, seen: Observation, now: float) -> Allocation:
    """The allocation with its worker's word and the scheduler's state written in."""
    ids = dict.fromkeys([*allocation.job_ids, *(job.id for job in seen.queue)])
    if (start := seen.files.start) and not allocation.start:
        if start.job_id not in (JobId.parse(each).number for each in ids):
            ids[start.job_id] = None
        started = min(now, max(start.started, allocation.sent_at))
        wait_s = None if allocation.lock else started - allocation.sent_at
        allocation = replace(allocation, start=start, started=started, wait_s=wait_s, reason="")
        allocation = replace(allocation, nodes=start.nodes, partition=start.partition)
    exit_code = seen.files.end.exit_code if seen.files.end else allocation.exit_code
    # Only the queue tells whether it has further competing submissions, whose ids were never heard.
    in_doubt = allocation.in_doubt and seen.queue_at <= allocation.sent_at
    if (in_doubt, tuple(ids), exit_code) != (allocation.in_doubt, allocation.job_ids, allocation.exit_code):
        allocation = replace(allocation, in_doubt=in_doubt, job_ids=tuple(ids), exit_code=exit_code)
    own, known = (
        _own_job(allocation, seen),
        (allocation.scheduler_state, allocation.reason, allocation.partition),
    )
    if own and ((own.state, own.reason, own.partition) != known or (own.nodes and not allocation.nodes)):
        allocation = replace(
            allocation,
            scheduler_state=own.state,
            state=own.meaning,
            nodes=allocation.nodes or own.nodes,
            partition=allocation.partition if allocation.start else own.partition or allocation.partition,
            reason=own.reason if own.meaning.waiting and not allocation.start else allocation.reason,
        )
        allocation = suspension.noted(allocation, own.meaning is SchedulerState.SUSPENDED, now)
    return allocation


def _own_job(allocation: Allocation, seen: Observation) -> AllocationStatus | None:
    """The job that claimed the allocation or, before any has, the one that has come furthest."""
    if seen.record and seen.record.ended and seen.record.number == (allocation.job_id or seen.record.number):
        return seen.record
    candidates = [job for job in seen.queue if allocation.job_id in (None, job.number)]
    return max(candidates, key=lambda job: (not job.ended, bool(job.nodes)), default=None)


def _is_gone(allocation: Allocation, seen: Observation) -> bool:
    """Whether the scheduler is known to be done with all of the allocation's jobs."""
    if seen.record and seen.record.ended and len(allocation.job_ids) == 1 and not allocation.in_doubt:
        return True
    # Accounting can go on listing a job as not ended after it is gone. The queue knows better.
    return seen.queue_at > allocation.sent_at and all(job.ended for job in seen.queue)


def _none_can_start(seen: Observation) -> bool:
    return {job.meaning for job in seen.queue if not job.ended} == {SchedulerState.UNSCHEDULABLE}


def _competitors_gone(allocation: Allocation, seen: Observation) -> bool:
    return seen.queue_at > allocation.sent_at and sum(not job.ended for job in seen.queue) <= 1
