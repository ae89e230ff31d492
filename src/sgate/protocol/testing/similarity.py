"""Compares the texts of failures, to tell whether two are the same failure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

FAILURE_WORDS = re.compile(
    r"\b(?:fail(?:ed|ure)?|\w*error|assert\w*|expected|actual|which is"
    r"|fatal|panic\w*|abort\w*|segmentation|\w*exception|timed out)\b",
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
    numbers: dict[str, list[list[str]]] = {}
    for line in _lines(outside):
        numbers.setdefault(_shape(line), []).append(_NUMBER.findall(line))

    def is_known(line: str) -> bool:
        seen = numbers.get(_shape(line))
        return seen is not None and all(
            len(set(theirs)) > 1 or theirs[0] == ours
            for ours, theirs in zip(_NUMBER.findall(line), zip(*seen))
        )

    return all(map(is_known, _lines(own)))


def _lines(texts: Iterable[str]) -> set[str]:
    return {line for text in texts for line in text.split("\n")}


def _shape(line: str) -> str:
    return _NUMBER.sub("0", line)
