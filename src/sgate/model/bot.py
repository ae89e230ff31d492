"""The bot's records: commands, pull requests as it saw them, run requests, follow-ups and messages."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any

from sgate.model.forge import CheckRun, CommitStatus, Pull
from sgate.model.job import Selection
from sgate.model.merge import Conflict, Member
from sgate.model.run import State
from sgate.model.trigger import TriggerKind
from sgate.protocol.codec import stored_as

_DEFAULT_BRANCH_LANE = 0  # no pull request has this number


class Verb(str, Enum):
    """The kinds of bot command, as they are typed."""

    RUN = "run"
    KILL = "kill"
    SKIP = "skip"
    REUSE = "reuse-pipeline"
    MERGE = "merge"
    BISECT = "bisect"
    REVIEW = "review"
    HELP = "help"
    APPROVE = "ok to test"


@dataclass(frozen=True)
class BotCommand:
    """One parsed command line of a comment. The flags of `/bot run` set `selection` and what follows it."""

    verb: Verb
    commit: str | None = None  # as typed, so perhaps short
    reason: str = ""
    selection: Selection = Selection()  # noqa: RUF009
    fail_fast: bool = True
    reuse: bool = True
    reuse_from: int | None = None
    reuse_any: bool = False
    detailed_log: bool = False
    params: dict[str, str] = field(default_factory=dict)  # of --param

    @property
    def narrows(self) -> bool:
        """Whether its flags may keep a run from deciding the gate."""
        return self.selection.narrows or bool(self.params)


@dataclass(frozen=True)
class SeenHead:
    """A pull request's head, and when the bot first saw it."""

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
    draft: bool = False


@dataclass(frozen=True)
class PipelineResult:
    """What became of a run request for one pipeline."""

    path: str
    gate: str  # the pipeline's name on the base branch, which a change cannot choose
    state: State = State.RUNNING  # SKIPPED and REUSED are a maintainer's passes
    run: int | None = None  # for REUSED, the run that passed earlier
    is_gating: bool = field(default=False, metadata=stored_as("gates"))  # false for a partial run
    is_unearned: bool = False  # its run passed with no required job, and with a failure that was allowed
    error: str = field(default="", metadata=stored_as("fault"))  # why there is no run
    summary: str = ""  # of the run, for the gate's description
    selected: tuple[str, ...] = ()  # the jobs that were to run
    weakenings: tuple[str, ...] = ()  # such as "removes the job unit"
    queues: dict[str, str] = field(default_factory=dict)  # the depth of the queue, by paused job
    additions: dict[str, str] = field(default_factory=dict)  # issues and explanations, by failed job


@dataclass(frozen=True)
class RunRequest:
    """A demand for a result on one commit, from a command, a push or a merge.

    It starts a run of each pipeline, or passes the commit on a maintainer's word.
    """

    key: str  # names its comment, checkout and runs
    command: BotCommand
    head: str = field(metadata=stored_as("commit"))  # the commit that gets the statuses
    branch: str
    created: float
    pull: int | None = None  # the pull request that gets its comment
    base_branch: str = ""
    url: str = ""
    by: str | None = None  # None if a push or merge made it
    by_maintainer: bool = False  # a maintainer commanded it, and certainly meant this commit
    outsider: bool = False
    id: int = 0  # later requests have higher ones
    prepared: bool = False  # `results` is filled in
    results: tuple[PipelineResult, ...] = field(default=(), metadata=stored_as("parts"))
    remarks: tuple[str, ...] = ()  # Markdown, such as why nothing was started
    fetch_error: str = field(default="", metadata=stored_as("delay"))  # what keeps it from starting
    stop_reason: str | None = field(default=None, metadata=stored_as("stop"))  # Markdown; set to cancel it
    removed: bool = False  # a force-push took its commit out of the pull request
    trigger: TriggerKind = TriggerKind.PULL_REQUEST
    base: str = ""  # the commit of `base_branch` that it is tested on. If empty, its start sets the tip
    members: tuple[Member, ...] = ()  # without `pull`: the pull requests that are tested together
    conflicts: tuple[Conflict, ...] = ()  # if any, nothing was run
    pipelines: tuple[str, ...] = ()  # the paths of those to run; empty for all

    @staticmethod
    def upgrade(record: dict[str, Any]) -> dict[str, Any]:
        """Fill in the trigger, which database format 4 does not store."""
        return {"trigger": TriggerKind.in_format_4(record.get("pull")), **record}

    @property
    def runs_tests(self) -> bool:
        """Whether it starts runs. `/bot skip` and `/bot reuse-pipeline` pass the commit without any."""
        return self.command.verb in (Verb.RUN, Verb.APPROVE)

    @property
    def tests_defaults(self) -> bool:
        """Whether it starts runs with the file's own parameters, which `--param` may only spell out."""
        return self.runs_tests and (not self.command.params or any(each.is_gating for each in self.results))

    @property
    def lane(self) -> int:
        """The lane of the outbox that its statuses and checks take."""
        return self.pull or _DEFAULT_BRANCH_LANE

    @property
    def live(self) -> bool:
        """Whether it has yet to start, or has a run that has not ended."""
        return not self.prepared or any(not result.state.ended for result in self.results)


class FollowupKind(str, Enum):
    """The kinds of follow-up."""

    PREVIEW = "preview"  # comment on a changed pipeline
    FORCE_PUSH = "force-push"  # find out whether a push removed a tested commit
    REVIEW = "review"  # `/bot review`
    EXPLAIN = "aftermath"  # add issues and explanations to an ended request's failures
    RECORD = "record"  # enter an ended request's results in the default branch's history


@dataclass(frozen=True)
class Followup:
    """A piece of slow work that no status waits for. It is stored until it is done."""

    kind: FollowupKind = field(metadata=stored_as("task"))
    key: str  # a follow-up is done once for each key
    head: str = field(metadata=stored_as("commit"))
    pull: int = 0  # not set for EXPLAIN and RECORD
    base_branch: str = ""
    request_id: int = field(default=0, metadata=stored_as("order"))  # not set for PREVIEW and REVIEW
    outsider: bool = False
    created: float = 0

    @staticmethod
    def of_pull(kind: FollowupKind, key: str, pull: Pull, outsider: bool, request_id: int = 0) -> Followup:
        return Followup(kind, key, pull.head, pull.number, pull.base_branch, request_id, outsider)


class Urgency(IntEnum):
    """The order in which a lane's messages are sent.

    The decided gate comes late, so that whoever sees it finds the comment and the jobs' statuses there.
    """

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
