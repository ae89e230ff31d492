"""Chooses the lines that are worth ranking, which bounds the time that a large log takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.wording import has_words
from sgate.triage.ranking.outline import Outline, ends

_LAST_LINES = 120
_MATCHES = 12
_AT_EACH_END = 8
_UNUSUAL_AT_EACH_END = 18
_BEFORE_AN_EXIT = 15
_REPORT_LINES = 8


def candidate_lines(case: Case, ranked: Sequence[Match], outline: Outline) -> list[int]:
    """The indexes of the failed step's last lines, and of those around matches, exits, reports and alarms."""
    texts, regions = case.log.texts, case.steps.regions

    def usable(indexes: Iterable[int]) -> Iterable[int]:
        return (index for index in indexes if index not in case.ignored and has_words(texts[index]))

    by_region = sorted(range(len(texts)), key=regions.__getitem__)
    chosen = set(itertools.islice(usable(reversed(by_region)), _LAST_LINES))
    for found in ranked[:_MATCHES]:
        chosen.update(range(found.index - 2, found.index + 5))
    for index in ends(outline.in_failed_steps(case.exits), 2):
        chosen.update(range(index - _BEFORE_AN_EXIT, index + 1))
    for index in (*ends(outline.headings, 2), *ends(outline.reports, 3)):
        chosen.update(range(index, index + _REPORT_LINES))
    matched = outline.in_failed_steps(found.index for found in case.matches)
    red = outline.in_failed_steps(outline.red)
    marked = ends([index for index in outline.alarms if not outline.is_routine(index)], _UNUSUAL_AT_EACH_END)
    for kind in (outline.alarms, outline.shouts, outline.reports, outline.places, red, matched):
        marked += ends(kind, _AT_EACH_END)
    chosen.update(marked, (index + 1 for index in marked), (index - 1 for index in ends(outline.reports, 3)))
    return sorted(usable(index for index in chosen if 0 <= index < len(texts)))
