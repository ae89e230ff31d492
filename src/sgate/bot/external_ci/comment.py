"""The verdicts on external CI's logs for one commit of a pull request, and the comment that shows them."""

from __future__ import annotations

import contextlib
import tempfile
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from sgate.bot.followups.issues import issues_markdown
from sgate.bot.text.markdown import code, paragraphs
from sgate.forge.api import MissingError
from sgate.forge.external_ci import BuildLog
from sgate.model.failure_facts import Facts
from sgate.model.forge import Issue, Pull
from sgate.model.site import Site
from sgate.model.verdict import Verdict
from sgate.protocol import codec
from sgate.protocol.codec import stored_as
from sgate.protocol.files import list_folder, write_atomically
from sgate.protocol.private import make_folder
from sgate.report.formatting import listed
from sgate.report.verdict import verdict_markdown
from sgate.store.home import Home
from sgate.tools.llm.material import Secrets
from sgate.triage.api import is_generic, load_catalogue, triage_stream, unreadable

_KEPT_S = 7 * 86400
_MOST_NAMES = 20
_MOST_GROUPS = 10


def judge_log(site: Site, home: Home, log: BuildLog) -> Verdict:
    """Fetch and triage one log, and mask the site's secrets in the verdict.

    Only the site's signatures count: the repository's would let a change choose its own verdict.
    """
    make_folder(home.cache)
    with tempfile.TemporaryFile(dir=home.cache) as file:
        if not log.save(file):
            # Its start may hold a harmless error, which would excuse the change.
            return unreadable("The log is too long, or too slow to fetch, for its end to be read.")
        if not file.tell():
            raise MissingError("the log is empty")
        file.seek(0)
        catalogue = load_catalogue([*map(Path, site.signatures)])
        verdict = triage_stream(log.key, file, catalogue, Facts(failed=True, step=log.step))
    hide = Secrets(site).cut_line
    return replace(
        verdict,
        summary=hide(verdict.summary),
        evidence=tuple(replace(line, text=hide(line.text)) for line in verdict.evidence),
        failed_tests=tuple(map(hide, verdict.failed_tests)),
        step=verdict.step and hide(verdict.step),
        file=verdict.file and hide(verdict.file),
        fix=verdict.fix and hide(verdict.fix),
        places=(),
    )


@dataclass(frozen=True)
class ExternalFailure:
    """One failed job of external CI, with its verdict."""

    key: str  # of its log
    name: str
    url: str
    verdict: Verdict
    issues: tuple[Issue, ...] = ()


@dataclass(frozen=True)
class ExternalReport:
    """All that was said about external CI on one commit of a pull request."""

    handled: tuple[str, ...] = field(default=(), metadata=stored_as("failures"))  # keys of jobs and builds
    failures: tuple[ExternalFailure, ...] = field(default=(), metadata=stored_as("findings"))


class ExternalReports:
    """The stored reports, in one file for each pull request and head."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, pull: Pull) -> ExternalReport:
        try:
            return codec.loads(ExternalReport, (self._folder / _name(pull)).read_bytes())
        except (FileNotFoundError, ValueError, TypeError):  # then the logs are read again
            return ExternalReport()

    def save(self, pull: Pull, report: ExternalReport) -> None:
        make_folder(self._folder)
        write_atomically(self._folder / _name(pull), codec.dumps(report))

    def prune(self, pulls: Collection[Pull]) -> None:
        """Remove the old reports of all but these pull requests' heads."""
        for name in set(list_folder(self._folder)) - set(map(_name, pulls)):
            with contextlib.suppress(FileNotFoundError):
                if (self._folder / name).stat().st_mtime < time.time() - _KEPT_S:
                    (self._folder / name).unlink()


def comment_text(commit: str, failures: Sequence[ExternalFailure]) -> str:
    """The comment on a commit's failures. Jobs that failed in the same way share a verdict."""
    groups: dict[str, list[ExternalFailure]] = {}
    for failure in failures:
        fingerprint = failure.verdict.fingerprint
        groups.setdefault(failure.key if is_generic(fingerprint) else fingerprint, []).append(failure)
    ordered = list(groups.values())
    left = [failure for group in ordered[_MOST_GROUPS:] for failure in group]
    return paragraphs(
        f"### Why CI failed on `{commit[:10]}`",
        *(_group_text(group) for group in ordered[:_MOST_GROUPS]),
        f"These failed in yet other ways: {_links(left)}." if left else None,
    )


def _group_text(group: Sequence[ExternalFailure]) -> str:
    whose = f" The lines are from the log of {code(group[0].name)}." if len(group) > 1 else ""
    return paragraphs(
        f"Failed: {_links(group)}.{whose}",
        verdict_markdown(group[0].verdict),
        issues_markdown(group[-1].issues),
    )


def _links(failures: Sequence[ExternalFailure]) -> str:
    return listed(failures, _MOST_NAMES, _link)


def _link(failure: ExternalFailure) -> str:
    if not failure.url.startswith(("https://", "http://")):
        return code(failure.name)
    return f"{code(failure.name)} ([log]({quote(failure.url, safe='%/:?&=#+,', errors='replace')}))"


def _name(pull: Pull) -> str:
    return f"{pull.number}-{pull.head}.json"
