"""The part of `Forge` in which the REST APIs of GitHub and Gitea are alike."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote

from sgate.forge import addresses, origins, payloads, sizes
from sgate.forge.api import Forge
from sgate.forge.errors import MissingError, RefusedError, UnavailableError
from sgate.forge.http.rest import JsonResponse, Rest
from sgate.forge.http.server import Login, Server
from sgate.forge.merging import Merging
from sgate.forge.payloads import at, listed, text, whole
from sgate.model.forge import (
    Comment,
    CommitStatus,
    Issue,
    MergeResult,
    MergeRules,
    Obstacle,
    Pull,
    Review,
    Role,
    Webhook,
)

_ROLES = {
    "owner": Role.MAINTAIN,
    "admin": Role.MAINTAIN,
    "maintain": Role.MAINTAIN,
    "write": Role.WRITE,
    "triage": Role.READ,
    "read": Role.READ,
}
_ISSUE_PAGES = 20
_TITLE_LIMIT = 255


class RestForge(Forge):
    """The methods of `Forge` that GitHub and Gitea share. Each adds the rest, and its way of paging."""

    can_check = False
    _only_issues: ClassVar[dict[str, Any]] = {}  # the query that leaves pull requests out of a list of issues
    _by_author: ClassVar[str]  # the parameter that narrows such a list to one author
    _comment_event: ClassVar[str]  # what a webhook subscribes to for the comments on pull requests
    _merging: Merging
    _history: origins.History

    def __init__(self, name: str, server: Server) -> None:
        self._name = name
        self._server = server
        self._rest = Rest(server)
        self._repo = f"/repos/{quote(name)}"
        self._login: str | None = None

    @abstractmethod
    def _list(self, path: str, inside: str = "", pages: int = ..., **query: Any) -> JsonResponse:
        """All items of a paged list. `inside` is the key that holds them, if a page is an object."""

    def close(self) -> None:
        self._server.close()

    def now(self) -> float:
        return self._server.limits.forge_time or self._rest.get(self._repo).at

    def is_short_of_requests(self) -> bool:
        return self._server.limits.short

    def spare_writes_at(self) -> float:
        return self._server.limits.spare_writes_at()

    def login(self) -> str | None:
        if self._login is None:
            try:
                self._login = self._ask_login()
            except RefusedError:
                self._login = self._login or ""
        return self._login or None

    def _ask_login(self) -> str:
        return text(self._rest.get("/user").data, "login")

    def role(self, login: str) -> Role:
        if not login.strip("."):
            return Role.NONE
        try:
            data = self._rest.get(f"{self._repo}/collaborators/{quote(login, safe='')}/permission").data
        except MissingError:
            return Role.NONE
        # A custom role has any name, and the permission that it builds on.
        base = _ROLES.get(text(data, "permission"), Role.NONE)
        return Role.MAINTAIN if base is Role.WRITE and text(data, "role_name") == "maintain" else base

    def webhooks(self) -> list[Webhook] | None:
        try:
            hooks = self._list(f"{self._repo}/hooks").data
        except RefusedError:
            return None
        return [self._read_webhook(hook) for hook in hooks if at(hook, "active")]

    def _read_webhook(self, hook: Any) -> Webhook:
        sends_comments = not {"*", self._comment_event}.isdisjoint(listed(hook, "events"))
        return Webhook(text(hook, "config.url"), sends_comments, None, whole(hook, "last_response.code"))

    def requires_status(self, branch: str, context: str) -> bool:
        return self._merging.requires_status(branch, context)

    def default_branch(self) -> str:
        return text(self._rest.get(self._repo).data, "default_branch") or "main"

    def branch_head(self, branch: str) -> str:
        data = self._rest.get(f"{self._repo}/branches/{quote(branch, safe='')}").data
        if head := payloads.commit(data, "commit.sha", "commit.id"):
            return head
        raise UnavailableError(f"{self._name}: the forge names no commit for the branch {branch}")

    def git_environment(self) -> dict[str, str]:
        # After a redirect, git would send the header to the new host.
        settings = {"credential.helper": "", "http.followRedirects": "false"}
        if authorization := self.git_authorization():
            settings[f"http.{self.git_url()}.extraHeader"] = f"Authorization: {authorization}"
        given = os.environ.get("GIT_CONFIG_COUNT", "")
        first = int(given) if given.isdecimal() else 0
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"}
        for index, (key, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return variables

    def git_authorization(self, repo: str = "") -> str:
        login = self._git_login(repo or self._name)
        return login.basic() if login else ""

    def _git_login(self, repo: str) -> Login | None:
        """The login that git may send to a repository's address."""
        return self._server.login

    def repo_at(self, url: str) -> str | None:
        return addresses.repo_at(url, [self.git_url(), *self._addresses.values()])

    def commit_url(self, commit: str) -> str:
        return f"{self._addresses['html_url'] or self.git_url().removesuffix('.git')}/commit/{commit}"

    @cached_property
    def _addresses(self) -> dict[str, str]:
        """The repository's addresses, as the forge gives them to its users."""
        data = self._rest.get(self._repo).data
        return {key: text(data, key) for key in ("html_url", "clone_url", "ssh_url")}

    def pulls(self) -> list[Pull]:
        response = self._list(f"{self._repo}/pulls", state="open")
        found = [self._read_pull(item, response.at) for item in response.data]
        return list({pull.number: pull for pull in found if pull and pull.open}.values())

    def pull(self, number: int) -> Pull:
        response = self._rest.get(f"{self._repo}/pulls/{number}")
        if pull := self._read_pull(response.data, response.at):
            return pull
        raise UnavailableError(f"{self._name}: the forge names no head for pull request {number}")

    def _read_pull(self, data: Any, seen: float) -> Pull | None:
        return payloads.read_pull(data, self._name, seen)

    def head_predates(self, pull: Pull, comment: Comment) -> bool | None:
        if not (pushes := self.pushes(pull)):
            return None
        last = pushes[-1]
        earlier = 0 < last.at < comment.created if last.order is None else last.order < comment.id
        return last.head == pull.head and earlier

    def pull_of(self, commit: str, branch: str) -> Pull | None:
        return origins.OriginSearch(self._history, commit, branch).pull()

    def merge_rules(self, branch: str) -> MergeRules:
        return self._merging.rules(branch)

    def obstacles(self, pull: Pull, user: str, gates: Collection[str]) -> list[Obstacle]:
        return self._merging.obstacles(pull, user, gates)

    def merge(self, pull: Pull, base: str) -> MergeResult:
        return self._merging.merge(pull, base)

    def comments(self, number: int) -> list[Comment]:
        found = self._list(f"{self._repo}/issues/{number}/comments").data
        return _in_order([payloads.read_comment(item, number) for item in found])

    def comments_since(self, since: float) -> list[Comment]:
        try:  # GitHub documents `since` as "after"
            found = self._list(f"{self._repo}/issues/comments", since=payloads.stamp(since - 1)).data
            comments = [payloads.read_comment(item) for item in found]
        except MissingError:
            comments = None
        if comments is None or not all(comment.number for comment in comments):
            comments = [comment for pull in self.pulls() for comment in self.comments(pull.number)]
        return _in_order(self._on_pulls([each for each in comments if not 0 < each.updated < int(since)]))

    def _on_pulls(self, comments: list[Comment]) -> list[Comment]:
        return [comment for comment in comments if comment.on_pull]

    def was_edited(self, comment: Comment) -> bool:
        return comment.edited

    def add_comment(self, number: int, body: str) -> Comment:
        path = f"{self._repo}/issues/{number}/comments"
        made = self._rest.send("POST", path, {"body": sizes.markdown(body)})
        comment = payloads.read_comment(made, number)
        self._login = comment.author or self._login
        return comment

    def edit_comment(self, comment_id: int, body: str) -> None:
        self._rest.send("PATCH", f"{self._repo}/issues/comments/{comment_id}", {"body": sizes.markdown(body)})

    def statuses(self, commit: str) -> list[CommitStatus]:
        try:
            found = self._list(f"{self._repo}/commits/{commit}/status", "statuses").data
        except MissingError:
            found = self._list(f"{self._repo}/commits/{commit}/statuses").data
        oldest_first = sorted(map(payloads.read_status, reversed(found)), key=lambda status: status.id)
        return list({status.context: status for status in oldest_first}.values())

    def set_status(self, commit: str, status: CommitStatus) -> None:
        body = {
            "context": sizes.shortened(status.context, 255),
            "state": status.state,
            "description": sizes.description(status.description),
        }
        link = {"target_url": status.url} if status.url else {}
        self._rest.send("POST", f"{self._repo}/statuses/{commit}", body | link)

    def reviews(self, number: int) -> list[Review]:
        found = self._list(f"{self._repo}/pulls/{number}/reviews").data
        # A review gets its id as a draft, which may be long before it is submitted.
        found.sort(key=lambda each: payloads.moment(each, "submitted_at"))
        return list(filter(None, map(payloads.read_review, found)))

    def open_issues(self) -> list[Issue]:
        return self._open_issues()

    def _open_issues(self, **query: Any) -> list[Issue]:
        path = f"{self._repo}/issues"
        found = self._list(path, pages=_ISSUE_PAGES, state="open", **self._only_issues, **query).data
        issues = [payloads.read_issue(item) for item in found if at(item, "pull_request") is None]
        return [issue for issue in issues if issue.open]

    def issue(self, number: int) -> Issue:
        return payloads.read_issue(self._rest.get(f"{self._repo}/issues/{number}").data)

    def add_issue(self, title: str, body: str, marker: str) -> Issue | None:
        repo = self._rest.get(self._repo).data
        if at(repo, "has_issues") is False or at(repo, "external_tracker"):
            return None
        login = self.login()
        for issue in self._open_issues(**({self._by_author: login} if login else {})):
            if marker in issue.body and self._is_own(issue.author):
                return issue
        texts = {"title": sizes.shortened(title, _TITLE_LIMIT), "body": sizes.markdown(body)}
        return payloads.read_issue(self._rest.send("POST", f"{self._repo}/issues", texts))

    def _is_own(self, author: str) -> bool:
        """Whether sgate wrote a text that bears its marker, which anyone can copy.

        While its own login is unknown, any App or writer passes for it.
        """
        if login := self.login():
            return author.lower() == login.lower()
        return author.endswith("[bot]") or self.role(author) >= Role.WRITE

    def edit_issue(
        self, number: int, *, title: str | None = None, body: str | None = None, is_open: bool | None = None
    ) -> None:
        changes = {
            "title": title and sizes.shortened(title, _TITLE_LIMIT),
            "body": body and sizes.markdown(body),
            "state": None if is_open is None else "open" if is_open else "closed",
        }
        given = {key: value for key, value in changes.items() if value is not None}
        self._rest.send("PATCH", f"{self._repo}/issues/{number}", given)


def _in_order(comments: list[Comment]) -> list[Comment]:
    by_id = {comment.id: comment for comment in comments if comment.id}
    return sorted(by_id.values(), key=lambda comment: comment.id)
