"""Compares the texts of failures, to tell whether two are the same failure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from sgate.protocol.testing.tally import has_more, without_tally

FAILURE_WORDS = re.compile(
    r"\b(?:fail(?:ed|ure)?|\w*error|assert\w*|expected|actual|which is"
    r"|fatal|panic\w*|abort\w*|segmentation|\w*exception|timed out|not ok)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\b\d+(?:\.\d+)?(?:e-?\d+)?")


def resembles(one: str, other: str) -> bool:
    """Whether two failures' texts share a line, apart from its numbers."""
    return not set(map(_shape, _lines([one]))).isdisjoint(map(_shape, _lines([other])))


def accounted_for(own: Collection[str], outside: Collection[str]) -> bool:
    """Whether each of a change's failures has also happened outside it.

    A number counts, unless it varies from one outside failure to the next. That it varies with the change
    proves nothing: the change may have added a way to fail.
    """
    seen = _by_shape(outside)
    return all(shape in seen and _are_known(lines, seen[shape]) for shape, lines in _by_shape(own).items())


def _by_shape(texts: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in _lines(texts):
        found.setdefault(_shape(line), []).append(line)
    return found


def _are_known(lines: list[str], seen: list[str]) -> bool:
    """Whether the numbers and tallies of lines are those that were `seen` in others of their shape."""
    columns = [set(column) for column in zip(*map(_numbers, seen))]
    pairs = (pair for line in lines for pair in zip(_numbers(line), columns))
    return all(len(theirs) > 1 or ours in theirs for ours, theirs in pairs) and not has_more(lines, seen)


def _lines(texts: Iterable[str]) -> set[str]:
    return {line for text in texts for line in text.split("\n")}


def _shape(line: str) -> str:
    return _NUMBER.sub("0", without_tally(line))


def _numbers(line: str) -> list[str]:
    return _NUMBER.findall(without_tally(line))
