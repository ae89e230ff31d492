"""What a merge queue can do next, and what can come of it.

`decide` chooses an act, `advance` has it done, and `outcomes` enters what came of it in the queue. Each act
is safe to repeat.
"""

from __future__ import annotations

from dataclasses import dataclass

from sgate.model.bot import PipelineResult
from sgate.model.merge_queue import BatchFailure, MergeBatch, QueueMember, QueueReason


@dataclass(frozen=True)
class Assemble:
    """Merge these members onto the tip, in a checkout, and look for what speaks against any of them."""

    tip: str
    members: tuple[QueueMember, ...]


@dataclass(frozen=True)
class WorkOnBatch:
    """Do what the batch's phase calls for."""

    batch: MergeBatch
    members: tuple[QueueMember, ...]  # those that are not merged yet
    is_overdue: bool = False  # the forge has had time enough to make up its mind


@dataclass(frozen=True)
class Rest:
    """Do nothing until something changes, or until this time."""

    until: float | None = None


Act = Assemble | WorkOnBatch | Rest


@dataclass(frozen=True)
class Objection:
    """What speaks against one member. With `behind`, it holds only on top of those members."""

    member: str
    reason: QueueReason
    behind: tuple[str, ...] = ()


@dataclass(frozen=True)
class Objected:
    """Some members cannot be in the batch, which therefore comes to nothing."""

    objections: tuple[Objection, ...]


@dataclass(frozen=True)
class Assembled:
    batch: MergeBatch


@dataclass(frozen=True)
class Started:
    results: tuple[PipelineResult, ...]


@dataclass(frozen=True)
class Passed:
    results: tuple[PipelineResult, ...]


@dataclass(frozen=True)
class Failed:
    failure: BatchFailure


@dataclass(frozen=True)
class SplitStarted:
    run: int


@dataclass(frozen=True)
class Checked:
    """The forge has nothing against any member."""


@dataclass(frozen=True)
class Merged:
    """The next member is merged, and the base branch is at this commit, which has this tree."""

    commit: str
    tree: str


@dataclass(frozen=True)
class Abandoned:
    """The batch comes to nothing, for a reason that concerns all its members alike."""

    reason: QueueReason


Outcome = Objected | Assembled | Started | Passed | Failed | SplitStarted | Checked | Merged | Abandoned
