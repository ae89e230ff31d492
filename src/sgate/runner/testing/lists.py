"""Parses and applies `tests.list`: one name a line, perhaps with `TIMEOUT (MINUTES)` and `ISOLATION`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sgate.runner.testing.suite import NameIndex

_OPTION = re.compile(r"[\s,]+(?:TIMEOUT\s*\(\s*(?P<minutes>\d{1,7}(?:\.\d+)?)\s*\)|ISOLATION)$")
_BRACKET_OR_COMMENT = re.compile(r"[][()]|\s+#")
# Byte order marks of files that were joined, zero bytes, and colours from a terminal.
_NOISE = re.compile(r"[\ufeff\0]|\x1b\[[\d;]*m")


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
    for number, line in enumerate(re.split(r"\r\n?|\n", _NOISE.sub("", text)), 1):
        line = line.strip()
        if line and not line.startswith("#"):
            yield number, _without_comment(line)


def _without_comment(line: str) -> str:
    """The line up to its comment. A "#" inside parameters or a reason starts none."""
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
        while option := _OPTION.search(name):
            name = name[: option.start()]
            if option["minutes"]:
                timeout_s = float(option["minutes"]) * 60
            else:
                isolated = True
        entries.append(ListEntry(name, f"{source}:{number}", timeout_s, isolated))
    return entries


def apply_list(entries: Sequence[ListEntry], names: NameIndex) -> ListedTests:
    """Match a list's entries against the collected tests."""
    listed = ListedTests()
    for entry in entries:
        tests = names.find(entry.name) or names.unopened_above(entry.name)
        listed.tests.update(tests)
        if entry.timeout_s:
            listed.timeouts_s.update(dict.fromkeys(tests, entry.timeout_s))
        if entry.isolated:
            listed.isolated.update(tests)
        if not tests:
            listed.unmatched.append(f"{entry.where}: the list entry {entry.name} matches no test.")
    return listed
