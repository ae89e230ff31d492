"""The client for Gitea."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import IO, Any, ClassVar
from urllib.parse import quote

from sgate.forge.common import RestForge
from sgate.forge.errors import MissingError, RefusedError
from sgate.forge.gitea.history import GiteaHistory
from sgate.forge.gitea.merging import GiteaMerging
from sgate.forge.gitea.rights import token_rights
from sgate.forge.http.rate_limits import LimitsByLogin
from sgate.forge.http.rest import MOST_PAGES, JsonResponse
from sgate.forge.http.server import Login, Server, token_from
from sgate.forge.payloads import at, text, whole
from sgate.model.forge import ActionsJob, CheckRun, MergeGroup, Pull, Push, Rights, Role
from sgate.model.site import RepoSettings

_API = "/api/v1"
_LABEL_COLOUR = "#2da44e"


class Gitea(RestForge):
    """`Forge` for Gitea, logged in with a token."""

    _only_issues: ClassVar[dict[str, Any]] = {"type": "issues"}
    _by_author = "created_by"
    _comment_event = "pull_request_comment"
    _history: GiteaHistory

    def __init__(self, repo: RepoSettings, limits: LimitsByLogin) -> None:
        self._site = repo.api_url.rstrip("/").removesuffix(_API)
        login = Login(token_from(repo.token_env, repo.name), "token")
        super().__init__(repo.name, Server(self._site + _API, login, limits.of(self._site, login.token())))
        self._merging = GiteaMerging(self, self._rest, self._repo)
        self._history = GiteaHistory(self._rest, self._repo, repo.name)

    def _list(self, path: str, inside: str = "", pages: int = MOST_PAGES, **query: Any) -> JsonResponse:
        return self._rest.numbered(path, inside, pages, **query)

    def git_url(self, repo: str = "") -> str:
        """The address made from `api_url`. The `clone_url` may be out of a login node's reach."""
        return f"{self._site}/{repo or self._name}.git"

    def rights(self, reads_actions: bool) -> Rights:
        return token_rights(self._rest, self._repo)

    def role(self, login: str) -> Role:
        try:
            role = super().role(login)
        except RefusedError as error:
            if error.status != 403:
                raise
            return self._role_without_asking(login)
        return Role.WRITE if role is Role.READ and self._writes_through_team(login) else role

    def _role_without_asking(self, login: str) -> Role:
        """Infers a role when the bot is no admin, and so may not ask for it.

        Gitea lists who can be assigned work, and those are exactly the writers and the teams' members.
        """
        owner, teams = self._name.partition("/")[0], self._teams()
        assignees = {text(item, "login").lower() for item in self._list(f"{self._repo}/assignees").data}
        if login.lower() not in assignees:
            return Role.NONE
        if teams is None:
            return Role.MAINTAIN if login.lower() == owner.lower() else Role.WRITE
        with contextlib.suppress(RefusedError):
            rights = self._rest.get(f"/users/{quote(login, safe='')}/orgs/{quote(owner)}/permissions").data
            if at(rights, "is_owner") is True:
                return Role.MAINTAIN
        if (teams and all(map(_writes_code, teams))) or self._writes_through_team(login):
            return Role.WRITE
        raise RefusedError(f"{self._name}: Gitea tells only admins who may write; make the bot one", 403)

    def _writes_through_team(self, login: str) -> bool:
        """Whether a team lets the user write, in which case Gitea still calls them a reader.

        It shows a team's members only to each other and to owners.
        """
        for team in filter(_writes_code, self._teams() or []):
            with contextlib.suppress(RefusedError):
                self._rest.get(f"/teams/{whole(team, 'id')}/members/{quote(login, safe='')}")
                return True
        return False

    def _teams(self) -> list[Any] | None:
        """The repository's teams; None if a person owns it."""
        try:
            return list(self._list(f"{self._repo}/teams").data)
        except RefusedError as error:
            return None if error.status == 405 else []

    def pushes(self, pull: Pull) -> list[Push]:
        return self._history.pushes(pull)

    def merge_groups(self) -> list[MergeGroup]:
        """None, and no request: Gitea has no merge queue."""
        return []

    def comment_on_commit(self, commit: str, body: str, marker: str) -> bool:
        return False

    def add_label(self, number: int, name: str) -> None:
        """Adds the label, and creates it if that had no effect: Gitea ignores an unknown name."""
        path = f"{self._repo}/issues/{number}/labels"
        labels = self._rest.send("POST", path, {"labels": [name]}) or []
        if not any(text(label, "name") == name for label in labels):
            made = self._rest.send("POST", f"{self._repo}/labels", {"name": name, "color": _LABEL_COLOUR})
            self._rest.send("POST", path, {"labels": [whole(made, "id")]})

    def remove_label(self, number: int, name: str) -> None:
        path = f"{self._repo}/issues/{number}/labels"
        for label in self._list(path).data:
            if text(label, "name").lower() == name.lower():
                with contextlib.suppress(MissingError):
                    self._rest.send("DELETE", f"{path}/{whole(label, 'id')}")

    def set_check(self, commit: str, check: CheckRun) -> None:
        """Does nothing: Gitea has no check runs."""

    def failed_jobs(self, commits: Collection[str], run: int | None = None) -> list[ActionsJob]:
        return []

    def timeout_of(self, job: int) -> str | None:
        return None

    def save_job_log(self, job: int, file: IO[bytes]) -> bool:
        return self._server.download(f"{self._repo}/actions/jobs/{job}/logs", file)


def _writes_code(team: Any) -> bool:
    units = at(team, "units_map")
    return isinstance(units, dict) and units.get("repo.code") in ("write", "admin", "owner")
