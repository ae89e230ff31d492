"""The bot's tasks: the units of work that its parts hand to each other with `RepoContext.schedule`.

Search for a task's class to find who schedules it; `service.py` says which function does it. One `/bot run`
goes from the webhook to `SyncPull`, `StartRequest`, `PublishRequest` and `SendMessage`, and ends with
`RunFollowup`.

Tasks are not stored. What they work on is, so a restart schedules them again, and each is safe to repeat.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from sgate.model.bot import Followup, RunRequest
from sgate.model.forge import ActionsEvent, Pull, StatusEvent
from sgate.model.trigger import TriggerKind


class _Task:
    pool: ClassVar[str]  # the threads that do it
    label: ClassVar[str]  # a format for its fields

    @property
    def key(self) -> str:
        """Names the task in the log. Tasks with equal keys wait as one, and never run at the same time.

        The log calls a run request an "order", and a follow-up a "chore".
        """
        return self.label.format_map(vars(self))


@dataclass(frozen=True)
class PollForge(_Task):
    """List the open pull requests and the new comments, and schedule the next poll."""

    pool, label = "poll", "poll"


@dataclass(frozen=True)
class AcknowledgeCommand(_Task):
    """Give a first answer to a comment whose real answer is slow to come."""

    pool, label = "send", "acknowledge ({comment_id}, {pull})"
    comment_id: int
    pull: int


@dataclass(frozen=True)
class SyncPull(_Task):
    """Read a pull request from the forge, react to what changed, and execute its waiting commands."""

    pool, label = "sync", "look at pull request {pull}"
    pull: int


@dataclass(frozen=True)
class SyncDefaultBranch(_Task):
    """Request a post-merge run if the default branch has moved, and the runs of schedules that are due."""

    pool, label = "sync", "look at the default branch"


@dataclass(frozen=True)
class SyncMergeGroups(_Task):
    """Request a run for each new group of GitHub's merge queue, and stop those of groups that are gone."""

    pool, label = "sync", "look at the merge groups"
    is_announced: bool = False  # by a webhook


@dataclass(frozen=True)
class StartRequest(_Task):
    """Check out and start the oldest waiting run request of a pull request."""

    pool, label = "start", "prepare runs of pull request {pull}"
    pull: int


@dataclass(frozen=True)
class StartBranchRequest(_Task):
    """Check out and start the oldest waiting run request that has this trigger and no pull request."""

    pool, label = "start", "prepare {trigger.value} runs"
    trigger: TriggerKind


@dataclass(frozen=True)
class PublishRequest(_Task):
    """Put a run request's comment, statuses and gate in the outbox, as its runs now stand."""

    pool, label = "publish", "report on order {request_id}"
    request_id: int


@dataclass(frozen=True)
class AdvanceQueue(_Task):
    """Take the next step of one base branch's merge queue."""

    pool, label = "queue", "advance the merge queue of {branch}"
    branch: str


@dataclass(frozen=True)
class SendMessage(_Task):
    """Send the next message of one lane of the outbox to the forge."""

    pool, label = "send", "send to pull request {lane}"
    lane: int


@dataclass(frozen=True)
class SendNotice(_Task):
    """Send one recipient its oldest unsent notice. The pool has a thread for each recipient."""

    pool, label = "notice", "notify {recipient}"
    recipient: str


@dataclass(frozen=True)
class RunFollowup(_Task):
    """Do a follow-up. One that asks the LLM has a pool of its own, so that the others do not wait for it."""

    pool, label = "followup", "chore {followup.key}"
    followup: Followup


@dataclass(frozen=True)
class SyncFailure(_Task):
    """Bring the issue, notices and bisection of a failure of the default branch in line with its record."""

    pool, label = "failure", "announce {failure}"
    failure: str


@dataclass(frozen=True)
class SyncBisection(_Task):
    """Start a bisection's run, wait for it, and pass its result on."""

    pool, label = "failure", "follow {bisection}"
    bisection: str


@dataclass(frozen=True)
class PollLabelsAndExternalCi(_Task):
    """Find the reviews and the failures of external CI that no webhook has announced."""

    pool, label = "external", "survey labels and other CI"
    pulls: list[Pull]


@dataclass(frozen=True)
class SyncLabel(_Task):
    """Add or remove a pull request's approval label."""

    pool, label = "external", "label pull request {pull}"
    pull: int


@dataclass(frozen=True)
class TriageExternalCi(_Task):
    """Triage the failures of external CI that a webhook has announced."""

    pool, label = "external", "triage {event}"
    event: ActionsEvent | StatusEvent


def to_start(request: RunRequest) -> StartRequest | StartBranchRequest:
    """The task that starts this run request, after those that came before it."""
    return StartRequest(request.pull) if request.pull else StartBranchRequest(request.trigger)


_OfIntake = PollForge | AcknowledgeCommand | SyncPull | SyncDefaultBranch | SyncMergeGroups
_OfRequests = StartRequest | StartBranchRequest | PublishRequest | SendMessage | SendNotice | RunFollowup
_OfDefaultBranch = SyncFailure | SyncBisection
_OfLabelsAndExternalCi = PollLabelsAndExternalCi | SyncLabel | TriageExternalCi
BotTask = _OfIntake | _OfRequests | AdvanceQueue | _OfDefaultBranch | _OfLabelsAndExternalCi
