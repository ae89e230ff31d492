"""Reads commits and past pull requests from Gitea."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from sgate.forge import payloads
from sgate.forge.errors import ForgeError, MissingError
from sgate.forge.http.rest import Rest
from sgate.forge.origins import Commit, DiffStat, History, read_change, read_commit
from sgate.forge.payloads import at, listed, text, whole
from sgate.model.forge import Pull, Push

_BRIEF: dict[str, Any] = {"stat": "false", "files": "false", "verification": "false"}  # each runs git


class GiteaHistory(History):
    """`History` for Gitea, and the pushes to a pull request."""

    def __init__(self, rest: Rest, repo: str, name: str) -> None:
        self._rest = rest
        self._repo = repo  # its path in the API
        self._name = name

    def latest_pulls(self) -> list[Pull]:
        response = self._rest.numbered(f"{self._repo}/pulls", pages=2, state="all", sort="recentupdate")
        return payloads.read_pulls(response.data, self._name, response.at)

    def latest_commits(self, branch: str) -> list[Commit]:
        found = self._rest.numbered(f"{self._repo}/commits", pages=4, sha=branch, **_BRIEF).data
        return list(map(read_commit, found))

    def recorded_pulls(self, commit: str) -> list[Pull]:
        try:
            response = self._rest.get(f"{self._repo}/commits/{commit}/pull")
        except MissingError:
            return []
        return payloads.read_pulls([response.data], self._name, response.at)

    def commit(self, commit: str) -> tuple[Commit, DiffStat]:
        data = self._rest.get(f"{self._repo}/git/commits/{commit}").data
        return read_commit(data), read_change(listed(data, "files"), [at(data, "stats")])

    def pull_commits(self, pull: Pull) -> list[Commit]:
        """Gitea lists none once they were pushed to the base branch. The timeline still names them.

        Of a force-push it names only the two heads. What the old one has beyond the base is then taken, since
        a rebase made copies of that.
        """
        with contextlib.suppress(ForgeError):  # one damaged pull request must not end every search
            found = self._rest.numbered(f"{self._repo}/pulls/{pull.number}/commits", pages=5, **_BRIEF).data
            if found:
                return list(map(read_commit, found))
        pushes = self._pushes(pull)
        named = dict.fromkeys([*(each for _, commits in pushes for each in commits), pull.head])
        replaced = [commits[0] for push, commits in pushes if push.forced]
        return [
            *map(Commit, named),
            *(each for old in replaced for each in self._beyond(old, pull.base_branch)),
        ]

    def _beyond(self, head: str, branch: str) -> list[Commit]:
        query: dict[str, Any] = {"sha": head, "not": branch, **_BRIEF}
        try:
            return list(map(read_commit, self._rest.numbered(f"{self._repo}/commits", pages=5, **query).data))
        except ForgeError:  # git has collected it
            return []

    def pull_change(self, pull: Pull) -> DiffStat:
        files = self._rest.numbered(f"{self._repo}/pulls/{pull.number}/files").data
        return read_change(files, files)

    def pushes(self, pull: Pull) -> list[Push]:
        return [push for push, _ in self._pushes(pull)]

    def _pushes(self, pull: Pull) -> list[tuple[Push, list[str]]]:
        """Reads the pull request's timeline, from which a force-push erases the earlier pushes."""
        events = self._rest.numbered(f"{self._repo}/issues/{pull.number}/timeline", counted=False).data
        return list(filter(None, (_read_push(each) for each in events if text(each, "type") == "pull_push")))


def _read_push(event: Any) -> tuple[Push, list[str]] | None:
    """A push with its commits. A forced one names only the head before it and after it."""
    try:
        data = json.loads(text(event, "body"))
    except ValueError:
        return None
    if not (commits := list(map(str, listed(data, "commit_ids")))):
        return None
    when, forced = payloads.moment(event, "created_at"), at(data, "is_force_push") is True
    return Push(commits[-1], payloads.login(event, "user"), when, forced, whole(event, "id")), commits
