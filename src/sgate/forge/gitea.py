"""The client for Gitea."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection
from typing import IO, Any, ClassVar
from urllib.parse import quote

from sgate.forge import payloads
from sgate.forge.common import RestForge
from sgate.forge.errors import MissingError, RefusedError
from sgate.forge.http.rest import MOST_PAGES, JsonResponse
from sgate.forge.http.server import Login, Server, token_from
from sgate.forge.payloads import at, listed, text, whole
from sgate.model.forge import ActionsJob, CheckRun, Pull, Push, Role
from sgate.model.site import RepoSettings

_API = "/api/v1"
_LABEL_COLOUR = "#2da44e"


class Gitea(RestForge):
    """`Forge` for Gitea, logged in with a token."""

    _only_issues: ClassVar[dict[str, Any]] = {"type": "issues"}

    def __init__(self, repo: RepoSettings) -> None:
        self._site = repo.api_url.rstrip("/").removesuffix(_API)
        login = Login(token_from(repo.token_env, repo.name), "token")
        super().__init__(repo.name, Server(self._site + _API, login))

    def _list(self, path: str, inside: str = "", pages: int = MOST_PAGES, **query: Any) -> JsonResponse:
        return self._rest.numbered(path, inside, pages, **query)

    def git_url(self) -> str:
        """The address made from `api_url`. The `clone_url` may be out of a login node's reach."""
        return f"{self._site}/{self._name}.git"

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
        """Reads the pull request's timeline, from which a force-push erases the earlier pushes."""
        events = self._rest.numbered(f"{self._repo}/issues/{pull.number}/timeline", counted=False).data
        return list(filter(None, (_read_push(each) for each in events if text(each, "type") == "pull_push")))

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

    def save_job_log(self, job: int, file: IO[bytes]) -> bool:
        return self._server.download(f"{self._repo}/actions/jobs/{job}/logs", file)


def _writes_code(team: Any) -> bool:
    units = at(team, "units_map")
    return isinstance(units, dict) and units.get("repo.code") in ("write", "admin", "owner")


def _read_push(event: Any) -> Push | None:
    try:
        data = json.loads(text(event, "body"))
    except ValueError:
        return None
    if not (commits := listed(data, "commit_ids")):
        return None
    when, forced = payloads.moment(event, "created_at"), at(data, "is_force_push") is True
    return Push(str(commits[-1]), payloads.login(event, "user"), when, forced, whole(event, "id"))
