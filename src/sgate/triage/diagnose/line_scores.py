"""Scores how likely each line is to explain the failure, by its wording and position, without signatures."""

from __future__ import annotations

import math
import re
from collections import Counter

from sgate.triage.diagnose.case import Case
from sgate.triage.fingerprints import shape
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.wording import SUSPICIOUS, error_score, only_sums_up

_HEADING = re.compile(r"\w ?:\W{0,2}$")
_SUMMARY_SCORE = -4.5
_WORDS = re.compile(r"[A-Za-z]{2}.*[A-Za-z]")
_SCORED_CHARACTERS = 300
_SCORED_LINES = 1200
_REGION_SCORES = {
    LogRegion.FAILED_STEP: 0.0,
    LogRegion.OTHER_FAILED_STEP: -2.5,
    LogRegion.EARLIER_COMMAND: -5.0,
    LogRegion.CLEAN_UP: -7.0,
    LogRegion.PASSED_STEP: -8.0,
}
_NEAR_END_SCORE = 3.0
_EXIT_SCORE = -1.0
_HEADED_SCORE = 2.5
_HEADED_LINES = 3


def best_lines(scores: dict[int, float]) -> list[int]:
    """The indexes of the scored lines, the highest score first."""
    return sorted(scores, key=lambda index: (-scores[index], index))


def score_lines(case: Case) -> dict[int, float]:
    """Score each line, by index, for its wording, its region, its nearness to an exit and its rarity.

    Lines that could not be evidence are left out.
    """
    texts, regions = case.log.texts, case.steps.regions
    usable = [index for index, text in enumerate(texts) if index not in case.ignored and _WORDS.search(text)]
    usable = sorted(sorted(usable, key=regions.__getitem__)[-_SCORED_LINES:])
    exits = set(case.exits)
    shapes = {index: shape(texts[index][:_SCORED_CHARACTERS]) for index in usable}
    repeats = Counter(shapes.values())
    scores = {}
    before_exit = 0
    for index in reversed(usable):
        if index in exits:
            scores[index] = _EXIT_SCORE + _REGION_SCORES[regions[index]]
            before_exit = 0
            continue
        if index + 1 < len(regions) and regions[index + 1] != regions[index]:
            before_exit = 0
        nearness = _NEAR_END_SCORE / (1 + before_exit / 8)
        monotony = min(2.0, 0.5 * math.log2(repeats[shapes[index]]))
        scores[index] = error_score(texts[index]) + nearness - monotony + _REGION_SCORES[regions[index]]
        scores[index] += _SUMMARY_SCORE * only_sums_up(texts[index])
        before_exit += 1
    for index in _under_headings(texts, usable):
        scores[index] += _HEADED_SCORE
    return scores


def _under_headings(texts: list[str], usable: list[int]) -> set[int]:
    """The lines just below a heading such as "Failures:". They are the failure, whatever their words."""
    return {
        below
        for position, index in enumerate(usable)
        if _HEADING.search(texts[index][-20:]) and error_score(texts[index]) >= SUSPICIOUS
        for below in usable[position + 1 : position + 1 + _HEADED_LINES]
        if below - index <= 2 * _HEADED_LINES
    }
