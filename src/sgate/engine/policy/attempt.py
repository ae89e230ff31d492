"""The state machine of an attempt: when to submit it, wait, ask the scheduler, cancel it or conclude it.

  UNSENT --> IN_DOUBT --> SENT --> gone from the queue --> concluded by `verdict.decide`
     ^----------'  a later answer from the queue lacks its token

Silence never moves an attempt on: only an answer that is newer than the submission does. An attempt may have
several competing submissions. The first to start claims the attempt's folder, and the others are cancelled.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto

from sgate.cluster.scheduler import AllocationStatus
from sgate.engine.policy import verdict
from sgate.model.run import Attempt, Phase, State
from sgate.model.scheduler import JobId, SchedulerState
from sgate.protocol.allocation import AttemptFiles

DOUBT_S = 3  # how long a submission without an answer may take to show in the queue
ID_TRUSTED_S = 120  # after that, a job that was seen may be forgotten and its id be another's
LATE_OUTPUT_S = 15  # how long a shared file system may take to show the result of a job that has ended
ACCOUNTING_LAG_S = 5  # how long accounting may take to record an end
ACCOUNTING_OUTAGE_S = 900  # how long to wait for accounting, if nothing else tells how a job ended


class Act(Enum):
    """What the loop does next for an attempt."""

    WAIT = auto()
    ASK_QUEUE = auto()  # wait, but for an answer that is worth asking for soon
    ASK_ACCOUNTING = auto()
    SUBMIT = auto()
    CANCEL = auto()  # the jobs that `unwanted_jobs` lists
    CONCLUDE = auto()  # it is over: decide its verdict


@dataclass(frozen=True)
class Observation:
    """What was last seen of an attempt. Its files were read after the scheduler was asked."""

    files: AttemptFiles = AttemptFiles()  # noqa: RUF009
    queue: tuple[AllocationStatus, ...] = ()  # the jobs with its token
    queue_at: float = 0  # when the last answered query was made
    record: AllocationStatus | None = None  # from accounting
    record_at: float = 0  # when accounting was last asked about it
    accounting: bool = True  # whether the cluster keeps accounts
    accounting_down: bool = False


def follow(
    attempt: Attempt, seen: Observation, queue_timeout_s: float | None, now: float
) -> tuple[Attempt, Act]:
    """Take one step of the state machine: the attempt with what was seen written in, and the next act."""
    if attempt.phase is Phase.UNSENT:
        attempt = _stop_if_overdue(attempt, queue_timeout_s, now)
        if attempt.stopping and attempt.sent_at:  # a submission that was taken for lost may have come since
            return replace(attempt, phase=Phase.SENT, sent_at=now), Act.ASK_QUEUE
        if attempt.stopping:
            return attempt, Act.CONCLUDE
        return attempt, Act.SUBMIT if now >= attempt.not_before else Act.WAIT
    if attempt.phase is Phase.IN_DOUBT and not seen.queue and not seen.files.claimed:
        if seen.queue_at < attempt.sent_at + DOUBT_S:
            return attempt, Act.ASK_QUEUE
        return replace(attempt, phase=Phase.UNSENT), Act.WAIT
    attempt = _with_observation(attempt, seen, now)
    if attempt.held_until and not unwanted_jobs(attempt, seen):
        return attempt, Act.CONCLUDE
    if _is_gone(attempt, seen):
        attempt = replace(attempt, gone_at=attempt.gone_at or now)
        return attempt, _after_end(attempt, seen, now)
    return _while_in_queue(attempt, seen, queue_timeout_s, now)


def unwanted_jobs(attempt: Attempt, seen: Observation) -> list[AllocationStatus]:
    """The scheduler jobs to cancel: all of a stopping attempt's, else those that lost the claim.

    Only jobs that were seen with the attempt's token are ever cancelled, since an id may have been reused.
    """
    live = [job for job in seen.queue if not job.ended and job.meaning is not SchedulerState.ENDING]
    return live if attempt.stopping else [job for job in live if attempt.job_id not in (None, job.number)]


def _with_observation(attempt: Attempt, seen: Observation, now: float) -> Attempt:
    """The attempt with the runner's progress and the scheduler's state written in."""
    ids = dict.fromkeys([*attempt.job_ids, *(job.id for job in seen.queue)])
    if seen.files.progress and seen.files.progress.job_id not in (JobId.parse(each).number for each in ids):
        ids[seen.files.progress.job_id] = None
    attempt = replace(attempt, phase=Phase.SENT, job_ids=tuple(ids))
    if progress := seen.files.progress:
        attempt = replace(
            attempt,
            state=State.RUNNING,
            job_id=progress.job_id,
            started=attempt.started or min(now, max(progress.started, attempt.sent_at)),
            nodes=progress.nodes,
            partition=progress.partition,
            step=progress.step,
            reason="",
            result=attempt.result or seen.files.result,
        )
    if own := _own_job(attempt, seen):
        attempt = replace(
            attempt,
            scheduler_state=own.state,
            allocation_state=own.meaning,
            nodes=attempt.nodes or own.nodes,
            partition=attempt.partition if progress else own.partition or attempt.partition,
            reason=own.reason if own.meaning.waiting and not progress else attempt.reason,
        )
    return attempt


def _own_job(attempt: Attempt, seen: Observation) -> AllocationStatus | None:
    """The job that claimed the attempt or, before any has, the one that has come furthest."""
    if seen.record and seen.record.ended and seen.record.number == (attempt.job_id or seen.record.number):
        return seen.record
    candidates = [job for job in seen.queue if attempt.job_id in (None, job.number)]
    return max(candidates, key=lambda job: (not job.ended, bool(job.nodes)), default=None)


def _is_gone(attempt: Attempt, seen: Observation) -> bool:
    """Whether the scheduler is known to be done with all of the attempt's jobs."""
    if seen.record and seen.record.ended and len(attempt.job_ids) == 1:
        return True
    # Accounting can go on listing a job as not ended after it is gone. The queue knows better.
    return seen.queue_at > attempt.sent_at and all(job.ended for job in seen.queue)


def _while_in_queue(
    attempt: Attempt, seen: Observation, timeout_s: float | None, now: float
) -> tuple[Attempt, Act]:
    """The step for an attempt whose job waits or runs. It is stopped if it can get no nodes in time."""
    waiting = not seen.files.claimed and (not attempt.allocation_state or attempt.allocation_state.waiting)
    if waiting and attempt.allocation_state is SchedulerState.LOCKED:
        attempt = replace(attempt, waiting_since=seen.queue_at)  # it waits for its lock, not for nodes
    elif waiting and _none_can_start(seen) and not attempt.stopping:
        attempt = replace(attempt, stopping=True, verdict=verdict.never_starts(attempt.reason))
    elif waiting and seen.queue:
        attempt = _stop_if_overdue(attempt, timeout_s, seen.queue_at)
    if unwanted_jobs(attempt, seen):
        return attempt, Act.CANCEL if now < seen.queue_at + ID_TRUSTED_S else Act.ASK_QUEUE
    competing = len(attempt.job_ids) > 1 and seen.files.claimed and not _competitors_gone(attempt, seen)
    if attempt.stopping or competing or (waiting and _is_overdue(attempt, timeout_s, now)):
        return attempt, Act.ASK_QUEUE
    if not attempt.result:
        return attempt, Act.WAIT
    # Accounting alone can confirm the end, but it may lag or be down: take turns.
    ask_accounting = seen.accounting and not seen.accounting_down and seen.record_at <= seen.queue_at
    return attempt, Act.ASK_ACCOUNTING if ask_accounting else Act.ASK_QUEUE


def _none_can_start(seen: Observation) -> bool:
    return {job.meaning for job in seen.queue if not job.ended} == {SchedulerState.UNSCHEDULABLE}


def _competitors_gone(attempt: Attempt, seen: Observation) -> bool:
    return seen.queue_at > attempt.sent_at and sum(not job.ended for job in seen.queue) <= 1


def _after_end(attempt: Attempt, seen: Observation, now: float) -> Act:
    """The act once the jobs are gone: conclude, unless accounting or the result may still come."""
    if attempt.stopping and not attempt.result:
        return Act.CONCLUDE
    since_s = now - (attempt.gone_at or now)
    state_known = any(job.ended for job in seen.queue)
    if seen.accounting and not (seen.record and seen.record.ended):
        # Only accounting shows that a step was killed for memory, or how a long-gone job ended.
        if not seen.accounting_down:
            timeout_s = ACCOUNTING_LAG_S
        else:
            timeout_s = 0 if attempt.result or state_known else ACCOUNTING_OUTAGE_S
        asked = seen.accounting_down or seen.record_at >= (attempt.gone_at or now)
        if not asked or since_s < timeout_s:
            return Act.ASK_ACCOUNTING
    may_have_run = seen.files.claimed or bool(attempt.nodes) or not state_known
    return Act.WAIT if not attempt.result and may_have_run and since_s < LATE_OUTPUT_S else Act.CONCLUDE


def _is_overdue(attempt: Attempt, timeout_s: float | None, now: float) -> bool:
    since = attempt.waiting_since
    return timeout_s is not None and since is not None and now - since >= timeout_s


def _stop_if_overdue(attempt: Attempt, timeout_s: float | None, now: float) -> Attempt:
    if timeout_s is None or attempt.stopping or not _is_overdue(attempt, timeout_s, now):
        return attempt
    return replace(attempt, stopping=True, verdict=verdict.queue_timeout(timeout_s, attempt.reason))
