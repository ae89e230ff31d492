"""Widens a verdict's evidence to the passages that people read: whole messages, in the log's order."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, pairwise, takewhile

from sgate.host.scan.patterns import compiled
from sgate.model.verdict import Evidence
from sgate.triage.diagnose.secret_lines import masked_at
from sgate.triage.diagnose.test_reports import GTEST_FAILURE, TestReports
from sgate.triage.parse.log import Log

_MOST_LINES = 30
_MOST_CHARACTERS = 5000  # no more than the evidence alone may take, since a comment has its limit
_WIDENED = 3  # of the evidence's lines, the best
_MESSAGE_LINES = 12
_CHARACTERS = 200
_PYTEST_ERROR = compiled(r"E(?: |$)")
_PYTEST_PLACE = compiled(r"\S+\.py:\d+: \w+$")
_PYTEST_FRAME = compiled(r"\S+\.py:\d+:(?: in \S+| \w+)?$")
_PYTEST_SUMMARY = compiled(r"(?:FAILED|ERROR) \S+\.py::")
_GTEST_NEXT = compiled(rf"{GTEST_FAILURE.pattern}|\[ +(?:FAILED|RUN) +\] ")
_GTEST_OPERAND = re.compile(r"^  (\S.*)\n(?:    Which is: (.*)\n)?", re.MULTILINE)
_PYTHON_FRAME = compiled(r" *File \".*\", line \d+")
_PYTHON_EXCEPTION = compiled(r"[\w.]+(?::|$)")


def passages_of(
    log: Log,
    reports: TestReports,
    evidence: Sequence[Evidence],
    frames: Iterable[int],
    barred: Collection[int],
) -> tuple[Evidence, ...]:
    """The evidence with the rest of its messages and these frames, but no barred line, in the log's order."""
    cited = {_index_of(log, each): each for each in evidence}
    wanted = list(frames)
    for index in islice(cited, _WIDENED):
        wanted += _message_at(log, reports, index)
    shown = sorted(islice(dict.fromkeys([*cited, *wanted]), _MOST_LINES))
    # A gap of one line takes as much room as that line.
    gaps = [before + 1 for before, after in pairwise(shown) if after - before == 2]
    lines = {each.line: _with_indentation(log, index, each.text) for index, each in cited.items()}
    room = _MOST_CHARACTERS - sum(map(len, lines.values()))
    for index in (*filter(shown.__contains__, wanted), *gaps):
        number, text = log.lines[index].number, _text(log, index)
        if number not in lines and index not in barred and (room := room - len(text)) >= 0:
            lines[number] = text
    return tuple(Evidence(number, text) for number, text in sorted(lines.items()))


def without_secrets(log: Log, evidence: Iterable[Evidence]) -> tuple[Evidence, ...]:
    """The evidence without the credentials that its lines do not show by themselves."""
    return tuple(Evidence(each.line, masked_at(log, _index_of(log, each), each.text)) for each in evidence)


def places_in_report(log: Log, reports: TestReports, index: int) -> list[int]:
    """The lines in which gtest or pytest says where the failure at this line is, the innermost first."""
    report = reports.report_at(index)
    if message := _of_gtest(log, report, index):
        return message[:1]
    end = max(_of_pytest(log, report, index), default=0)
    return [other for other in reversed(report) if other <= end and _PYTEST_FRAME.match(log.texts[other])]


def gtest_values(log: Log, reports: TestReports, index: int) -> str:
    """What gtest compared below an "Expected equality" line, as in `total (7) and 8`. Else empty."""
    if log.texts[index] != "Expected equality of these values:":
        return ""
    below = (other for other in _of_gtest(log, reports.report_at(index), index) if other > index)
    message = "".join(f"{masked_at(log, other, log.texts[other])}\n" for other in below)
    operands = _GTEST_OPERAND.findall(message)[:2]
    return " and ".join(f"{code} ({value})" if value else code for code, value in operands)


def _message_at(log: Log, reports: TestReports, index: int) -> list[int]:
    """The lines that complete the message at this line, and the heading of its test."""
    report = reports.report_at(index)
    if not report and _PYTEST_SUMMARY.match(log.texts[index]):
        return []  # what follows it repeats the report
    # In a large log's excerpt, the heading of a long report may be left out.
    is_error = not report and _PYTEST_ERROR.match(log.texts[index])
    near = sorted([*_above(log, index), index, *log.following(index)]) if is_error else report
    message = _of_pytest(log, near, index) or _of_gtest(log, report, index)
    details = [] if index in message else _traceback_above(log, index) or _details_below(log, index)
    return [*report[:1], *(other for other in details if other in report or not report), *message]


def _of_pytest(log: Log, report: list[int], index: int) -> list[int]:
    """The failed statement, the `E` lines below it and their place: those at this line, or else the last."""
    errors = {at for at, other in enumerate(report) if _PYTEST_ERROR.match(log.texts[other])}
    if not errors:
        return []
    first = at if (at := report.index(index)) in errors else max(errors)
    while first - 1 in errors:
        first -= 1
    block = list(takewhile(lambda other: _PYTEST_ERROR.match(log.texts[other]), report[first:]))
    statement = [other for other in report[max(0, first - 6) : first] if log.texts[other].startswith(">")]
    place = [other for other in report[first + len(block) :][:2] if _PYTEST_PLACE.match(log.texts[other])]
    return [*statement[-1:], *block[:_MESSAGE_LINES], *place]


def _of_gtest(log: Log, report: list[int], index: int) -> list[int]:
    """The failed expectation with its values: the last up to this line, or else the test's first."""
    starts = [other for other in report if GTEST_FAILURE.match(log.texts[other])]
    if not starts:
        return []
    start = max((other for other in starts if other <= index), default=starts[0])
    below = islice((other for other in report if other > start), _MESSAGE_LINES)
    return [start, *takewhile(lambda other: not _GTEST_NEXT.match(log.texts[other]), below)]


def _traceback_above(log: Log, index: int) -> list[int]:
    """The innermost frame of a Python exception, with its line of source."""
    above = list(islice(_above(log, index), 3)) if _PYTHON_EXCEPTION.match(log.texts[index]) else []
    frames = (count for count, other in enumerate(above, 1) if _PYTHON_FRAME.match(log.texts[other]))
    return above[: next(frames, 0)]


def _details_below(log: Log, index: int) -> list[int]:
    """The lines that are indented below a message, such as a compiler's quotation of the source."""
    depth = _indentation(log.texts[index])

    def is_detail(other: int) -> bool:
        return not log.omits_between(index, other) and (
            not log.texts[other] or _indentation(log.texts[other]) > depth
        )

    details = takewhile(is_detail, islice(log.following(index), _MESSAGE_LINES // 2))
    return [other for other in details if log.texts[other]]


def _above(log: Log, index: int) -> Iterator[int]:
    """The indexes of the few lines of the same stream before this one, the nearest first."""
    near = range(index - 1, max(-1, index - 4 * _MESSAGE_LINES), -1)
    unbroken = takewhile(lambda other: not log.omits_between(other, index), near)
    return (other for other in unbroken if log.lines[other].stream == log.lines[index].stream)


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


def _index_of(log: Log, cited: Evidence) -> int:
    """The index of a cited line; of a line in several parts, the part that is cited."""
    first = bisect_left(log.lines, cited.line, key=lambda line: line.number)
    parts = takewhile(lambda index: log.lines[index].number == cited.line, range(first, len(log)))
    return next((index for index in parts if cited.text.strip("…") in log.lines[index].shown), first)


def _with_indentation(log: Log, index: int, cited: str) -> str:
    depth = _indentation(log.lines[index].shown)
    return cited if cited.startswith("…") else log.lines[index].shown[: min(depth, _CHARACTERS)] + cited


def _text(log: Log, index: int) -> str:
    text = masked_at(log, index, log.lines[index].shown)
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…"
