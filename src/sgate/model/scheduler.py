"""An allocation's id, and its states in sgate's own words, into which each scheduler's are translated."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class SchedulerState(str, Enum):
    """What a scheduler's state means to the engine. Users see the scheduler's own name for it instead."""

    QUEUED = "queued"  # it waits for nodes
    LOCKED = "locked"  # it waits for another job, such as the one that holds its `lock`
    UNSCHEDULABLE = "unschedulable"  # the scheduler accepted it, but will never start it
    RUNNING = "running"
    ENDING = "ending"  # its processes are being stopped, so there is nothing left to cancel
    SUSPENDED = "suspended"  # its processes stand still until another job has had its turn
    OTHER = "other"  # requeued, or a state that sgate does not know: not ended

    SUCCEEDED = "succeeded"  # its script exited with 0
    FAILED = "failed"  # its script exited with an error
    CANCELLED = "cancelled"
    OUT_OF_MEMORY = "out-of-memory"  # it, or one of its steps, was killed for memory
    TIMED_OUT = "timed-out"
    NODE_LOST = "node-lost"  # one of its nodes failed, or did not boot
    EVICTED = "evicted"  # the scheduler preempted it, or its deadline passed

    @property
    def waiting(self) -> bool:
        return self in (SchedulerState.QUEUED, SchedulerState.LOCKED, SchedulerState.UNSCHEDULABLE)

    @property
    def killed(self) -> bool:
        """Whether the scheduler ended it for a reason of its own, which outranks what the runner says."""
        return self in _KILLED

    @property
    def ended(self) -> bool:
        return self in _ENDED

    @staticmethod
    def in_format_4(name: str) -> str:
        """The meaning of a state in database format 4, which holds only Slurm's name for it."""
        return _FORMAT_4.get(name, "other")


_KILLED = {SchedulerState[name] for name in ("OUT_OF_MEMORY", "TIMED_OUT", "NODE_LOST", "EVICTED")}
_ENDED = {SchedulerState.SUCCEEDED, SchedulerState.FAILED, SchedulerState.CANCELLED, *_KILLED}
_FORMAT_4 = {"PENDING": "queued", "RUNNING": "running", "COMPLETING": "ending", "COMPLETED": "succeeded"}
_FORMAT_4 |= {"FAILED": "failed", "CANCELLED": "cancelled", "OUT_OF_MEMORY": "out-of-memory"}
_FORMAT_4 |= {"TIMEOUT": "timed-out", "NODE_FAIL": "node-lost", "BOOT_FAIL": "node-lost"}
_FORMAT_4 |= {"PREEMPTED": "evicted", "DEADLINE": "evicted", "SUSPENDED": "suspended"}


class JobId(NamedTuple):
    """A scheduler's job id, split into its number and the federation's cluster, if it names one."""

    number: str
    cluster: str = ""

    @staticmethod
    def parse(text: str) -> JobId:
        number, _, cluster = text.partition(";")
        return JobId(number, cluster)

    def __str__(self) -> str:
        return f"{self.number};{self.cluster}" if self.cluster else self.number
