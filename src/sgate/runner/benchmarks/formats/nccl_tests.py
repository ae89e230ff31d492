"""The table and the JSON of nccl-tests and rccl-tests.

A row's metrics are its times, out of place and in place. Their bandwidths are companions.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from sgate.runner.benchmarks.formats.documents import field, objects, reports
from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, WrongResult, quoted
from sgate.runner.benchmarks.formats.rows import Label, Row, medians, preferring, sized
from sgate.runner.benchmarks.formats.tables import Lines, is_number, number, numbered, value_of, whole_row

USAGE = "Leave the program's output as it is, with its lines that begin with #, or give the file of -J."
WRONG = re.compile(r"Out of bounds values *: *[1-9].*")
_PLACES = ("out-of-place", "in-place")
_HEADING = re.compile(r"# +size +count +type .*time")
_ROW = re.compile(r" *\d{1,19} +\d+ +[a-z]\w*( |$)")


def read(text: str) -> Iterator[Row]:
    return preferring(
        (
            row
            for line, report in reports(text, "results", "args")
            for row in _medians(_results(line, report))
        ),
        _tables(numbered(text)),
    )


def _label(program: str, row: dict[str, Any], place: str, size: int) -> Label:
    redop, root = str(row.get("redop", "none")), str(row.get("root", -1)).strip()
    parts = [
        posixpath.basename(program).partition("_perf")[0],
        str(row.get("type")),
        "" if redop == "none" else redop,
        "" if root == "-1" else f"root{root}",
        place,
    ]
    return sized(parts, size)


def _wrong(line: int, label: Label, count: object) -> WrongResult:
    return WrongResult(f"#wrong is {quoted(count)} for {quoted(label.name)}", line)


def _medians(rows: Iterator[Row]) -> list[Row]:
    """One row for each name of one table, which has more with `-N`, or where sizes are rounded down."""
    return medians(row for row in rows if row.label.size)  # at 0, nothing is sent


def _row(line: int, label: Label, time: object, algbw: object, busbw: object) -> Row:
    return Row(line, label, time, "us").beside([("algbw", algbw, "GB/s"), ("busbw", busbw, "GB/s")])


def _results(line: int, report: dict[str, Any]) -> Iterator[Row]:
    arguments = report.get("args")
    program = str(arguments[0]) if isinstance(arguments, list) and arguments else ""
    results = objects(line, report, "results")
    for result in results:
        for place in _PLACES:
            key = place.replace("-", "_")
            if result.get(key) is not None:
                times = field(line, result, key, dict)
                label = _label(program, result, place, field(line, result, "size", int))
                if times.get("nwrong"):
                    raise _wrong(line, label, times["nwrong"])
                time = times.get("time", times.get("cpu_time"))
                yield _row(line, label, time, times.get("alg_bw"), times.get("bus_bw"))
    if "out_of_bounds" not in report:  # it closes its JSON after an error too
        raise Unreadable('the test did not end: its JSON has no "out_of_bounds"', line, CUT_OFF)
    if count := field(line, report, "out_of_bounds", dict).get("count"):
        raise WrongResult(f"{quoted(count)} values are out of bounds", line)


def _tables(lines: Lines) -> Iterator[Row]:
    program = ""
    for line, content in lines:
        if start := re.search(r"# Collective test starting: (\S+)", content):
            program = start[1]
        elif _HEADING.match(content.lstrip()):
            yield from _medians(_table(line, content.split()[1:], program, lines))
            program = ""


def _table(first: int, heading: list[str], program: str, lines: Lines) -> Iterator[Row]:
    starts = [at for at, name in enumerate(heading) if name in ("time", "cputime")]
    for line, content in lines:
        if "Out of bounds values" in content:
            return
        if _HEADING.match(content.lstrip()):
            break
        if not _ROW.match(content):
            continue
        cells = content.split()
        if heading[3] == "redop" and (len(cells) == 3 or is_number(cells[3])):
            cells.insert(3, "none")  # some releases leave it blank
        cells = whole_row(line, cells, len(heading) + ("timestamp" in heading), lines)
        for place, at in zip(_PLACES[-len(starts) :], starts):  # rccl-tests can leave out the first
            label = _label(program, dict(zip(heading, cells)), place, int(cells[0]))
            # Before it was `#wrong`, this column was `error`: a difference, of which some is allowed.
            if heading[at + 3 : at + 4] == ["#wrong"] and cells[at + 3] not in ("0", "N/A"):
                raise _wrong(line, label, f"{number(line, cells[at + 3]):g}")
            algbw, busbw = map(value_of, [*cells, "", ""][at + 1 : at + 3])
            yield _row(line, label, number(line, cells[at]), algbw, busbw)
    raise Unreadable("the table is cut off before 'Out of bounds values'", first, CUT_OFF)
