"""Parses and applies `tests.list`: one name a line, perhaps with `TIMEOUT (MINUTES)` and `ISOLATION`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sgate.protocol.colours import without_colours
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.sizes import TooLarge
from sgate.runner.failure import config_error
from sgate.runner.testing.suite import Matches, NameIndex

_OPTION = re.compile(r"(?<![\s,])[\s,]+(?:TIMEOUT\s*\(\s*(?P<minutes>\d{1,7}(?:\.\d+)?)\s*\)|ISOLATION)$")
_MOST_OPTIONS = 10
_BRACKET_OR_COMMENT = re.compile(r"[][()]|(?<!\s)\s+#")
_NOISE = re.compile(r"[\ufeff\0]")  # byte order marks of files that were joined, and zero bytes


class _Line(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def where(self) -> str: ...


@dataclass(frozen=True)
class ListEntry:
    """One line of a list. Its name may stand for many tests."""

    name: str
    where: str  # "path:line"
    timeout_s: float | None = None
    isolated: bool = False


@dataclass
class ListedTests:
    """The collected tests that a list selects, with their options, and a sentence for each bad entry."""

    tests: set[str] = field(default_factory=set)
    timeouts_s: dict[str, float] = field(default_factory=dict)
    isolated: set[str] = field(default_factory=set)
    unmatched: list[str] = field(default_factory=list)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without their comments."""
    for number, line in enumerate(re.split(r"\r\n?|\n", without_colours(_NOISE.sub("", text))), 1):
        line = line.strip()
        if line and not line.startswith("#"):
            yield number, _without_comment(line)


def _without_comment(line: str) -> str:
    """The line up to its comment. A "#" inside parameters or a reason starts none."""
    if "#" not in line:
        return line
    depth = 0
    for match in _BRACKET_OR_COMMENT.finditer(line):
        if match[0] in "[(":
            depth += 1
        elif match[0] in "])":
            depth -= 1
        elif depth <= 0:
            return line[: match.start()]
    return line


def parse_list(text: str, source: str) -> list[ListEntry]:
    """The entries in a list's text. `source` names the list in messages."""
    entries = []
    for number, name in numbered_lines(text):
        timeout_s, isolated = None, False
        for _ in range(_MOST_OPTIONS):
            if not (name.endswith((")", "ISOLATION")) and (option := _OPTION.search(name))):
                break
            name = name[: option.start()]
            if option["minutes"]:
                timeout_s = float(option["minutes"]) * 60
            else:
                isolated = True
        entries.append(ListEntry(name, f"{source}:{number}", timeout_s, isolated))
    return entries


def apply_list(entries: Sequence[ListEntry], names: NameIndex) -> ListedTests:
    """Match a list's entries against the collected tests."""
    last, unmatched = match_entries(names, entries, or_unopened=True)
    timed, isolated = (
        [each for each in entries if each.timeout_s],
        [each for each in entries if each.isolated],
    )
    timeouts = match_entries(names, timed, or_unopened=True).last
    unused = (entry for entry in entries if entry.name in unmatched)
    return ListedTests(
        set(last),
        {test: timed[at].timeout_s or 0 for test, at in timeouts.items()},
        set(match_entries(names, isolated, or_unopened=True).last),
        [f"{entry.where}: the list entry {entry.name} matches no test." for entry in unused],
    )


def match_entries(names: NameIndex, entries: Sequence[_Line], or_unopened: bool = False) -> Matches:
    """Match the lines of a list or of waives. Raises `Failed` if their wildcards cost too much."""
    try:
        return names.match([entry.name for entry in entries], or_unopened)
    except TooLarge as error:
        raise config_error(TESTS_TAG, f"{entries[0].where.rpartition(':')[0]} {error}.", error.fix) from None
