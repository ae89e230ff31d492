"""GitHub and Gitea behind one interface.

Every method blocks, may be called from any thread, and raises only ForgeError. None waits out an
outage or a rate limit: it raises UnavailableError, which says when to try again.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import IO, Protocol

from sgate.forge.errors import ForgeError, MissingError, RefusedError, UnavailableError
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.forge.webhooks import is_signed, read_event, webhook_repo
from sgate.model.forge import ActionsJob, CheckRun, Comment, CommitStatus, Issue, Pull, Push, Review, Role
from sgate.model.site import RepoSettings

__all__ = [
    "COMMENT_LIMIT",
    "Forge",
    "ForgeError",
    "MissingError",
    "RefusedError",
    "UnavailableError",
    "is_signed",
    "open_forge",
    "read_event",
    "webhook_repo",
]


class Forge(Protocol):
    """One repository."""

    can_check: bool  # whether `set_check` does anything: only a GitHub App has check runs

    def close(self) -> None: ...

    def now(self) -> float:
        """The forge's clock, from its latest answer; never ahead of it. Asks if there has been none."""

    def is_short_of_requests(self) -> bool:
        """Whether so little of the rate limit is left that what can wait should."""

    def spare_writes_at(self) -> float:
        """Until this `time.time()`, the rate limits leave room only for the writes that matter most."""

    def login(self) -> str | None:
        """The author of our comments. None if the token may not ask, until our first comment shows it."""

    def role(self, login: str) -> Role:
        """Asked anew each time."""

    def default_branch(self) -> str: ...

    def branch_head(self, branch: str) -> str: ...

    def git_url(self) -> str:
        """Holds no credentials. A pull request's head is `refs/pull/N/head` there."""

    def git_environment(self) -> dict[str, str]:
        """Variables that log one `git fetch` in. Ask anew for each: an App's token expires."""

    def pulls(self) -> list[Pull]:
        """The open ones."""

    def pull(self, number: int) -> Pull:
        """Raises MissingError for a plain issue."""

    def pushes(self, pull: Pull) -> list[Push]:
        """Oldest first. Empty if the forge does not tell; the newest may be late to appear."""

    def head_predates(self, pull: Pull, comment: Comment) -> bool | None:
        """Whether the forge's records prove that `pull.head` came before the comment; None without any."""

    def comments(self, number: int) -> list[Comment]:
        """Oldest first."""

    def comments_since(self, since: float) -> list[Comment]:
        """Those on any pull request that were made or edited at that time or later, oldest first."""

    def add_comment(self, number: int, body: str) -> Comment:
        """A body over COMMENT_LIMIT loses its last lines, but not the HTML comments at its end."""

    def edit_comment(self, comment_id: int, body: str) -> None:
        """Raises MissingError if it was deleted."""

    def statuses(self, commit: str) -> list[CommitStatus]:
        """The latest of each context."""

    def set_status(self, commit: str, status: CommitStatus) -> None:
        """Cuts a description that is too long."""

    def set_check(self, commit: str, check: CheckRun) -> None:
        """Creates or updates it. Safe to repeat: no annotation is sent twice."""

    def reviews(self, number: int) -> list[Review]:
        """The submitted ones, oldest first."""

    def add_label(self, number: int, name: str) -> None:
        """Creates the label if need be. Safe to repeat, as is `remove_label`."""

    def remove_label(self, number: int, name: str) -> None: ...

    def open_issues(self) -> list[Issue]:
        """Without pull requests. Of very many, the latest."""

    def failed_jobs(self, commits: Collection[str], run: int | None = None) -> list[ActionsJob]:
        """Those of GitHub Actions on these commits, in the latest failed workflow runs or the one given."""

    def save_job_log(self, job: int, file: IO[bytes]) -> bool:
        """Writes an Actions job's log to a seekable file. False if the log was too long to be read whole."""


def open_forge(repo: RepoSettings) -> Forge:
    """Sends nothing yet. Raises InputError if the token's variable or the App's key is unusable."""
    from sgate.forge.gitea import Gitea
    from sgate.forge.github.client import GitHub

    return Gitea(repo) if repo.forge == "gitea" else GitHub(repo)
