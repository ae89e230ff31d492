"""Translates Slurm's job states and pending reasons into sgate's own states."""

from __future__ import annotations

import re

from sgate.model.scheduler import SchedulerState

OUT_OF_MEMORY = "OUT_OF_MEMORY"
MEANINGS = {
    "PENDING": SchedulerState.QUEUED,
    "RUNNING": SchedulerState.RUNNING,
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
    r"Job's (account|QOS) not permitted"
)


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
