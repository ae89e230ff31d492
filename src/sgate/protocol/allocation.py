"""The files through which the engine gives an allocation its work, and learns what became of it.

The engine writes `Offers` into the allocation's folder. The allocation's worker claims the offered attempts
that it has room for, and records how each ends. An attempt may be offered to many allocations at once.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sgate.protocol import codec
from sgate.protocol.result import Progress, Result
from sgate.protocol.spec import Hardware

IDLE_S = 8  # the longest that an idle allocation waits for work
INVESTIGATION_S = 15  # or for the engine's answer to a failure, which may be an experiment
STEP_PREFIX = "sgate:"  # starts the name of each job step that is an attempt
# Variables that the batch script sets, where Slurm may preempt it and where it can bind tasks to cores.
PREEMPTIBLE = "SLURM_SGATE_PREEMPTIBLE"
BINDS_TASKS = "SLURM_SGATE_BINDS_TASKS"


@dataclass(frozen=True)
class Size:
    """What an attempt takes on a node, or what an allocation has there."""

    cpus: int | None = None  # None: all of the allocation's
    memory_mb: int | None = None  # None: no limit of its own
    gpus: int = 0
    alone: bool = False  # nothing may run beside it


WHOLE = Size(alone=True)


def has_room(capacity: Size, running: Collection[Size], size: Size) -> bool:
    """Whether an attempt can start beside those that run. Any that is offered fits an empty allocation."""
    sizes = [*running, size]
    return not running or (
        not any(each.alone for each in sizes)
        and sum(each.cpus or 0 for each in sizes) <= (capacity.cpus or 0)
        and sum(each.gpus for each in sizes) <= capacity.gpus
        and sum(each.memory_mb or 0 for each in sizes) <= (capacity.memory_mb or float("inf"))
    )


@dataclass(frozen=True)
class Offer:
    """An attempt that an allocation may take, and on which terms."""

    job: str
    number: int
    size: Size = WHOLE
    nodes: int = 1
    stated: Size = WHOLE  # the CPUs and memory as its job gives them, if it does
    gres: str | None = None  # the scheduler's name for its GPUs
    hardware: Hardware | None = None  # of a partition that its spec does not name
    own: bool = False  # the allocation was asked for this attempt, or for its like
    in_batch: bool = False  # it runs in the batch script itself, not as a job step
    limit_s: float | None = None  # its own time limit
    least_s: float = 0  # it borrows the allocation only while this much time is left
    most_s: float | None = None  # and is cut short after this
    urgent: bool = False  # later offers wait while it lacks room
    investigated: bool = False  # experiments may follow a failure
    awaited: bool = False  # they may follow a pass too
    first_shard: bool = False  # there is nothing left for it once another shard of its job has ended

    @property
    def key(self) -> str:
        return f"{self.job}/{self.number}"


@dataclass(frozen=True)
class Offers:
    """All that the engine tells an allocation: the file `offers.json`, which it replaces as things change."""

    run: int
    allocation: int
    limit_s: float | None = None
    gpus: int = 0  # on each node
    offers: tuple[Offer, ...] = ()  # in the order in which to take them
    wait_s: float = 0  # how long to wait for more when idle
    answered: tuple[str, ...] = ()  # the failed or awaited attempts whose end the engine has acted on
    stop: tuple[str, ...] = ()  # the attempts to stop
    closed: bool = False  # start nothing more, and end


@dataclass(frozen=True)
class Claim:
    """Who runs an attempt or an allocation. It is the target of the link `claim` in that one's folder."""

    allocation: int = 0  # 0 where release 0.1.0 has claimed it, with a folder
    job_id: str = ""
    borrowed: bool = False  # the allocation was not asked for it, or had run others before
    limited: bool = True  # it has the memory that it would have had alone, and no other can take that
    withdrawn: bool = False  # by the engine, so that nobody ever runs it


WITHDRAWN = Claim(withdrawn=True)


def take(link: Path, claim: Claim) -> bool:
    """Make a claim, and return whether it holds. Making a link is atomic on NFS and Lustre too."""
    with contextlib.suppress(FileExistsError):  # NFS also says so when it repeats a call that succeeded
        os.symlink(codec.dumps(claim), link)
    return read_claim(link) == claim


def read_claim(link: Path) -> Claim:
    """The claim at a path that exists."""
    try:
        return codec.loads(Claim, os.readlink(link))
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOENT):  # it is no link
            raise
    except codec.DAMAGED:
        pass
    return Claim()


@dataclass(frozen=True)
class Start:
    """What an allocation was granted. Its worker writes this first, as `progress.json`."""

    job_id: str
    started: float
    nodes: tuple[str, ...] = ()  # the worker is on the first
    partition: str | None = None
    capacity: Size = WHOLE
    # What the node itself tells, for a site that hides its nodes.
    threads: int = 1  # of each core
    counts_gpus: bool = False  # the scheduler granted them as the generic resource `gpu`


@dataclass(frozen=True)
class End:
    """How an attempt's process ended, as the worker saw it; or the worker itself. The file `end.json`."""

    exit_code: int  # for a job step, this is srun's
    interrupted: bool = False  # the allocation had been told to end
    in_batch: bool = False
    began: bool = True  # the runner got as far as writing its progress
    reported: bool = True  # and its result
    alone: bool = True  # no other attempt ran at any time beside it
    preempted: bool = False  # it did not pass, and Slurm had given notice by then, whatever state follows


@dataclass(frozen=True)
class AttemptFiles:
    """What an attempt's folder shows."""

    claim: Claim | None = None
    progress: Progress | None = None
    result: Result | None = None
    end: End | None = None


@dataclass(frozen=True)
class AllocationFiles:
    """What an allocation's folder shows."""

    claimed: bool = False
    start: Start | None = None
    end: End | None = None
