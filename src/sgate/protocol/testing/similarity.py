"""Compares the texts of failures, to tell whether two are the same failure."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Iterable

FAILURE_WORDS = re.compile(
    r"\b(?:fail(?:ed|ure)?|\w*error|assert\w*|expected|actual|which is"
    r"|fatal|panic\w*|abort\w*|segmentation|\w*exception|timed out)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\b\d+(?:\.\d+)?(?:e-?\d+)?")
_CHECKSUMS = re.compile(r" \[#(\d+) #(\d+) #(\d+)\]")


def with_checksums(shown: str, whole: str) -> str:
    """The part of a failure's text that is kept, with the whole's count of words and two checksums.

    They are compared like any number in the text. Words and numbers have one each, so that a time which
    varies hides no new word. Order does not count, since ranks and compilers print side by side.
    """
    words, numbers = _NUMBER.sub("0", whole).split(), _NUMBER.findall(whole)
    sums = (zlib.crc32(" ".join(sorted(each)).encode(errors="replace")) for each in (set(words), numbers))
    return "{} [#{} #{} #{}]".format(shown, len(words), *sums)


def without_checksums(text: str) -> str:
    return _CHECKSUMS.sub("", text)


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
        numbers.setdefault(_shape(line), []).append(_numbers(line))

    def is_known(line: str) -> bool:
        seen = numbers.get(_shape(line))
        return seen is not None and all(
            len(set(theirs)) > 1 or theirs[0] == ours for ours, theirs in zip(_numbers(line), zip(*seen))
        )

    return all(map(is_known, _lines(own)))


def _lines(texts: Iterable[str]) -> set[str]:
    return {line for text in texts for line in text.split("\n")}


def _shape(line: str) -> str:
    return _NUMBER.sub("0", without_checksums(line))


def _numbers(line: str) -> list[str]:
    sums = _CHECKSUMS.search(line)
    return [*(sums.groups() if sums else ("", "", "")), *_NUMBER.findall(without_checksums(line))]
