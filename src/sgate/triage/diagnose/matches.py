"""Matches the catalogue against a log."""

from __future__ import annotations

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from sgate.host.scan.patterns import compiled
from sgate.model.verdict import Category
from sgate.triage.catalogue.load import Catalogue
from sgate.triage.catalogue.signature import PLACEHOLDER, Scope, Signature, SignatureRole
from sgate.triage.fast_finder import occurrences
from sgate.triage.parse.log import Log
from sgate.triage.parse.tracebacks import exception_lines

_EXCEPTION_ID = "exception"  # the signature that also stands for exceptions with other names


@dataclass(frozen=True, eq=False)
class Match:
    """A signature that was found on a line of the log."""

    index: int  # of its line
    signature: Signature
    regex_match: re.Match[str]

    @property
    def text(self) -> str:
        """The whole line."""
        return self.regex_match.string

    @property
    def role(self) -> SignatureRole:
        return self.signature.role

    @property
    def category(self) -> Category:
        return self.signature.category

    @property
    def kind(self) -> str:
        return self.signature.kind

    @property
    def precedence(self) -> int:
        return self.signature.precedence

    @property
    def blames_environment(self) -> bool:
        """Whether the category is anything but the code: the cluster, or a limit or the configuration."""
        return self.category not in (Category.CODE, Category.UNKNOWN)

    @property
    def from_tooling(self) -> bool:
        """Whether it counts only as a tool's message, such as Slurm's or curl's, and never as a test's."""
        return self.signature.scope is not Scope.ANYWHERE

    def group(self, name: str) -> str | None:
        return self.regex_match.groupdict().get(name)

    def fill(self, template: str) -> str:
        """A summary or a fix, with each `{name}` replaced by that group of the pattern."""
        return PLACEHOLDER.sub(lambda name: self.group(name[1]) or "?", template)


def match_catalogue(log: Log, catalogue: Catalogue) -> list[Match]:
    """Find every signature on every line, in the log's order; on one line, the highest precedence first."""
    matches: dict[tuple[int, str], Match] = {}
    for keyword, indexes in _lines_by_keyword(log, list(catalogue.by_keyword)):
        texts = [log.texts[index] for index in indexes]
        for signature, pattern in catalogue.by_keyword[keyword]:
            for index in itertools.compress(indexes, map(compiled(pattern).search, texts)):
                if found := signature.match(log.texts, index, [pattern]):
                    matches.setdefault((index, signature.id), Match(index, signature, found))
    if exception := catalogue.by_id.get(_EXCEPTION_ID):
        matched = {index for index, _ in matches}
        for index, found in exception_lines(log):
            if index not in matched:
                matches[index, exception.id] = Match(index, exception, found)
    return sorted(matches.values(), key=lambda found: (found.index, -found.precedence, found.signature.id))


def _lines_by_keyword(log: Log, keywords: list[bytes]) -> Iterator[tuple[bytes, list[int]]]:
    text = "\n".join(log.texts).encode(errors="replace")
    ends = list(itertools.accumulate(len(line) + 1 for line in text.split(b"\n")))
    for which, offsets in sorted(occurrences(keywords, text).items()):
        yield keywords[which], list(dict.fromkeys(bisect_right(ends, offset) for offset in offsets))
