"""`Forge`, the interface to a repository on GitHub or Gitea.

Its errors are in `errors`, and the limits on its texts in `sizes`.

To add a forge, implement `Forge`, choose it in `open_forge`, allow its name in `site.shapes`, and let
`webhooks` read its events. One whose REST API resembles GitHub's can extend `common.RestForge`, as `gitea`
does. tests/forge/test_both_forges.py holds what every forge must do.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import IO, Protocol

from sgate.forge.http.rate_limits import LimitsByLogin
from sgate.model.forge import (
    ActionsJob,
    CheckRun,
    Comment,
    CommitStatus,
    Issue,
    MergeGroup,
    MergeResult,
    MergeRules,
    Obstacle,
    Pull,
    Push,
    Review,
    Rights,
    Role,
    Webhook,
)
from sgate.model.site import RepoSettings


class Forge(Protocol):
    """One repository on a forge: all that sgate reads from it and writes to it.

    Every method blocks, may be called from any thread, and raises only ForgeError. None waits out an outage
    or a rate limit: it raises UnavailableError, which says when to try again.
    """

    can_check: bool  # whether `set_check` does anything: only a GitHub App has check runs

    # The connection and its rate limits.

    def close(self) -> None: ...

    def now(self) -> float:
        """The forge's clock, from its latest answer; never ahead of it. Asks if there has been none."""

    def is_short_of_requests(self) -> bool:
        """Whether so little of the rate limit is left that what can wait should."""

    def spare_writes_at(self) -> float:
        """Until this `steady.now()`, the rate limits leave room only for the writes that matter most."""

    # Users.

    def login(self) -> str | None:
        """The login under which sgate comments. None if the token may not ask, until a comment shows it."""

    def role(self, login: str) -> Role:
        """What a user may do in the repository. It is asked anew each time."""

    # The set-up, for `sgate doctor`. These only read.

    def rights(self, reads_actions: bool) -> Rights:
        """What the login lacks for the bot's work. With `reads_actions`, that includes triaging Actions."""

    def webhooks(self) -> list[Webhook] | None:
        """The repository's webhooks and the App's; None if the login may not list them."""

    def requires_status(self, branch: str, context: str) -> bool:
        """Whether the branch's protection requires a status of this name."""

    # Branches and git.

    def default_branch(self) -> str: ...

    def branch_head(self, branch: str) -> str:
        """The commit at the tip of a branch."""

    def git_url(self, repo: str = "") -> str:
        """The address to fetch from, without credentials. A pull request's head is `refs/pull/N/head`.

        `repo` is the "owner/name" of another repository of this forge.
        """

    def git_environment(self) -> dict[str, str]:
        """Variables that log one `git fetch` in. Ask anew for each: an App's token expires."""

    def git_authorization(self, repo: str = "") -> str:
        """The `Authorization` header's value for `git_url(repo)`; empty if there is no login for it.

        For another repository an App takes a token that can only read that one, and has none where it is not
        installed. The caller decides whether `repo` may be read.
        """

    def repo_at(self, url: str) -> str | None:
        """The "owner/name" that an absolute git address has on this forge; None if it leads elsewhere.

        It knows the forge's addresses for HTTP and SSH. Names ignore case. Fetch from `git_url(name)`.
        """

    def commit_url(self, commit: str) -> str:
        """The address of a commit's web page."""

    # Pull requests.

    def pulls(self) -> list[Pull]:
        """The open pull requests."""

    def pull(self, number: int) -> Pull:
        """A pull request as it is now, open or not. Raises MissingError for a plain issue."""

    def pushes(self, pull: Pull) -> list[Push]:
        """The pushes to a pull request, oldest first.

        Empty if the forge does not tell. The newest may be late to appear.
        """

    def head_predates(self, pull: Pull, comment: Comment) -> bool | None:
        """Whether the forge's records prove that `pull.head` came before the comment; None without any."""

    def pull_of(self, commit: str, branch: str) -> Pull | None:
        """The pull request that brought a commit to a branch; None if it came without one.

        It finds merges, squashes and rebases, also those made with git and pushed, after which the pull
        request may still be open. That can take dozens of requests, so keep the answer.
        """

    # Merging.

    def merge_rules(self, branch: str) -> MergeRules: ...

    def obstacles(self, pull: Pull, user: str, gates: Collection[str]) -> list[Obstacle]:
        """What keeps `user`, through the bot, from merging a pull request, apart from the statuses `gates`.

        Conflicts are left to git. Rules that the token may not read show only in `merge`.
        """

    def merge(self, pull: Pull, base: str) -> MergeResult:
        """Merges `pull.head` into `pull.base_branch`, whose tip must be `base`. Safe to repeat.

        It never overrides a rule, even if the token could, so a required gate must be green on the head. The
        forge pins the head, but cannot pin the base: it is compared just before, so check the result's tree.
        """

    def merge_groups(self) -> list[MergeGroup]:
        """The groups in the forge's own merge queues. One request, which is free while nothing changes."""

    # Comments.

    def comments(self, number: int) -> list[Comment]:
        """The comments on a pull request or an issue, oldest first."""

    def comments_since(self, since: float) -> list[Comment]:
        """The comments on any pull request that were made or edited at that time or later, oldest first."""

    def was_edited(self, comment: Comment) -> bool:
        """Whether the text may not be the one that was posted. It asks only if `comment.edited`."""

    def add_comment(self, number: int, body: str) -> Comment:
        """Posts a comment on a pull request or an issue.

        A body over COMMENT_LIMIT loses its last lines, but not the HTML comments at its end.
        """

    def edit_comment(self, comment_id: int, body: str) -> None:
        """Replaces a comment's text. Raises MissingError if it was deleted."""

    def comment_on_commit(self, commit: str, body: str, marker: str) -> bool:
        """Comments on a commit, unless sgate has a comment there that holds `marker`, as `body` must.

        False if that cannot be done: Gitea has no such comments, and GitHub may have them turned off.
        """

    # Results on a commit.

    def statuses(self, commit: str) -> list[CommitStatus]:
        """A commit's latest status for each context."""

    def set_status(self, commit: str, status: CommitStatus) -> None:
        """Sets a status on a commit. A description that is too long is cut."""

    def set_check(self, commit: str, check: CheckRun) -> None:
        """Creates or updates a check run. Safe to repeat: no annotation is sent twice."""

    # Reviews, labels and issues.

    def reviews(self, number: int) -> list[Review]:
        """A pull request's submitted reviews, oldest first."""

    def add_label(self, number: int, name: str) -> None:
        """Labels a pull request, creating the label if need be. Safe to repeat, as is `remove_label`."""

    def remove_label(self, number: int, name: str) -> None: ...

    def open_issues(self) -> list[Issue]:
        """The open issues, without pull requests. Of very many, the latest."""

    def issue(self, number: int) -> Issue:
        """An issue as it is now, open or not. Raises MissingError if it was deleted."""

    def add_issue(self, title: str, body: str, marker: str) -> Issue | None:
        """Opens an issue, unless sgate has an open one that holds `marker`, which is then returned.

        So it is safe to repeat after a lost answer. `marker` is an HTML comment at the end of `body`. None if
        the repository has its issues turned off. Texts are cut to size.
        """

    def edit_issue(
        self, number: int, *, title: str | None = None, body: str | None = None, is_open: bool | None = None
    ) -> None:
        """Changes what is given: it also closes and reopens. Safe to repeat. MissingError if it is gone."""

    # The forge's own CI. A forge without one lists no jobs.

    def failed_jobs(self, commits: Collection[str], run: int | None = None) -> list[ActionsJob]:
        """The failed and cancelled Actions jobs on these commits, in the latest runs or the one given."""

    def timeout_of(self, job: int) -> str | None:
        """The forge's words if it cancelled an Actions job for running out of time. Its log lacks them."""

    def save_job_log(self, job: int, file: IO[bytes]) -> bool:
        """Writes an Actions job's log to a seekable file. False if the log was too long to be read whole."""


def open_forge(repo: RepoSettings, limits: LimitsByLogin | None = None) -> Forge:
    """The client for a repository's forge. It sends nothing yet.

    Clients that are given the same `limits` count their requests together where they have the same login.
    Raises InputError if the token's variable or the App's key is unusable.
    """
    from sgate.forge.gitea.client import Gitea
    from sgate.forge.github.client import GitHub

    return (Gitea if repo.forge == "gitea" else GitHub)(repo, limits or LimitsByLogin())
