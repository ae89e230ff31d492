"""The stored state of an allocation: nodes for a time, in which attempts of one run are executed."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sgate.model.job import Resources
from sgate.model.scheduler import SchedulerState
from sgate.protocol.allocation import WHOLE, Size, Start
from sgate.protocol.layout import AllocationDir


@dataclass(frozen=True)
class Allocation:
    """One request for nodes, and what became of it. It may have competing submissions; one gets to run it."""

    # Intent: what the engine wants.
    number: int  # from 1 within its run
    cluster: str
    created: float
    folder: str
    job: str  # the first that it was asked for
    group: str  # of the attempts that it was asked for, which need the same
    resources: Resources  # as that job states them
    private: bool = True  # it runs one attempt in its batch script, and then only experiments on that job
    width: int = 1  # how many attempts of its group it has room for
    size: Size = WHOLE  # of each of those
    gpus: int = 0  # on each node
    limit_s: float | None = None
    enlarged: bool = False  # it asks for more room or time than one attempt would
    spare: bool = False  # a plain one beside an enlarged one that is slow to start
    lock: str | None = None
    closing: bool = False  # it takes no more work
    cancelling: bool = False  # its scheduler jobs are to be cancelled

    # Submission.
    sent_at: float = 0
    in_doubt: bool = True  # stored before the submission, whose answer may never come
    job_ids: tuple[str, ...] = ()  # every scheduler job that holds its token
    refused: bool = False  # the scheduler did not take it, or will never start it

    # Observation: what the scheduler and the worker have said.
    start: Start | None = None
    started: float | None = None  # by the engine's clock
    scheduler_state: str | None = None  # as the scheduler spells it
    state: SchedulerState | None = None  # what that means
    wait_s: float | None = None  # for its nodes. None if it also waited for a lock
    reason: str = ""  # why it waits
    partition: str | None = None
    nodes: tuple[str, ...] = ()
    taken: int = 0  # how many attempts it has claimed
    exit_code: int | None = None  # of its worker, once that has said that it ends
    suspensions: tuple[float, ...] = ()  # when each was seen to start, and to end
    kept: bool = False  # for `sgate shell`, beyond the run's end
    ended: float | None = None  # when the scheduler was first seen to be done with it

    @property
    def paths(self) -> AllocationDir:
        return AllocationDir(Path(self.folder))

    @property
    def job_id(self) -> str | None:
        """The scheduler job that runs it."""
        return self.start.job_id if self.start else None

    @property
    def live(self) -> bool:
        return self.ended is None

    @property
    def is_open(self) -> bool:
        """Whether it takes work, or will once it starts."""
        is_leaving = self.exit_code is not None or self.state is SchedulerState.ENDING
        return self.live and not self.closing and not is_leaving

    @property
    def jobs_in_queue(self) -> int:
        """How many of `max_jobs` it takes. Each competing submission counts until one wins."""
        return (1 if self.start else max(1, len(self.job_ids))) if self.live else 0
