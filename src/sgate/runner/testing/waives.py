"""Parses and applies `tests.waives`, the tests to leave out: `[full:GPU/]NAME SKIP (REASON)`, one a line."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sgate.runner.testing.lists import match_entries, numbered_lines
from sgate.runner.testing.suite import NameIndex

REASON_CHARS = 500  # it is stored with each test that it waives
_BLANKS = re.compile(r"\s*")
_GPU = re.compile(r"full:([^/\s]+)/(.+)")
_BRACKET_OR_SKIP = re.compile(r"[][]|(?<=\s)SKIP\b:?", re.IGNORECASE)


@dataclass(frozen=True)
class Waive:
    """One line of a waives file. Two waives of the same tests are equal, whatever their reasons."""

    name: str
    gpu_type: str | None = None  # in lower case
    reason: str = field(default="", compare=False)
    where: str = field(default="", compare=False)


def parse_waives(text: str, source: str) -> list[Waive]:
    """The waives in a file's text. `source` names the file in messages."""
    waives = []
    for number, line in numbered_lines(text):
        name, reason = _split_at_skip(line)
        gpu_type, name = (match[1].lower(), match[2]) if (match := _GPU.fullmatch(name)) else (None, name)
        waives.append(Waive(name, gpu_type, reason, f"{source}:{number}"))
    return waives


def _split_at_skip(line: str) -> tuple[str, str]:
    """Split a line into the name and the reason, which follows `SKIP`. A parameter may hold the word too."""
    depth, skips = 0, []
    for match in _BRACKET_OR_SKIP.finditer(line):
        depth += (match[0] == "[") - (match[0] == "]")
        if match[0] not in "[]":
            skips.append((depth > 0, match))
    for is_inside, match in sorted(skips, key=lambda skip: skip[0]):
        start = (_BLANKS.match(line, match.end()) or match).end()
        # A name may hold the word in lower case, or a bracket that it never closes.
        is_plain = start == len(line) or (line[start] == "(" and line.endswith(")"))
        if is_plain or (not is_inside and match[0].isupper()):
            return line[: match.start()].rstrip(), line[start + 1 : -1] if is_plain else line[start:]
    return line, ""


def with_base(own: list[Waive], at_tip: list[Waive], at_merge_base: list[Waive]) -> list[Waive]:
    """The base branch's newest waives, plus those that the change adds, less those that it removes."""
    before, now = set(at_merge_base), set(at_tip)
    kept = [waive for waive in own if waive in now or waive not in before]
    known = before.union(own)
    return kept + [waive for waive in at_tip if waive not in known]


def apply_waives(
    waives: Iterable[Waive], names: NameIndex, gpu_types: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """The reason for each waived test, and a sentence for each waive that matches none."""
    own = [waive for waive in waives if waive.gpu_type is None or waive.gpu_type in gpu_types]
    last, unmatched = match_entries(names, own)
    reasons = [waive.reason[:REASON_CHARS] or f"Waived by {waive.where}." for waive in own]
    unused = (waive for waive in own if waive.name in unmatched)
    sentences = [f"{waive.where}: the waive of {waive.name} matches no test." for waive in unused]
    return {test: reasons[at] for test, at in last.items()}, sentences
