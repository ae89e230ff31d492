"""The client for GitHub and GitHub Enterprise."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import replace
from typing import IO, Any
from urllib.parse import quote, urlsplit

from sgate.forge import payloads, sizes
from sgate.forge.common import RestForge
from sgate.forge.errors import MissingError, RefusedError
from sgate.forge.github import checks, graphql, rights
from sgate.forge.github.app import AppLogin, Signer
from sgate.forge.github.history import GitHubHistory
from sgate.forge.github.merging import GitHubMerging
from sgate.forge.http.rate_limits import LimitsByLogin
from sgate.forge.http.rest import MOST_PAGES, JsonResponse, Rest
from sgate.forge.http.server import Login, Server, token_from
from sgate.forge.payloads import at, text, whole
from sgate.model.forge import ActionsJob, CheckRun, Comment, MergeGroup, Pull, Push, Rights, Webhook
from sgate.model.site import RepoSettings

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_TIMEOUT = "has exceeded the maximum execution time"
_LAST_EDIT = "query($id: ID!) { node(id: $id) { ... on IssueComment { lastEditedAt } } }"


class GitHub(RestForge):
    """`Forge` for GitHub, logged in with a token or as an App."""

    _by_author = "creator"
    _comment_event = "issue_comment"

    def __init__(self, repo: RepoSettings, limits: LimitsByLogin) -> None:
        self._app = repo.app and AppLogin(
            Rest(Server(repo.api_url, Signer(repo.app), headers=_HEADERS)), repo.name
        )
        login = self._app or Login(token_from(repo.token_env, repo.name))
        # An App's limits are those of its installation, of which each owner has one.
        account = f"{repo.app.id} {repo.name.partition('/')[0].lower()}" if repo.app else login.token()
        super().__init__(repo.name, Server(repo.api_url, login, limits.of(repo.api_url, account), _HEADERS))
        self.can_check = self._app is not None
        self._merging = GitHubMerging(self, self._rest, self._repo)
        self._history = GitHubHistory(self._rest, self._repo, repo.name)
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

    def rights(self, reads_actions: bool) -> Rights:
        if self._app:
            return rights.app_rights(self._app.installation(), reads_actions)
        return rights.token_rights(self._rest, self._repo)

    def webhooks(self) -> list[Webhook] | None:
        hooks = super().webhooks()
        if self._app and text(config := self._app.webhook_config(), "url"):
            own = self._read_webhook({"config": config, "events": at(self._app.installation(), "events")})
            return [own, *(hooks or ())]
        return hooks

    def _read_webhook(self, hook: Any) -> Webhook:
        """GitHub shows a secret as stars."""
        return replace(super()._read_webhook(hook), has_secret=bool(text(hook, "config.secret")))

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

    def was_edited(self, comment: Comment) -> bool:
        """GitHub may stamp a new comment as updated a second later. Only GraphQL tells that from an edit."""
        if not (comment.edited and comment.node_id):
            return comment.edited
        node = at(graphql.ask(self._rest, _LAST_EDIT, id=comment.node_id), "node")
        return bool(node != {"lastEditedAt": None})

    def git_url(self, repo: str = "") -> str:
        own = self._own_git_url()
        return f"{own.rsplit('/', 2)[0]}/{repo}.git" if repo else own

    def _own_git_url(self) -> str:
        if not self._git_url:
            with contextlib.suppress(MissingError):
                self._git_url = text(self._rest.get(self._repo).data, "clone_url")
        if self._git_url.startswith(("https://", "http://", "file://", "git://", "/")):
            return self._git_url
        site = self._server.url.removesuffix("/api/v3").replace("://api.", "://", 1)
        return f"{site}/{self._name}.git"

    def _git_login(self, repo: str) -> Login | None:
        git, api = urlsplit(self.git_url()), urlsplit(self._server.url)
        if git.scheme not in ("https", api.scheme) or api.hostname not in (
            git.hostname,
            f"api.{git.hostname}",
        ):
            return None
        is_other = repo.lower() != self._name.lower()
        return self._app.reader_of(repo) if self._app and is_other else self._server.login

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

    def merge_groups(self) -> list[MergeGroup]:
        try:
            refs = self._rest.get(f"{self._repo}/git/matching-refs/{payloads.QUEUE_REFS}").data
        except RefusedError as error:
            if error.status not in (404, 409):  # 409: the repository is empty
                raise
            return []
        groups = (
            payloads.read_merge_group(text(ref, "ref"), payloads.commit(ref, "object.sha")) for ref in refs
        )
        return list(filter(None, groups))

    def comment_on_commit(self, commit: str, body: str, marker: str) -> bool:
        path = f"{self._repo}/commits/{commit}/comments"
        try:
            earlier = [each for each in self._list(path).data if marker in text(each, "body")]
            if not any(self._is_own(payloads.login(each, "user")) for each in earlier):
                self._rest.send("POST", path, {"body": sizes.markdown(body)})
        except RefusedError:
            return False
        return True

    def set_check(self, commit: str, check: CheckRun) -> None:
        if self.can_check:
            checks.set_check(self._rest, self._repo, commit, check)

    def add_label(self, number: int, name: str) -> None:
        self._rest.send("POST", f"{self._repo}/issues/{number}/labels", {"labels": [name]})

    def remove_label(self, number: int, name: str) -> None:
        with contextlib.suppress(MissingError):
            self._rest.send("DELETE", f"{self._repo}/issues/{number}/labels/{quote(name, safe='')}")

    def failed_jobs(self, commits: Collection[str], run: int | None = None) -> list[ActionsJob]:
        """Takes two requests for all commits, and one for each workflow run that has newly ended badly."""
        if not commits:
            return []
        if run:
            return [job for job in self._jobs_of(run, next(iter(commits))) if job.commit in commits]
        try:
            runs = [*self._latest_runs("cancelled"), *self._latest_runs("failure")]
        except MissingError:  # Actions is off
            return []
        jobs = {}
        for each in (each for each in reversed(runs) if text(each, "head_sha") in commits):
            key = whole(each, "id"), f"{whole(each, 'run_attempt')} {text(each, 'updated_at')}"
            jobs[key] = self._jobs.get(key) or self._jobs_of(key[0], text(each, "head_sha"))
        self._jobs = jobs
        return [job for found in jobs.values() for job in found]

    def _latest_runs(self, status: str) -> list[Any]:
        return list(self._list(f"{self._repo}/actions/runs", "workflow_runs", pages=1, status=status).data)

    def _jobs_of(self, run: int, head: str) -> list[ActionsJob]:
        try:
            found = self._list(f"{self._repo}/actions/runs/{run}/jobs", "jobs").data
        except MissingError:
            return []
        return list(filter(None, (payloads.read_failed_job(job, head) for job in found)))

    def timeout_of(self, job: int) -> str | None:
        """Reads the annotations of the job's check run, which has the job's id."""
        notes = (
            text(each, "message") for each in self._list(f"{self._repo}/check-runs/{job}/annotations").data
        )
        return next((" ".join(note.split()) for note in notes if _TIMEOUT in note), None)

    def save_job_log(self, job: int, file: IO[bytes]) -> bool:
        """Downloads the log, following GitHub's redirect to a signed address at its storage."""
        return self._server.download(f"{self._repo}/actions/jobs/{job}/logs", file, follow_away=True)
