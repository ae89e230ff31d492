"""Translates Slurm's job states and pending reasons into sgate's own states."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from sgate.cluster.scheduler import AllocationStatus
from sgate.model.scheduler import SchedulerState

OUT_OF_MEMORY = "OUT_OF_MEMORY"
MEANINGS = {
    "PENDING": SchedulerState.QUEUED,
    "RUNNING": SchedulerState.RUNNING,
    "SUSPENDED": SchedulerState.SUSPENDED,
    "COMPLETING": SchedulerState.ENDING,
    "COMPLETED": SchedulerState.SUCCEEDED,
    "FAILED": SchedulerState.FAILED,
    "CANCELLED": SchedulerState.CANCELLED,
    OUT_OF_MEMORY: SchedulerState.OUT_OF_MEMORY,
    "TIMEOUT": SchedulerState.TIMED_OUT,
    "NODE_FAIL": SchedulerState.NODE_LOST,
    "BOOT_FAIL": SchedulerState.NODE_LOST,
    "PREEMPTED": SchedulerState.EVICTED,
    "DEADLINE": SchedulerState.EVICTED,
}
_NEVER_STARTS = re.compile(
    r"PartitionTimeLimit|InvalidQOS|AccountNotAllowed|QOSNotAllowed|"
    r"DependencyNeverSatisfied|(QOS|Assoc)Max\w+Per(Job|Node)\w*|QOSMin\w+|MaxMemPerLimit|"
    r"Job's (account|QOS) not permitted|BadConstraints|uid \d+ not in group permitted"
)
# Slurm also gives these until it has looked at a job again, or heard from accounting after a restart.
_DOUBTFUL = ("PartitionConfig", "InvalidAccount")
_DOUBT_S = 90  # three of its backfill rounds


def meaning_of(state: str, reason: str = "", partitions: str = "") -> SchedulerState:
    """What a job's state means, given its pending reason and its comma-separated partitions."""
    meaning = MEANINGS.get(state, SchedulerState.OTHER)
    if meaning.waiting and reason == "Dependency":
        return SchedulerState.LOCKED
    # A job in several partitions shows the reason of only one, and may start in another.
    if meaning.waiting and never_starts(reason) and "," not in partitions:
        return SchedulerState.UNSCHEDULABLE
    return meaning


def never_starts(pending_reason: str) -> bool:
    """Whether a job that pends for this reason pends for ever."""
    return bool(_NEVER_STARTS.match(pending_reason))


class Doubts:
    """Takes a pending reason that can pass for a final one, once it has lasted."""

    def __init__(self) -> None:
        self._since: dict[tuple[str, str], float] = {}  # by job and reason

    def judge(
        self, jobs: list[AllocationStatus], now: float, enforces_accounts: Callable[[], bool]
    ) -> list[AllocationStatus]:
        """The queue's jobs. Where accounts are not enforced, one with an invalid account still starts."""
        doubted = (
            (job.id, job.reason)
            for job in jobs
            if job.reason in _DOUBTFUL and job.meaning.waiting and "," not in (job.partition or "")
        )
        self._since = {key: self._since.get(key, now) for key in doubted}
        final = {
            job_id
            for (job_id, reason), since in self._since.items()
            if now >= since + _DOUBT_S and (reason != "InvalidAccount" or enforces_accounts())
        }
        return [
            replace(job, meaning=SchedulerState.UNSCHEDULABLE) if job.id in final else job for job in jobs
        ]
