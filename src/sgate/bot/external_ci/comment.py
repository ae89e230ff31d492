"""The verdicts on external CI's logs for one commit of a pull request, and the comment that shows them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from sgate.bot.followups.issues import issues_markdown
from sgate.bot.text.markdown import code, paragraphs
from sgate.model.forge import Issue, Pull
from sgate.model.verdict import Verdict
from sgate.protocol import codec
from sgate.protocol.codec import stored_as
from sgate.protocol.files import list_folder, write_atomically
from sgate.protocol.private import make_folder
from sgate.report.formatting import listed
from sgate.report.verdict import verdict_markdown
from sgate.triage.api import is_generic

_KEPT_S = 7 * 86400
_MOST_NAMES = 20
_MOST_GROUPS = 10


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
        except (FileNotFoundError, *codec.DAMAGED):  # then the logs are read again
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
    verdict, issues = verdict_markdown(group[0].verdict), issues_markdown(group[-1].issues)
    return paragraphs(f"Failed: {_links(group)}.{whose}", verdict, issues)


def _links(failures: Sequence[ExternalFailure]) -> str:
    return listed(failures, _MOST_NAMES, _link)


def _link(failure: ExternalFailure) -> str:
    if not failure.url.startswith(("https://", "http://")):
        return code(failure.name)
    return f"{code(failure.name)} ([log]({quote(failure.url, safe='%/:?&=#+,', errors='replace')}))"


def _name(pull: Pull) -> str:
    return f"{pull.number}-{pull.head}.json"
