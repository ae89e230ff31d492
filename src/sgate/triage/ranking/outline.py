"""Outlines a whole log cheaply: which lines are routine, which are alarming, and where reports start."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.diagnose.case import Case
from sgate.triage.parse.steps import LogRegion
from sgate.triage.ranking.colours import red_lines

_COMPARED_CHARACTERS = 80
_SEARCHED_CHARACTERS = 200
_START_CHARACTERS = 8
_ROUTINE = 15
_READ_AT_EACH_END = 150
_STEMS = ("error", "fail", "fatal", "exception", "panic", "assert", "expected", "not found", "cannot")
_SHOUTS = (
    *("FAIL", "Failure", "ERROR", "rror:", "not ok", "✗", "✖", "✘", "❌", "[E]", "[-]"),
    *(" 1) ", "\n1) ", "\n! ", "__ "),
)
_HEADING = any_of(
    r"(?i:\W*(?:failures|errors|fail(?:ed|ing) (?:tests|specs|examples)|what went wrong)\W*$)",
    r"\W*\d+ (?:failing|tests? failed)$|There (?:was|were) \d+ (?:failure|error)",
)
_REPORT = any_of(
    r"\W{0,8}(?:\d{1,3}\)(?: |$)|not ok\b|(?:Error|Failure):$|FAIL(?:ED)?\b\W+\w|Failed test )",
    r"\W{0,8}(?:\d+\. (?:Failure|Error):|Failure [^\w:]|FAIL in )",
    r"(?:\[\w+\])? *(?:[✗✖✘❌]|\[-\]) +[^\d ]|_{3,} \S+ _{3,}$|\[ +ERROR +\] ",
    r".*\w\W+(?:FAIL(?:ED)?|\[E\])\W*$|.*\w:? (?:[Tt]est )?[Ff]ailed (?:at|on line) ",
)
_PLACE = compiled(r" *[\w./-]{1,200}:(?<=[A-Za-z]:)\d+[: ]")


class Outline:
    """What is known of a log before its lines are read one by one. The lists hold lines of failed steps."""

    def __init__(self, case: Case) -> None:
        self._case, texts = case, case.log.texts
        cut = "\n".join([text[:_COMPARED_CHARACTERS] for text in texts])
        self.forms = cut.encode(errors="replace").translate(None, b"0123456789 \t").split(b"\n")
        self._same = Counter(self.forms)
        self._alike = Counter([form[:_START_CHARACTERS] for form in self.forms])
        numbers = red_lines(case.log.excerpt)
        lines = enumerate(case.log.lines) if numbers else ()
        self.red = {index for index, line in lines if line.number in numbers}
        failed = self.in_failed_steps(range(len(texts)))
        joined = "\n".join([texts[index][:_SEARCHED_CHARACTERS] for index in failed]) + "\n"
        self.alarms = [failed[position] for position in _holding(joined.lower(), _STEMS)]
        self.shouts = [failed[position] for position in _holding(joined, _SHOUTS)]
        self.places = [index for index in failed if ":" in texts[index] and _PLACE.match(texts[index])]
        loud = sorted({*ends(self.alarms, _READ_AT_EACH_END), *ends(self.shouts, _READ_AT_EACH_END)})
        self.headings = [index for index in loud if _HEADING.match(texts[index][:_SEARCHED_CHARACTERS])]
        self.reports = [index for index in loud if self.opens_a_report(index) and index not in self.headings]

    def in_failed_steps(self, indexes: Iterable[int]) -> list[int]:
        """Those of the lines that a failed step printed, and that are not ignored."""
        regions, ignored, least = self._case.steps.regions, self._case.ignored, LogRegion.OTHER_FAILED_STEP
        return sorted([index for index in indexes if regions[index] >= least and index not in ignored])

    def opens_a_report(self, index: int) -> bool:
        """Whether the line has a form in which test frameworks name a failure."""
        return bool(_REPORT.match(self._case.log.texts[index][:_SEARCHED_CHARACTERS]))

    def same(self, index: int) -> int:
        """How many lines differ from this one only in numbers and spaces."""
        return self._same[self.forms[index]]

    def alike(self, index: int) -> int:
        """How many lines start as this one does."""
        return self._alike[self.forms[index][:_START_CHARACTERS]]

    def is_routine(self, index: int) -> bool:
        return self.alike(index) > _ROUTINE


def ends(indexes: list[int], count: int) -> list[int]:
    """The first and the last few."""
    return indexes[:count] + indexes[-count:]


def _holding(joined: str, pieces: Iterable[str]) -> Iterable[int]:
    """The positions of the lines that hold any of the pieces. A piece may start with the end of a line."""
    stops = set()
    for piece in pieces:
        position = joined.find(piece)
        while position >= 0:
            stops.add(stop := joined.index("\n", position + len(piece)))
            position = joined.find(piece, stop)
    spans = itertools.pairwise([0, *sorted(stops)])
    return itertools.accumulate(joined.count("\n", start, stop) for start, stop in spans)
