"""Google Benchmark's JSON, table and CSV. A benchmark's metric is its real time, which waiting counts in."""

from __future__ import annotations

import csv
import re
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

from sgate.runner.benchmarks.formats.documents import field, objects, reports
from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, WrongResult, quoted
from sgate.runner.benchmarks.formats.rows import Row, named, preferring
from sgate.runner.benchmarks.formats.tables import NUMBER, number, numbered

USAGE = "Run the program with --benchmark_format=json, and see that its filter leaves a benchmark that runs."
_HEADING = re.compile(r"Benchmark +Time +CPU +Iterations|name,iterations,real_time,cpu_time,time_unit")
_TABLE_ROW = re.compile(rf"(.+?) ({NUMBER}) ([num]?s) {NUMBER} [num]?s (\d+)")
_TABLE_ERROR = re.compile(r"(.+?) ERROR OCCURRED: '(.*?)'?$")
# What the benchmarks print themselves lands behind the list's start, or behind an entry.
_BETWEEN_ENTRIES = re.compile(r'(?s)(\n    \}|\n  "benchmarks": \[)(.*?)(?=,?\n    \{\n|\n  \]\n|\Z)')


class _Printed(NamedTuple):
    """A row of the table or the CSV, which do not mark aggregates."""

    line: int
    name: str
    time: float
    unit: str
    iterations: str


def read(text: str) -> Iterator[Row]:
    try:
        found = list(reports(text, "benchmarks", "context"))
    except Unreadable:
        mended = _BETWEEN_ENTRIES.sub(lambda gap: gap[1] + "\n" * gap[2].count("\n"), text)
        found = list(reports(mended, "benchmarks", "context"))
    return preferring(
        (row for line, report in found for row in _report_rows(line, report)),
        (row for table in _tables(text) for row in _table_rows(table)),
    )


def _failed(line: int, name: str, message: object) -> WrongResult:
    return WrongResult(f"{quoted(name)} reports the error {quoted(message)}", line)


def _report_rows(line: int, report: dict[str, Any]) -> Iterator[Row]:
    # Two benchmarks may share a name, and the repetitions of several may be interleaved.
    runs: dict[tuple[str, str, str], dict[str, list[Row]]] = {}
    for entry in objects(line, report, "benchmarks"):
        name = field(line, entry, "run_name" if "run_name" in entry else "name", str)
        if entry.get("error_occurred"):
            raise _failed(line, name, entry.get("error_message", ""))
        kind = entry.get("aggregate_name", "")
        if kind in ("", "median", "mean") and not entry.get("skipped"):
            place = [f"{entry.get(key, '')!s:>9}" for key in ("family_index", "per_family_instance_index")]
            row = Row(line, named(name, "/"), entry.get("real_time"), field(line, entry, "time_unit", str))
            runs.setdefault((place[0], place[1], name), {}).setdefault(kind, []).append(row)
    for key in sorted(runs, key=lambda key: key[:2]):
        rows = runs[key].get("") or runs[key].get("median") or runs[key]["mean"]
        yield rows[0]._replace(value=statistics.median(row.measurement().value for row in rows))


def _tables(text: str) -> list[list[_Printed]]:
    tables: list[list[_Printed]] = []
    is_csv, unended = False, text.count("\n") + 1
    for line, content in numbered(text):
        if _HEADING.match(content.lstrip()):
            tables.append([])
            is_csv = "," in content[:5]
        elif tables:
            printed = _csv_row(line, content) if is_csv else _table_row(line, " ".join(content.split()))
            if printed:
                tables[-1].append(printed)
            elif line == unended and re.match(r"\S+ {2,}[\d .nums]*$", content):
                raise Unreadable(f"the row {quoted(content)} is cut off", line, CUT_OFF)
    return tables


def _table_row(line: int, content: str) -> _Printed | None:
    if error := _TABLE_ERROR.match(content):
        raise _failed(line, error[1], error[2])
    row = _TABLE_ROW.match(content)
    return _Printed(line, row[1], float(row[2]), row[3], row[4]) if row else None


def _csv_row(line: int, content: str) -> _Printed | None:
    if not re.match(r'".*",', content):
        return None
    cells = next(csv.reader([re.sub(r"[\0\r]", "", content)]))
    if len(cells) < 10:
        raise Unreadable(f"the row {quoted(content)} is cut off", line, CUT_OFF)
    name, iterations, time, _, unit = cells[:5]
    if cells[8] == "true":
        raise _failed(line, name, cells[9])
    return _Printed(line, name, number(line, time), unit, iterations) if iterations else None


def _table_rows(table: list[_Printed]) -> Iterator[Row]:
    """The table's rows, with a repeated benchmark's median in place of its repetitions and aggregates."""
    present = {
        (row.name, row.iterations) for row in table
    }  # an aggregate has the number of repetitions there
    repeated = {
        name.removesuffix("_median"): count
        for name, count in present
        if name.endswith("_median")
        and all((name.removesuffix("median") + other, count) in present for other in ("mean", "stddev"))
    }
    for row in table:
        stem, _, statistic = row.name.rpartition("_")
        if repeated.get(stem) == row.iterations:
            if statistic == "median":
                yield Row(row.line, named(stem, "/"), row.time, row.unit)
        elif row.name not in repeated:
            yield Row(row.line, named(row.name, "/"), row.time, row.unit)
