"""The records of a merge queue: its members, the batch that it is at, and those who have left."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from sgate.model.bisection import BrokenJob
from sgate.model.bot import PipelineResult

LARGEST_BATCH = 16


class QueueCause(str, Enum):
    """The kinds of reason for which a member waits, is tested again, or leaves."""

    MERGED = "merged"
    WITHDRAWN = "withdrawn"  # by a push, closing, a new base branch, turning draft or `/bot kill`
    REFUSED = "refused"  # by the branch's protection, or by the gate's own rules
    CONFLICT = "conflict"
    FAILURE = "failure"  # its own
    STACKED = "stacked"  # it shares commits or a renamed file with one ahead, and is tested after its merge
    HELD_UP = "held up"  # by a required status without a result, or by a pause
    BASE = "base"  # the base branch fails too
    SETBACK = "setback"  # the cluster or the forge kept its batch from passing
    FLAKE = "flake"  # its batch failed as the base branch does now and then
    UNDECIDED = "undecided"  # its batch failed, and the split could not say why
    UNREPRODUCED = "unreproduced"  # its batch failed, and the failure did not come back in the split
    NOISE = "noise"  # a benchmark of its batch is `undecided`
    OUTDATED = "outdated"  # its batch lost a member, or the base branch moved


@dataclass(frozen=True)
class QueueReason:
    """Why a member waits, is tested again, or has left."""

    cause: QueueCause
    summary: str  # a phrase that follows "because". Users' text stands in code spans, its only markup
    details: str = ""  # Markdown: the evidence, and what to do
    result: PipelineResult | None = None  # of the pipeline that failed
    flake: BrokenJob | None = None  # what a split has shown to be flaky
    named: BrokenJob | None = None  # the job and the tests that `summary` names


@dataclass(frozen=True)
class QueueWait:
    """What keeps a member out of the batches for now."""

    reason: QueueReason
    until: float | None = None
    tip: str | None = None  # it also ends when the base branch leaves this commit
    behind: tuple[str, ...] = ()  # the keys of the members ahead on whose merge its own fate depends


@dataclass(frozen=True)
class QueueMember:
    """A pull request in a queue, at the one head that `/bot merge` vouched for."""

    key: str  # names its comment
    pull: int
    head: str
    by: str
    joined: float
    order: int = 0  # its command's id, which is higher for a later comment
    branch: str = ""  # for a fork, "owner:branch"
    title: str = ""
    url: str = ""
    by_maintainer: bool = False
    outsider: bool = False
    stop_reason: QueueReason | None = None  # set to take it out
    wait: QueueWait | None = None
    retested: QueueReason | None = None  # why its last batch came to nothing
    largest_batch: int = LARGEST_BATCH
    setbacks: int = 0
    doubts: int = 0  # its batches that failed for no known reason
    lone_failures: int = 0  # those of them that it was alone in


@dataclass(frozen=True)
class BatchLink:
    """A member of a batch, and its merge into the base and those ahead of it."""

    member: str  # its key
    pull: int
    commit: str
    tree: str


class BatchPhase(str, Enum):
    """How far a batch has come."""

    STARTING = "starting"
    TESTING = "testing"
    SPLITTING = "splitting"  # it has failed, and a bisection looks for the member at fault
    CHECKING = "checking"  # it has passed, and the forge is asked whether it would merge every member
    MERGING = "merging"


@dataclass(frozen=True)
class BatchFailure:
    """The failure of a batch that one of its members may have caused."""

    reason: QueueReason
    broken: BrokenJob | None = None  # None if no job ran, so that there is nothing to split by
    proven: bool = False  # experiments have shown that the base is not at fault
    steady: bool = False  # it comes every time, so that few trials can split the batch


@dataclass(frozen=True)
class MergeBatch:
    """Members that are tested together, as a chain of merges on the base branch's tip."""

    key: str  # names its checkout and runs
    base: str
    links: tuple[BatchLink, ...]
    phase: BatchPhase = BatchPhase.STARTING
    since: float = 0  # when its phase began, or its last member was merged
    results: tuple[PipelineResult, ...] = ()  # of the pipelines that have jobs to run
    edited: tuple[str, ...] = ()  # the paths of the pipelines whose jobs it changes
    failure: BatchFailure | None = None
    split: int | None = None  # the run that bisects it
    merged: tuple[str, ...] = ()  # the base branch's tip after each merge so far
    untested_tip: str | None = None  # set if its merging has left the branch on a tree that was not tested

    @property
    def expected_tip(self) -> str:
        """Where the base branch is, if only this batch has moved it."""
        return self.merged[-1] if self.merged else self.base

    @property
    def unmerged(self) -> tuple[BatchLink, ...]:
        return self.links[len(self.merged) :]


@dataclass(frozen=True)
class QueueDeparture:
    """A member that has left its queue."""

    member: QueueMember
    reason: QueueReason
    at: float
    batch: MergeBatch | None = None  # for a merged one: the batch that passed, up to its own merge
    untested_tip: str | None = None  # as its batch's


@dataclass(frozen=True)
class MergeQueue:
    """The merge queue of one base branch."""

    repo: str
    branch: str
    members: tuple[QueueMember, ...] = ()
    batch: MergeBatch | None = None
    spent: tuple[MergeBatch, ...] = ()  # ended batches whose runs and checkouts are still to be removed
    departed: tuple[QueueDeparture, ...] = ()  # the latest, oldest first

    @property
    def live(self) -> bool:
        """Whether it has work to do."""
        return bool(self.members or self.spent)

    def member(self, key: str) -> QueueMember:
        return next(member for member in self.members if member.key == key)

    def members_of(self, batch: MergeBatch) -> list[QueueMember]:
        """Those of the batch that are not merged yet."""
        return [self.member(link.member) for link in batch.unmerged]
