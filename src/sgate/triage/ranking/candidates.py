"""Chooses the lines that are worth ranking, which bounds the time that a large log takes."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.steps import LogRegion
from sgate.triage.ranking.traits import has_words

_LAST_LINES = 120
_MATCHES = 12
_ALARMS_AT_EACH_END = 25
_BEFORE_AN_EXIT = 15
_STEMS = (
    "error",
    "fail",
    "fatal",
    "exception",
    "panic",
    "assert",
    "expected",
    "not found",
    "cannot",
    "✗",
    "✖",
)


def candidate_lines(case: Case, ranked: Sequence[Match], red: set[int]) -> list[int]:
    """The indexes of the failed step's last lines, and of those around matches, exits and words of alarm."""
    texts, regions = case.log.texts, case.steps.regions

    def usable(indexes: Iterable[int]) -> Iterable[int]:
        return (index for index in indexes if index not in case.ignored and has_words(texts[index]))

    def ends(indexes: Iterable[int], count: int) -> list[int]:
        failed = [index for index in indexes if regions[index] >= LogRegion.OTHER_FAILED_STEP]
        failed = [index for index in failed if index not in case.ignored]
        return failed[:count] + failed[-count:]

    by_region = sorted(range(len(texts)), key=regions.__getitem__)
    chosen = set(itertools.islice(usable(reversed(by_region)), _LAST_LINES))
    for found in ranked[:_MATCHES]:
        chosen.update(range(found.index - 2, found.index + 5))
    for index in ends(case.exits, 2):
        chosen.update(range(index - _BEFORE_AN_EXIT, index + 1))
    coloured = [index for index, line in enumerate(case.log.lines) if line.number in red] if red else []
    matched = (found.index for found in case.matches)
    for index in (*ends(_holding_stems(texts), _ALARMS_AT_EACH_END), *ends(coloured, 8), *ends(matched, 8)):
        chosen.update((index, index + 1))
    return sorted(usable(index for index in chosen if 0 <= index < len(texts)))


def _holding_stems(texts: list[str]) -> list[int]:
    folded = "\n".join(texts).lower()
    ends = list(itertools.accumulate(len(line) + 1 for line in folded.split("\n")))
    indexes = set()
    for stem in _STEMS:
        position = folded.find(stem)
        while position >= 0:
            indexes.add(index := bisect_right(ends, position))
            position = folded.find(stem, ends[index])
    return sorted(indexes)
