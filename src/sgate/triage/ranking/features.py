"""Describes each candidate line by named features: its traits, its neighbours, its place and its matches."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache

from sgate.triage.catalogue.signature import ENVIRONMENT, JOB_LIMIT, SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.notices import is_in_notice
from sgate.triage.parse.steps import LogRegion
from sgate.triage.ranking.candidates import candidate_lines
from sgate.triage.ranking.outline import Outline
from sgate.triage.ranking.traits import traits_of, without_alarm

_SEEN_BY_NEIGHBOURS = frozenset(
    (
        *("blank", "ruler", "pointer", "ignored", "exit line", "red", "frame", "place", "numbered item"),
        *("ends in a colon", "alarming", "clear error", "sums up", "comparison", "warning", "success"),
        *("progress", "advice", "cause", "diff", "framed", "announces a stack", "routine", "opens a report"),
    )
)
_SEEN_IN_A_BLOCK = frozenset(
    (
        "red",
        "frame",
        "place",
        "clear error",
        "comparison",
        "warning",
        "cause",
        "exit line",
        "pointer",
        "sums up",
    )
)
_SEEN_NEARBY = frozenset(("alarming", "cause", "red", "warning", "success", "comparison", "numbered item"))
_CLOSING = frozenset(("sums up", "exit line"))
_NEARBY = 4
_LONGEST_BLOCK = 40
_REPORT_LINES = 12
_EMPHATIC = frozenset(("clear error", "shouts", "cross", "red", "place", "cause", "opens a report"))


def line_features(case: Case, ranked: Sequence[Match]) -> dict[int, list[str]]:
    """The features of each line that could be evidence, by index. `ranked` are the matches that count."""
    outline = Outline(case)
    indexes = candidate_lines(case, ranked, outline)
    lines = _Lines(case, outline)
    features = {index: list(lines[index]) for index in indexes}
    for source in (
        _neighbours(lines, indexes),
        _blocks(lines, indexes),
        _positions(lines, indexes),
        _order(lines, indexes),
        _repeats(outline, indexes),
        _reports(lines, indexes),
        _headings(lines, indexes),
        _matches(case, ranked, indexes),
    ):
        for index, names in source:
            features[index] += names
    return features


_Found = Iterator[tuple[int, Sequence[str]]]


class _Lines(dict[int, set[str]]):
    """The traits of lines by index, with what the diagnosis knows of each. A line is read on first use."""

    def __init__(self, case: Case, outline: Outline) -> None:
        self.case, self.outline, self._exits = case, outline, set(case.exits)
        self._causes = {found.index for found in case.matches if found.role is SignatureRole.CAUSE}

    def __missing__(self, index: int) -> set[str]:
        log = self.case.log
        if not 0 <= index < len(log):
            traits = {"ignored"}
        elif index in self.case.ignored:
            traits = {"ignored" if log.texts[index] else "blank"}
        else:
            traits = traits_of(log.texts[index])
            if index in self.outline.red:
                traits.add("red")
            if "alarming" in traits and is_in_notice(log, index):
                traits.add("notice")
            if index in self._causes:
                traits.add("cause")
            if "sums up" not in traits and self.outline.opens_a_report(index):
                traits.add("opens a report")
            if self.outline.is_routine(index) and not traits & _EMPHATIC:
                traits = without_alarm(traits) | {"routine"}  # as in a list of tests' names
            if index in self._exits:
                traits = without_alarm(traits) | {"exit line"}
        self[index] = traits
        return traits

    def indentation(self, index: int) -> int:
        text = self.case.log.texts[index] if 0 <= index < len(self.case.log) else ""
        return len(text) - len(text.lstrip())


@lru_cache(maxsize=1024)
def _at_most(name: str, value: int, limits: tuple[int, ...]) -> tuple[str, ...]:
    """A feature for each limit that the value keeps, so that near values share most of theirs."""
    return tuple(f"{name} <= {limit}" for limit in limits if value <= limit)


def _neighbours(lines: _Lines, indexes: list[int]) -> _Found:
    for index in indexes:
        names = []
        for side, step in (("above", -1), ("below", 1)):
            other = index + step
            if "blank" in lines[other]:
                names.append(f"{side}: blank")
                other += step
            names += [f"{side}: {trait}" for trait in lines[other] & _SEEN_BY_NEIGHBOURS - {"blank"}]
            if deeper := lines.indentation(other) - lines.indentation(index):
                names.append(f"{side}: {'deeper' if deeper > 0 else 'shallower'}")
            if step > 0 and lines[other] & _CLOSING and not lines[index] & _CLOSING:
                names.append("last word before a closing line")
            if step < 0 and {"alarming", "ends in a colon"} <= lines[other]:
                names.append("under an alarming heading")
            near = set().union(*(lines.get(index + step * far, ()) for far in range(2, _NEARBY + 1)))
            names += [f"further {side}: {trait}" for trait in near & _SEEN_NEARBY]
        yield index, names


def _blocks(lines: _Lines, indexes: list[int]) -> _Found:
    """Features of a line's block: the candidates that follow each other without a gap."""
    blocks: list[list[int]] = []
    for index in indexes:
        if blocks and all("pointer" in lines[other] for other in range(blocks[-1][-1] + 1, index)):
            blocks[-1].append(index)
        else:
            blocks.append([index])
    for block in blocks:
        shared = list(_at_most("block's lines", len(block), (1, 3, 8, 20)))
        if len(block) < _LONGEST_BLOCK:
            held = set().union(*(lines[index] for index in block))
            shared += [f"block: {trait}" for trait in held & _SEEN_IN_A_BLOCK]
            shared += [f"block's head: {trait}" for trait in lines[block[0]] & _SEEN_BY_NEIGHBOURS]
        for index in block:
            yield index, shared


def _positions(lines: _Lines, indexes: list[int]) -> _Found:
    """Where a line stands in its step. Distances count candidates, so that skipped chatter adds little."""
    case = lines.case
    regions = case.steps.regions
    plain = [index for index in indexes if "exit line" not in lines[index]]
    end = case.summary_start if case.stop is None else min(case.summary_start, case.stop + 1)
    failed = [index for index in plain if regions[index] is LogRegion.FAILED_STEP and index < end]
    exits = case.failed_step_exits
    for index in indexes:
        names = [f"region: {regions[index].name.lower()}"]
        if outcome := case.tests.outcomes[index]:
            names.append(f"test: {outcome.name.lower()}")
        if index >= end:
            names.append("after the job's end")
        elif regions[index] is LogRegion.FAILED_STEP:
            after = len(failed) - bisect_right(failed, index)
            names += _at_most("lines to the end", after, (0, 1, 3, 7, 15, 40, 100))
            names += _at_most("lines from the start", bisect_left(failed, index), (0, 2, 8))
            names += _at_most("exits above", bisect_left(exits, index), (0, 1))
        if (position := bisect_right(case.exits, index)) < len(case.exits):
            between = bisect_left(plain, case.exits[position]) - bisect_right(plain, index)
            names += _at_most("lines to an exit", between, (0, 1, 3, 7, 15, 40))
        yield index, names


def _order(lines: _Lines, indexes: list[int]) -> _Found:
    """How many lines of a kind come before and after a line in the failed steps."""
    regions = lines.case.steps.regions
    failed = [index for index in indexes if regions[index] >= LogRegion.OTHER_FAILED_STEP]
    telling = [index for index in failed if not lines[index] & _CLOSING]
    for trait in ("alarming", "clear error", "red", "starts with a place", "comparison"):
        alike = [index for index in telling if trait in lines[index]]
        for position, index in enumerate(alike):
            yield index, _at_most(f"{trait} before", position, (0, 2, 8))
            yield index, _at_most(f"{trait} after", len(alike) - 1 - position, (0, 2, 8))
    totals = [index for index in failed if "sums up" in lines[index] and "exit line" not in lines[index]]
    for index in failed:
        if (position := bisect_right(totals, index)) < len(totals):
            yield index, _at_most("lines to a total", totals[position] - index, (3, 10, 40))
        if position and totals[position - 1] < index:
            yield index, _at_most("lines from a total", index - totals[position - 1], (3, 10, 40))


def _repeats(outline: Outline, indexes: list[int]) -> _Found:
    """How common a line's text and its start are in the log."""
    said = set()
    for index in indexes:
        yield index, _at_most("same text", outline.same(index), (1, 2, 5, 20))
        yield index, _at_most("same start", outline.alike(index), (1, 3, 10, 50))
        if outline.alike(index) <= 2 and index and outline.is_routine(index - 1):
            yield index, ["breaks a routine"]
        if outline.forms[index] in said:
            yield index, ["said before"]
        said.add(outline.forms[index])


def _reports(lines: _Lines, indexes: list[int]) -> _Found:
    """Where a line stands to the reports of single failures."""
    chosen = set(indexes)
    opening = [index for index in indexes if "opens a report" in lines[index]]
    opening = lines.outline.in_failed_steps(index for index in opening if "exit line" not in lines[index])
    detailed = []
    for start, following in zip(opening, [*opening[1:], len(lines.case.log)], strict=False):
        if details := _details(lines, start, following):
            detailed.append([start, *details])
        else:
            yield start, ["result without details"]
    for index in indexes[: bisect_left(indexes, detailed[0][0] - _REPORT_LINES)] if detailed else ():
        if "cause" in lines[index] and index not in opening:
            yield index, ["cause above the reports"]
    for position, report in enumerate(detailed):
        for index in chosen.intersection(report):
            yield index, ["in a later report" if position else "in the first report"]


def _headings(lines: _Lines, indexes: list[int]) -> _Found:
    """Where a line stands to the headings over lists of failures."""
    headings = lines.outline.headings
    for index in indexes:
        position = bisect_left(headings, index)
        if position < len(headings) and headings[position] == index:
            yield index, ["heading"]
        elif position:
            name = "lines under the first heading" if position == 1 else "lines under a later heading"
            yield index, _at_most(name, index - headings[position - 1], (3, 8, 20))
        elif headings and "opens a report" in lines[index]:
            yield index, ["result above the heading"]


def _details(lines: _Lines, start: int, stop: int) -> list[int]:
    """The lines that tell more of the failure that a line names. A line of progress has none."""
    below = []
    for index in range(start + 1, min(stop, start + _REPORT_LINES)):
        if lines[index] & {"ignored", "sums up", "exit line", "tick"}:
            break
        below.append(index)
    telling = {"comparison", "assertion", "place", "frame", "exception's name", "diff"}
    return below if any(lines[index] & telling for index in below[:5]) else []


def _matches(case: Case, ranked: Sequence[Match], indexes: list[int]) -> _Found:
    """What the signatures say of a line, and where it stands to the match that the rules rank first."""
    counted = {found.index: found for found in reversed(ranked)}
    matched = {found.index for found in case.matches}
    for index in indexes:
        names = []
        if found := counted.get(index):
            names.append(f"counts as a {found.role.value}")
            bands = (SPECIFIC, JOB_LIMIT, SAYS_WHY, ENVIRONMENT)
            names += [f"precedence >= {band}" for band in bands if found.precedence >= band]
        elif index in matched:
            names.append("match that does not count")
        if ranked and -3 <= (offset := index - ranked[0].index) <= 6:
            where = "is" if not offset else "above" if offset < 0 else "below"
            names.append(f"{where} the best match")
            if ranked[0].precedence >= JOB_LIMIT and ranked[0].role is SignatureRole.CAUSE:
                names.append(f"{where} the best match, a specific one")
        yield index, names
