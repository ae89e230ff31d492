"""Finds the failed jobs of external CI, has their logs triaged, and keeps one comment for each commit."""

from __future__ import annotations

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from sgate.bot.context import log
from sgate.bot.external_ci.comment import ExternalFailure, ExternalReport, ExternalReports, comment_text
from sgate.bot.followups.issues import IssueIndex
from sgate.bot.round_robin import RoundRobin
from sgate.forge.api import Forge
from sgate.forge.errors import ForgeError, MissingError, RefusedError
from sgate.forge.external_ci import BuildLog, CiClient
from sgate.model.failure_facts import Facts
from sgate.model.forge import ActionsEvent, ActionsJob, CommitStatus, Pull, StatusEvent
from sgate.model.site import RepoSettings, Site
from sgate.model.verdict import Verdict
from sgate.protocol import steady
from sgate.protocol.backoff import back_off_s
from sgate.protocol.private import make_folder
from sgate.store.home import Home
from sgate.tools.llm.material import Secrets
from sgate.triage.api import load_catalogue, triage_stream, unreadable

_RECENT_S, _RECENT_PULLS = 3 * 86400, 10  # so that a first start does not comment on idle pull requests
_MOST_REFUSALS = 8  # a log may appear some time after its job has ended
_LONGEST_PAUSE_S = 600
_MOST_FAILURES = 100  # of one commit
_MOST_HANDLED = 1000  # with the jobs that were merely cancelled, as a whole matrix may be
_CANCELLED = b"##[error]The operation was canceled."
Post = Callable[[str, int, str], None]


@dataclass(frozen=True)
class _Failure:
    """A failed job or build whose logs have yet to be read."""

    commit: str
    key: str
    name: str
    url: str
    logs: Callable[[], list[BuildLog]]


@dataclass
class _Waiting:
    failure: _Failure
    tries: int = 0
    due: float = 0


class ExternalCiMonitor:
    """Follows one repository's external CI, by webhook and by polling.

    Failures that wait for their logs are not stored: after a restart, the next poll finds them again.
    """

    def __init__(self, site: Site, repo: RepoSettings, forge: Forge, home: Home, comment: Post) -> None:
        """`comment(key, pull, text)` must store the comment durably, and edit it for the same key.

        Raises InputError if a server's token is missing.
        """
        self._site, self._repo, self._forge, self._home, self._comment = site, repo, forge, home, comment
        self._servers = [CiClient(server) for server in repo.ci_servers]
        self._issues = IssueIndex(forge)
        folder = hashlib.sha256(f"{repo.api_url} {repo.name}".encode()).hexdigest()[:16]
        self._reports = ExternalReports(home.root / "bot" / "other-ci" / folder)
        self._round_robin = RoundRobin()
        self._waiting: dict[tuple[int, str], _Waiting] = {}
        self._has_warned = False
        self._lock = threading.Lock()

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def on_event(self, event: ActionsEvent | StatusEvent) -> None:
        """Triage the failures that a webhook announces."""
        if isinstance(event, StatusEvent):
            failures = self._of_statuses(event.commit, [event.status])
        elif event.job and self._repo.triage_actions:
            failures = [self._of_job(event.job)]
        else:
            failures = self._of_actions([event.commit], event.run)
        if failures:
            self._handle(failures, self._forge.pulls())

    def poll(self, pulls: Sequence[Pull]) -> None:
        """Triage the failures on the heads of recent pull requests, and retry logs that are due."""
        if self._forge.is_short_of_requests():
            return
        latest = sorted(pulls, key=lambda pull: -pull.updated)
        since = time.time() - _RECENT_S
        recent = [pull for rank, pull in enumerate(latest) if rank < _RECENT_PULLS or pull.updated > since]
        failures = self._of_actions([pull.head for pull in recent])
        for pull in self._round_robin.due(recent) if self._servers else ():
            try:
                failures += self._of_statuses(pull.head, self._forge.statuses(pull.head))
            except RefusedError as error:
                self._warn_once(error)
        self._handle(failures, pulls)
        with self._lock:
            heads = {(pull.number, pull.head) for pull in pulls}
            self._waiting = {
                key: each for key, each in self._waiting.items() if (key[0], each.failure.commit) in heads
            }
            self._reports.prune(pulls)

    def _of_actions(self, commits: list[str], run: int | None = None) -> list[_Failure]:
        try:
            jobs = self._forge.failed_jobs(commits, run) if self._repo.triage_actions else []
        except RefusedError as error:
            self._warn_once(error)
            return []
        return [self._of_job(job) for job in jobs]

    def _of_job(self, job: ActionsJob) -> _Failure:
        key = f"actions/{job.id}"
        return _Failure(job.commit, key, job.name, job.url, partial(self._logs_of, job, key))

    def _logs_of(self, job: ActionsJob, key: str) -> list[BuildLog]:
        """The job's log. A cancelled job has one only if it ran out of time."""
        try:
            timeout = self._forge.timeout_of(job.id) if job.cancelled else None
        except RefusedError as error:
            self._warn_once(error)
            return []

        def save(file: IO[bytes]) -> bool:
            is_whole = self._forge.save_job_log(job.id, file)
            if timeout:
                _end_with(file, timeout)
            return is_whole

        return [BuildLog(key, save, step=job.step)] if timeout or not job.cancelled else []

    def _of_statuses(self, commit: str, statuses: Sequence[CommitStatus]) -> list[_Failure]:
        found = []
        for status in statuses:
            is_failure = status.state in ("failure", "error") and not status.context.startswith("sgate/")
            if not (is_failure and status.url):
                continue
            for server in self._servers:
                if build := server.build_at(status.url):
                    key = f"{status.id} {status.url}"  # Azure reruns failed jobs under the same link
                    logs = partial(server.logs, build)
                    found.append(_Failure(commit, key, status.context, status.url, logs))
                    break
        return found

    def _handle(self, failures: Sequence[_Failure], pulls: Sequence[Pull]) -> None:
        """Queue the failures that are on a pull request's head, and try all that are due."""
        with self._lock:
            for pull in pulls:
                for failure in failures:
                    if failure.commit == pull.head:
                        self._waiting.setdefault((pull.number, failure.key), _Waiting(failure))
            by_head = {(pull.number, pull.head): pull for pull in pulls}
            for key, waiting in list(self._waiting.items()):
                owner = by_head.get((key[0], waiting.failure.commit))
                if owner and waiting.due <= steady.now() and self._try(owner, waiting):
                    del self._waiting[key]

    def _try(self, pull: Pull, waiting: _Waiting) -> bool:
        """Report one failure, and return whether it needs no retry.

        Errors are caught here, so that a server that is down holds up no other's logs.
        """
        failure, report = waiting.failure, self._reports.get(pull)
        is_full = len(report.failures) >= _MOST_FAILURES or len(report.handled) >= _MOST_HANDLED
        if is_full or failure.key in report.handled:
            return True
        try:
            triaged = self._post(pull, failure, report)
        except ForgeError as error:
            waiting.tries += 1
            waiting.due = steady.now() + back_off_s(waiting.tries - 1, 1, _LONGEST_PAUSE_S)
            given_up = isinstance(error, RefusedError) and waiting.tries >= _MOST_REFUSALS
            if given_up or waiting.tries == 1:
                then = "Giving up" if given_up else "Trying again"
                log.warning(
                    "%s: #%d: no log of %r: %s. %s.", self._repo.name, pull.number, failure.name, error, then
                )
            if not given_up:
                return False
            triaged = report.failures
        if triaged is not None:
            self._reports.save(pull, ExternalReport((*report.handled, failure.key), triaged))
        return True

    def _post(
        self, pull: Pull, failure: _Failure, report: ExternalReport
    ) -> tuple[ExternalFailure, ...] | None:
        """Triage a failure's new logs, and comment. Returns all failures, or None after a new push."""
        known = {earlier.key for earlier in report.failures}
        triaged = report.failures
        for build_log in failure.logs():
            if build_log.key not in known:
                verdict = _judge_log(self._site, self._home, build_log)
                issues = tuple(replace(issue, body="") for issue in self._issues.naming(verdict))
                name = " / ".join(filter(None, (failure.name, build_log.job)))
                triaged += (ExternalFailure(build_log.key, name, failure.url, verdict, issues),)
        if triaged != report.failures:
            if self._forge.pull(pull.number).head != pull.head:
                return None
            # Before it is recorded: a crash in between only makes the same comment again.
            key = f"other-ci-{pull.number}-{pull.head}"
            self._comment(key, pull.number, comment_text(pull.head, triaged))
        return triaged

    def _warn_once(self, error: RefusedError) -> None:
        if not self._has_warned and not isinstance(error, MissingError):
            self._has_warned = True
            log.warning("%s: other CI's results cannot be read: %s", self._repo.name, error)


def _end_with(file: IO[bytes], timeout: str) -> None:
    """End an Actions log with the timeout, in place of the runner's word that it was cancelled.

    That line's time tells a hang from slowness, and the clean-up after it would look like progress.
    """
    file.seek(0)
    while line := file.readline(1 << 20):
        if (start := line.find(_CANCELLED)) >= 0:
            file.seek(start - len(line), os.SEEK_CUR)
            break
    else:
        file.write(b"\n")
    file.write(f"##[error]{timeout}\n".encode(errors="replace"))
    file.truncate()


def _judge_log(site: Site, home: Home, build_log: BuildLog) -> Verdict:
    """Fetch and triage one log, and mask the site's secrets in the verdict.

    Only the site's signatures count: the repository's would let a change choose its own verdict.
    """
    make_folder(home.cache)
    with tempfile.TemporaryFile(dir=home.cache) as file:
        if not build_log.save(file):
            # Its start may hold a harmless error, which would excuse the change.
            return unreadable("The log is too long, or too slow to fetch, for its end to be read.")
        if not file.tell():
            raise MissingError("the log is empty")
        file.seek(0)
        catalogue = load_catalogue([*map(Path, site.signatures)])
        verdict = triage_stream(build_log.key, file, catalogue, Facts(failed=True, step=build_log.step))
    hide = Secrets(site).cut_line
    return replace(
        verdict,
        summary=hide(verdict.summary),
        evidence=tuple(replace(line, text=hide(line.text)) for line in verdict.evidence),
        passages=tuple(replace(line, text=hide(line.text)) for line in verdict.passages),
        test=verdict.test and hide(verdict.test),
        failed_tests=tuple(map(hide, verdict.failed_tests)),
        step=verdict.step and hide(verdict.step),
        file=verdict.file and hide(verdict.file),
        fix=verdict.fix and hide(verdict.fix),
        places=(),
    )
