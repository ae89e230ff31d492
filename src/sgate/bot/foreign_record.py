"""What was found in other CI's logs for one commit of a pull request, and the comment that says it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sgate.bot.foreign_issues import issues_markdown
from sgate.bot.text.pieces import code, paragraphs
from sgate.model.forge import Issue, Pull
from sgate.model.verdict import Verdict
from sgate.protocol import codec
from sgate.protocol.files import list_folder, write_atomically
from sgate.protocol.private import make_folder
from sgate.report.formatting import listed
from sgate.report.verdict import verdict_markdown
from sgate.triage.api import is_generic

_KEPT_S = 7 * 86400
_MOST_NAMES = 20
_MOST_GROUPS = 10


@dataclass(frozen=True)
class Finding:
    key: str  # of its log
    name: str
    url: str
    verdict: Verdict
    issues: tuple[Issue, ...] = ()


@dataclass(frozen=True)
class Record:
    failures: tuple[str, ...] = ()  # the keys of those that were dealt with
    findings: tuple[Finding, ...] = ()


class Records:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, pull: Pull) -> Record:
        try:
            return codec.loads(Record, (self._folder / _name(pull)).read_bytes())
        except (FileNotFoundError, ValueError, TypeError):  # then the logs are read again
            return Record()

    def save(self, pull: Pull, record: Record) -> None:
        make_folder(self._folder)
        write_atomically(self._folder / _name(pull), codec.dumps(record))

    def prune(self, pulls: Collection[Pull]) -> None:
        for name in set(list_folder(self._folder)) - set(map(_name, pulls)):
            with contextlib.suppress(FileNotFoundError):
                if (self._folder / name).stat().st_mtime < time.time() - _KEPT_S:
                    (self._folder / name).unlink()


def comment_text(commit: str, findings: Sequence[Finding]) -> str:
    """Jobs that failed in the same way share a verdict."""
    groups: dict[str, list[Finding]] = {}
    for each in findings:
        fingerprint = each.verdict.fingerprint
        groups.setdefault(each.key if is_generic(fingerprint) else fingerprint, []).append(each)
    ordered = list(groups.values())
    left = [each for group in ordered[_MOST_GROUPS:] for each in group]
    return paragraphs(
        f"### Why CI failed on `{commit[:10]}`",
        *(_group_text(group) for group in ordered[:_MOST_GROUPS]),
        f"These failed in yet other ways: {_links(left)}." if left else None,
    )


def _group_text(group: Sequence[Finding]) -> str:
    whose = f" The lines are from the log of {code(group[0].name)}." if len(group) > 1 else ""
    return paragraphs(
        f"Failed: {_links(group)}.{whose}",
        verdict_markdown(group[0].verdict),
        issues_markdown(group[-1].issues),
    )


def _links(findings: Sequence[Finding]) -> str:
    return listed(findings, _MOST_NAMES, _link)


def _link(finding: Finding) -> str:
    if not finding.url.startswith(("https://", "http://")):
        return code(finding.name)
    return f"{code(finding.name)} ([log]({quote(finding.url, safe='%/:?&=#+,', errors='replace')}))"


def _name(pull: Pull) -> str:
    return f"{pull.number}-{pull.head}.json"
