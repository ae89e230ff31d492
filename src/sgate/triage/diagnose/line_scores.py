"""Scores how likely each line is to explain the failure, by its wording and position, without signatures."""

from __future__ import annotations

import math
import re
from collections import Counter

from sgate.host.scan.patterns import any_of
from sgate.triage.diagnose.case import Case
from sgate.triage.fingerprints import shape
from sgate.triage.parse.steps import LogRegion

CLEAR_ERROR = 4.0
SUSPICIOUS = 2.0

_WORD_STARTS, _WORD_ENDS = r"(?<![\w/.=-])", r"(?![\w/=-]|\.\w)"  # so not in a path, a flag or a name
_ERROR_LABEL = any_of(
    rf"{_WORD_STARTS}(?:ERROR|FATAL|FAIL(?:ED|URE)?|PANIC|CRITICAL){_WORD_ENDS}",
    rf"{_WORD_STARTS}(?:[Ee]rror|[Ff]atal|[Ff]ail(?:ed|ure)?|[Pp]anic)(?:\[\w+\])? ?[:!]",
    r"\w(?:Error|Exception)(?::|$)|^E\d*: |[✗✖✘❌]|^ *not ok\b",
)
_NAMES_A_FAILURE = re.compile(
    rf"(?i){_WORD_STARTS}(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|abort(?:ed|ing)?|crash(?:ed)?"
    rf"|panic(?:ked)?|killed|died|timed out|timeout(?=[ .!]|$)|violations?|offenses?){_WORD_ENDS}"
)
_NAMES_A_PROBLEM = re.compile(
    r"(?i)\b(?:cannot|can't|could ?n[o']t|unable to|no such|not (?:found|defined|exist|match|allowed|support)"
    r"|un(?:defined|known|recognized|expected|resolved|used)|invalid|illegal|missing|denied|refused|mismatch"
    r"|expected|exceed|duplicate|conflict|broken|incorrect|wrong|must\b|should\b|issues?\b|not be"
    r"|unsuccessful)"
)
_NAMES_A_SOURCE_LINE = re.compile(r"^\s*(?:[\w./-]+\.\w{1,5}(?::\d+|\(\d+)|\d+:\d+ |\d+\) )|\bline \d+")
_PLAYS_DOWN = re.compile(
    r"(?i)(?<![\w$-])warn(?:ing)?s?\b(?!.*\berror)|deprecat|\b(?:note:|hint:|debug\b|skip|retry|ignoring$)"
)
_COUNTS_NONE = any_of(
    r"(?i:(?<![\w.])(?:0|no) (?:errors?|fail|offenses|issues|violations))",
    r"\berror[ =:]+\d*\.\d|\berror[ =:]+\d+e-",  # a measurement
    r"\berror (?:rate|norm|less than|= 0$)|(?<![\w.])0 tests? [a-z ]{0,20}failed",
    r"(?i:(?:errors?|fail(?:ed|ures?))[:=] ?0\b(?!.*(?:error|fail)\w*[:=] ?[1-9]))",
)
_BANNER = re.compile(
    r"(?i:^\W*(?:(?:tests?|build|checks?|result|\d+)\W+)*(?:fail(?:ed|ures?)?|errors?|issues)"
    r"(?:\W*$|\W+\d+[/ ]))"
)
_HEADING = re.compile(r"\w ?:\W{0,2}$")
_SUMS_UP = any_of(
    r"(?i:(?<![\w.:])[1-9]\d* (?:errors?|fail(?:ing|ures?)|problems?|offenses?|issues?)\b)",
    r"(?i:\bexit(?:ed)? (?:with|code|status)|\bnon-?zero\b|\b(?:build|job|command|task|step) failed)",
    _BANNER.pattern,
    r"aborted!$",
)
_IS_DETAIL = any_of(
    r"^\s+(?:at |from |File \"|#\d+ )",  # a stack frame
    r"^\s*(?:[Cc]hecking |-- (?:Looking|Performing|Check))",  # a probe of a configure script
    r" -[DWIfl]\w+.* -\w",  # a compiler's command line
)
# A line scores the sum of what it matches.
_FORMS = {
    _ERROR_LABEL: 4.0,
    _NAMES_A_FAILURE: 2.5,
    _NAMES_A_PROBLEM: 2.0,
    _NAMES_A_SOURCE_LINE: 1.5,
    _PLAYS_DOWN: -4.0,
    _COUNTS_NONE: -5.0,
    _IS_DETAIL: -3.0,
}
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


def error_score(text: str) -> float:
    """How much a line's wording suggests an error. Compare it with SUSPICIOUS and CLEAR_ERROR."""
    text = text[:_SCORED_CHARACTERS]
    return sum(weight for form, weight in _FORMS.items() if form.search(text))


def is_labelled_error(text: str) -> bool:
    """Whether the line is labelled as an error, and does not just speak of one."""
    return bool(_ERROR_LABEL.search(text[:_SCORED_CHARACTERS])) and error_score(text) >= CLEAR_ERROR


def only_sums_up(text: str) -> bool:
    """Whether the line counts failures or reports an exit, and so cannot say what went wrong."""
    return bool(_SUMS_UP.search(text[:_SCORED_CHARACTERS]))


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
