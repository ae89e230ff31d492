"""Reads commits and past pull requests from GitHub."""

from __future__ import annotations

from sgate.forge import payloads
from sgate.forge.http.rest import Rest
from sgate.forge.origins import Commit, DiffStat, History, read_change, read_commit
from sgate.forge.payloads import at, listed
from sgate.model.forge import Pull


class GitHubHistory(History):
    """`History` for GitHub."""

    def __init__(self, rest: Rest, repo: str, name: str) -> None:
        self._rest = rest
        self._repo = repo  # its path in the API
        self._name = name

    def latest_pulls(self) -> list[Pull]:
        response = self._rest.linked(
            f"{self._repo}/pulls", pages=1, state="all", sort="updated", direction="desc"
        )
        return payloads.read_pulls(response.data, self._name, response.at)

    def latest_commits(self, branch: str) -> list[Commit]:
        return list(map(read_commit, self._rest.linked(f"{self._repo}/commits", pages=2, sha=branch).data))

    def recorded_pulls(self, commit: str) -> list[Pull]:
        response = self._rest.linked(f"{self._repo}/commits/{commit}/pulls")
        return payloads.read_pulls(response.data, self._name, response.at)

    def commit(self, commit: str) -> tuple[Commit, DiffStat]:
        data = self._rest.get(f"{self._repo}/commits/{commit}").data
        return read_commit(data), read_change(listed(data, "files"), [at(data, "stats")])

    def pull_commits(self, pull: Pull) -> list[Commit]:
        return list(map(read_commit, self._rest.linked(f"{self._repo}/pulls/{pull.number}/commits").data))

    def pull_change(self, pull: Pull) -> DiffStat:
        files = self._rest.linked(f"{self._repo}/pulls/{pull.number}/files").data
        return read_change(files, files)
