"""The client for GitHub and GitHub Enterprise."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import replace
from typing import IO, Any
from urllib.parse import quote, urlsplit

from sgate.forge import payloads
from sgate.forge.common import RestForge
from sgate.forge.errors import MissingError, RefusedError
from sgate.forge.github import checks
from sgate.forge.github.app import AppLogin
from sgate.forge.http.rest import MOST_PAGES, JsonResponse
from sgate.forge.http.server import Login, Server, token_from
from sgate.forge.payloads import text, whole
from sgate.model.forge import ActionsJob, CheckRun, Comment, Pull, Push
from sgate.model.site import RepoSettings

_ACCEPT = "application/vnd.github+json"


class GitHub(RestForge):
    """`Forge` for GitHub, logged in with a token or as an App."""

    def __init__(self, repo: RepoSettings) -> None:
        self._app = repo.app and AppLogin(repo.app, repo.name, repo.api_url, _ACCEPT)
        login = self._app or Login(token_from(repo.token_env, repo.name))
        super().__init__(repo.name, Server(repo.api_url, login, _ACCEPT))
        self.can_check = self._app is not None
        self._git_url = ""
        self._jobs: dict[tuple[int, str], list[ActionsJob]] = {}  # of the failed runs that were listed last

    def _list(self, path: str, inside: str = "", pages: int = MOST_PAGES, **query: Any) -> JsonResponse:
        return self._rest.linked(path, inside, pages, **query)

    def close(self) -> None:
        super().close()
        if self._app:
            self._app.close()

    def _ask_login(self) -> str:
        return self._app.name() if self._app else super()._ask_login()

    def _read_pull(self, data: Any, seen: float) -> Pull | None:
        self._git_url = self._git_url or text(data, "base.repo.clone_url")
        return super()._read_pull(data, seen)

    def _on_pulls(self, comments: list[Comment]) -> list[Comment]:
        """The comments that are on pull requests.

        Only a comment's web address tells, and GitHub does not promise its form. So one that seems to be on
        an issue is checked against the open pull requests.
        """
        numbers = set() if all(each.on_pull for each in comments) else {pull.number for pull in self.pulls()}
        return [replace(each, on_pull=True) for each in comments if each.on_pull or each.number in numbers]

    def git_url(self) -> str:
        if not self._git_url:
            with contextlib.suppress(MissingError):
                self._git_url = text(self._rest.get(self._repo).data, "clone_url")
        if self._git_url.startswith(("https://", "http://", "file://", "git://", "/")):
            return self._git_url
        site = self._server.url.removesuffix("/api/v3").replace("://api.", "://", 1)
        return f"{site}/{self._name}.git"

    def _may_log_in(self, git_url: str) -> bool:
        git, api = urlsplit(git_url), urlsplit(self._server.url)
        return git.scheme in ("https", api.scheme) and api.hostname in (git.hostname, f"api.{git.hostname}")

    def pushes(self, pull: Pull) -> list[Push]:
        """Reads the activity of the head's repository, which the token may not see in a private fork."""
        if not (pull.head_repo and pull.head_branch):
            return []
        ref = f"refs/heads/{pull.head_branch}"
        try:
            found = self._list(f"/repos/{quote(pull.head_repo)}/activity", pages=1, ref=ref).data
        except RefusedError:
            return []
        return [
            Push(
                head=payloads.commit(item, "after"),
                by=payloads.login(item, "actor"),
                at=payloads.moment(item, "timestamp"),
                forced=text(item, "activity_type") == "force_push",
            )
            for item in reversed(found)
            if text(item, "ref") == ref and payloads.commit(item, "after").strip("0")
        ]

    def set_check(self, commit: str, check: CheckRun) -> None:
        if self.can_check:
            checks.set_check(self._rest, self._repo, commit, check)

    def add_label(self, number: int, name: str) -> None:
        self._rest.send("POST", f"{self._repo}/issues/{number}/labels", {"labels": [name]})

    def remove_label(self, number: int, name: str) -> None:
        with contextlib.suppress(MissingError):
            self._rest.send("DELETE", f"{self._repo}/issues/{number}/labels/{quote(name, safe='')}")

    def failed_jobs(self, commits: Collection[str], run: int | None = None) -> list[ActionsJob]:
        """Takes one request for all commits, and one for each workflow run that has newly failed."""
        if not commits:
            return []
        if run:
            return [job for job in self._jobs_of(run, next(iter(commits))) if job.commit in commits]
        try:
            runs = self._list(f"{self._repo}/actions/runs", "workflow_runs", pages=1, status="failure").data
        except MissingError:  # Actions is off
            return []
        jobs = {}
        for each in (each for each in reversed(runs) if text(each, "head_sha") in commits):
            key = whole(each, "id"), f"{whole(each, 'run_attempt')} {text(each, 'updated_at')}"
            jobs[key] = self._jobs.get(key) or self._jobs_of(key[0], text(each, "head_sha"))
        self._jobs = jobs
        return [job for found in jobs.values() for job in found]

    def _jobs_of(self, run: int, head: str) -> list[ActionsJob]:
        try:
            found = self._list(f"{self._repo}/actions/runs/{run}/jobs", "jobs").data
        except MissingError:
            return []
        return list(filter(None, (payloads.read_failed_job(job, head) for job in found)))

    def save_job_log(self, job: int, file: IO[bytes]) -> bool:
        """Downloads the log, following GitHub's redirect to a signed address at its storage."""
        return self._server.download(f"{self._repo}/actions/jobs/{job}/logs", file, follow_away=True)
