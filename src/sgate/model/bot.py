"""What the pull-request bot remembers."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any

from sgate.model.forge import CheckRun, CommitStatus
from sgate.model.job import Selection
from sgate.model.run import State
from sgate.model.trigger import TriggerKind
from sgate.protocol.codec import stored_as

_DEFAULT_BRANCH_LANE = 0  # no pull request has this number


class Verb(str, Enum):
    RUN = "run"
    KILL = "kill"
    SKIP = "skip"
    REUSE = "reuse-pipeline"
    REVIEW = "review"
    HELP = "help"
    APPROVE = "ok to test"


@dataclass(frozen=True)
class BotCommand:
    verb: Verb
    commit: str | None = None  # as typed, so perhaps short
    reason: str = ""
    selection: Selection = Selection()  # noqa: RUF009
    fail_fast: bool = True
    reuse: bool = True
    reuse_from: int | None = None
    reuse_any: bool = False
    detailed_log: bool = False


@dataclass(frozen=True)
class SeenHead:
    """When the bot first saw a pull request's head."""

    commit: str
    at: float  # by the forge's clock
    last_comment: int | None = None  # comments with higher ids did not exist yet


@dataclass(frozen=True)
class SeenPull:
    """A pull request as the bot last saw it."""

    number: int
    head: SeenHead
    base_branch: str
    open: bool = True
    earlier_heads: tuple[str, ...] = ()
    approved: str | None = None  # the head that `/ok to test` named


@dataclass(frozen=True)
class PipelineResult:
    """What became of an order for one pipeline."""

    path: str
    gate: str  # the pipeline's name on the base branch, which a change cannot choose
    state: State = State.RUNNING  # SKIPPED and REUSED are a maintainer's passes
    run: int | None = None  # for REUSED, the run that passed earlier
    gates: bool = False  # whether it has a say in the gate
    fault: str = ""  # why there is no run
    summary: str = ""  # of the run, for the gate's description
    selected: tuple[str, ...] = ()  # the jobs that were to run
    weakenings: tuple[str, ...] = ()  # such as "removes the job unit"
    queues: dict[str, str] = field(default_factory=dict)  # paused job to the depth of its queue
    additions: dict[str, str] = field(default_factory=dict)  # failed job to Markdown that came later


@dataclass(frozen=True)
class RunRequest:
    """A command or push that asks for a result on one commit."""

    key: str  # names its comment, checkout and runs
    command: BotCommand
    commit: str
    branch: str
    created: float
    pull: int | None = None
    base_branch: str = ""
    url: str = ""
    by: str | None = None  # None if a push gave it
    by_maintainer: bool = False  # who certainly meant this commit
    outsider: bool = False
    id: int = 0  # later orders have higher ones
    prepared: bool = False  # `parts` is filled in
    parts: tuple[PipelineResult, ...] = ()
    remarks: tuple[str, ...] = ()  # Markdown, such as why nothing was started
    delay: str = ""  # what keeps it from being prepared
    stop: str | None = None  # Markdown: why its runs are to be cancelled
    removed: bool = False  # a force-push took its commit out of the pull request
    trigger: TriggerKind = TriggerKind.PULL_REQUEST

    @staticmethod
    def upgrade(record: dict[str, Any]) -> dict[str, Any]:
        """Format 4 names no trigger."""
        return {"trigger": TriggerKind.in_format_4(record.get("pull")), **record}

    @property
    def tests(self) -> bool:
        """Or else it passes the commit untested."""
        return self.command.verb in (Verb.RUN, Verb.APPROVE)

    @property
    def lane(self) -> int:
        """The lane of the outbox that its statuses and checks take."""
        return self.pull or _DEFAULT_BRANCH_LANE

    @property
    def live(self) -> bool:
        return not self.prepared or any(not part.state.ended for part in self.parts)


class FollowupKind(str, Enum):
    PREVIEW = "preview"
    FORCE_PUSH = "force-push"
    REVIEW = "review"
    AFTERMATH = "aftermath"


@dataclass(frozen=True)
class Followup:
    """Slow work that no status waits for."""

    task: FollowupKind
    key: str  # it is done once
    commit: str
    pull: int = 0
    base_branch: str = ""
    order: int = 0
    outsider: bool = False
    created: float = 0


class Urgency(IntEnum):
    """The order of sending. Whoever sees the gate decided finds the comment and the jobs' statuses there."""

    COMMENT = 0
    PENDING_GATE = 1
    PROGRESS = 2  # this and JOB go last while the forge limits writes
    JOB = 3
    DECIDED_GATE = 4
    CHECK = 5


@dataclass(frozen=True)
class Message:
    """What the forge is to show under one key: a comment, a status or a check."""

    lane: int = field(metadata=stored_as("pull"))  # a pull request's number, or the default branch's lane
    text: str | None = None
    commit: str = ""
    status: CommitStatus | None = None
    check: CheckRun | None = None
