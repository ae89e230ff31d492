"""The data of a forge (GitHub or Gitea) in sgate's words: what is read, written, and sent by webhook.

Times are Unix seconds by the forge's clock, which gives whole ones. An event's `repo` is "owner/name", in the
forge's spelling.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum


class Role(IntEnum):
    """What a user may do in a repository. Each role includes the lower ones."""

    NONE = 0
    READ = 1
    WRITE = 2
    MAINTAIN = 3  # maintainers, admins and owners


@dataclass(frozen=True)
class Pull:
    """A pull request, as the forge described it at one moment."""

    number: int
    head: str  # a commit
    author: str  # the login that opened it
    base_branch: str = ""
    base: str = ""  # a commit of the base branch, not always its latest
    head_branch: str = ""
    head_repo: str | None = None  # "owner/name"; None if it was deleted
    fork: bool = True  # False only if the head is known to be a branch of the watched repository
    open: bool = True
    merged: bool = False
    draft: bool = False
    title: str = ""
    url: str = ""
    labels: tuple[str, ...] = ()
    created: float = 0
    updated: float = 0  # comments move it too
    seen: float = 0  # when the forge said all this; 0 in a webhook, which may be late or replayed
    merge_commit: str = ""  # of a merged one: the base branch's tip right after the merge


@dataclass(frozen=True)
class MergeRules:
    """How pull requests get into one branch."""

    # How `Forge.merge` merges: "merge", "squash", "rebase", "rebase-merge" or "fast-forward-only"; empty if
    # the repository allows none. The first two are preferred, since they always give the tree of `git merge`.
    style: str = "merge"
    up_to_date: bool = False  # a head must hold the branch's tip, so each merge outdates all the others
    has_queue: bool = False  # GitHub's own merge queue does the merging


@dataclass(frozen=True)
class Rights:
    """What keeps a login from doing the bot's work, in sentences that give the cure."""

    faults: tuple[str, ...] = ()  # the bot cannot work
    limits: tuple[str, ...] = ()  # a part of it cannot
    unknown: str = ""  # what the forge does not tell


@dataclass(frozen=True)
class Webhook:
    """An active webhook of a repository or an App."""

    url: str = field(repr=False)  # it may hold a token
    sends_comments: bool
    has_secret: bool | None = None  # None if the forge does not tell
    last_status: int = 0  # of the answer to its last delivery; 0 if unknown


@dataclass(frozen=True)
class Obstacle:
    """One reason why the forge would not merge a pull request."""

    reason: str  # plain text that follows "because", as in "it is a draft"; it may quote users' text
    waits: bool = False  # it may pass with nobody's doing, as a required status without a result may


class MergeOutcome(Enum):
    """What came of asking the forge to merge."""

    MERGED = "merged"  # now or earlier, with this head
    HEAD_MOVED = "head moved"  # or the pull request was given another base branch
    BASE_MOVED = "base moved"
    REFUSED = "refused"  # by a rule, for a conflict, or because it is closed
    LATER = "later"  # ask again in a second or two, and give up after some minutes


@dataclass(frozen=True)
class MergeResult:
    """The forge's answer to a request to merge."""

    outcome: MergeOutcome
    reason: str = ""  # plain text, for REFUSED and LATER; in the forge's words where it has any
    commit: str = ""  # for MERGED: the base branch's tip right after the merge


@dataclass(frozen=True)
class MergeGroup:
    """A commit that GitHub's merge queue wants tested: a pull request on top of those ahead of it."""

    head: str  # the commit to test, and to set statuses on
    branch: str  # "gh-readonly-queue/...", which holds `head` for as long as the group lives
    base_branch: str
    number: int  # of the last pull request in it


@dataclass(frozen=True)
class Push:
    """The forge's record of a push that gave a pull request a new head."""

    head: str
    by: str  # a login; empty if the account is gone
    at: float
    forced: bool = False
    order: int | None = None  # comparable with comments' ids, on a forge that numbers both together


@dataclass(frozen=True)
class Comment:
    """A comment on a pull request or an issue."""

    id: int
    number: int  # of its pull request or issue
    author: str
    body: str
    created: float = 0
    updated: float = 0
    url: str = ""
    on_pull: bool = True  # False only if it is known to be on a plain issue
    node_id: str = ""  # its id in GitHub's GraphQL API

    @property
    def edited(self) -> bool:
        """Whether its times suggest an edit. `Forge.was_edited` knows better."""
        return self.updated > self.created


@dataclass(frozen=True)
class CommitStatus:
    """A status on a commit. A later one with the same `context` replaces it."""

    context: str
    state: str  # "pending", "success", "failure" or "error"
    description: str = ""
    url: str | None = None
    id: int = 0  # the forge's, in one that was read


@dataclass(frozen=True)
class Annotation:
    """A message that a check run attaches to a line of a file."""

    path: str  # within the repository
    line: int
    message: str
    title: str = ""
    level: str = "failure"  # or "warning", "notice"


@dataclass(frozen=True)
class CheckRun:
    """A GitHub check run: like a status, but with a Markdown summary and annotations."""

    name: str
    key: str  # with the name and commit, it tells an update from a new check
    title: str
    summary: str  # Markdown
    conclusion: str | None = None  # None while it runs; "success", "failure", "cancelled", "neutral", ...
    url: str | None = None
    annotations: tuple[Annotation, ...] = ()


@dataclass(frozen=True)
class Review:
    """A person's submitted review of a pull request."""

    author: str
    state: str  # "approved", "changes", "dismissed" or "comment"
    commit: str = ""
    stale: bool = False  # the forge says that the change differs since


@dataclass(frozen=True)
class Issue:
    """An issue, which may describe a known failure."""

    number: int
    title: str
    body: str = ""
    url: str = ""
    open: bool = True
    author: str = ""


@dataclass(frozen=True)
class ActionsJob:
    """A GitHub Actions job that failed or was cancelled."""

    id: int
    commit: str
    name: str
    url: str = ""
    step: str | None = None  # the first that failed or was cancelled
    cancelled: bool = False  # a failure only if it ran out of time, which `Forge.timeout_of` tells


@dataclass(frozen=True)
class PullEvent:
    """A pull request was opened, pushed to, reopened, closed or otherwise changed."""

    repo: str
    action: str  # "opened", "pushed", "reopened", "closed", or "changed" for all else
    pull: Pull
    sender: str  # for "pushed", who pushed


@dataclass(frozen=True)
class CommentEvent:
    """A new comment on a pull request. Edits and deletions are no events."""

    repo: str
    comment: Comment


@dataclass(frozen=True)
class PushEvent:
    """A branch moved. Tags and deletions are no events."""

    repo: str
    branch: str
    head: str
    sender: str
    default_branch: bool


@dataclass(frozen=True)
class ReviewEvent:
    """A pull request's reviews changed."""

    repo: str
    number: int


@dataclass(frozen=True)
class StatusEvent:
    """A commit got a status, perhaps from an external CI."""

    repo: str
    commit: str
    status: CommitStatus


@dataclass(frozen=True)
class ActionsEvent:
    """A job of GitHub Actions failed or was cancelled. Without `job`, it is about a whole workflow run."""

    repo: str
    commit: str
    job: ActionsJob | None = None
    run: int | None = None


@dataclass(frozen=True)
class MergeGroupEvent:
    """GitHub's merge queue has made or destroyed a group. Its branches tell which."""

    repo: str


Event = PullEvent | CommentEvent | PushEvent | ReviewEvent | StatusEvent | ActionsEvent | MergeGroupEvent
