"""Google Benchmark's JSON, table and CSV. A benchmark's metric is its real time, which waiting counts in."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sgate.protocol.benchmarks.units import better_of
from sgate.runner.benchmarks.formats.documents import field, objects, reports
from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, WrongResult, quoted
from sgate.runner.benchmarks.formats.rows import Row, medians, named, preferring
from sgate.runner.benchmarks.formats.tables import NUMBER, number, numbered, value_of

USAGE = "Run the program with --benchmark_format=json, and see that its filter leaves a benchmark that runs."
_HEADING = re.compile(r"Benchmark +Time +CPU +Iterations|name,iterations,real_time,cpu_time,time_unit")
_TABLE_ROW = re.compile(rf"(.+?) ({NUMBER}) ([num]?s) ({NUMBER}) [num]?s (\d+)")
_TABLE_ERROR = re.compile(r"(.+?) ERROR OCCURRED: '(.*?)'?$")
_OLD_AGGREGATE = re.compile("(.+)_(mean|median|stddev|BigO|RMS)")  # before 1.5, only the name tells
# What the benchmarks print themselves lands behind the list's start, or behind an entry.
_BETWEEN_ENTRIES = re.compile(r'(?s)(\n    \}|\n  "benchmarks": \[)(.*?)(?=,?\n    \{\n|\n  \]\n|\Z)')


class _Printed(NamedTuple):
    """A row of the table or the CSV, which do not mark aggregates."""

    line: int
    name: str
    time: float
    unit: str
    cpu_time: object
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
        if "run_name" not in entry and (old := _OLD_AGGREGATE.fullmatch(name)):
            name, kind = old.groups()
        if kind in ("", "median", "mean") and not entry.get("skipped"):
            place = [f"{entry.get(key, '')!s:>9}" for key in ("family_index", "per_family_instance_index")]
            row = _row(line, name, field(line, entry, "time_unit", str), entry)
            runs.setdefault((place[0], place[1], name), {}).setdefault(kind, []).append(row)
    for key in sorted(runs, key=lambda key: key[:2]):
        yield from medians(runs[key].get("") or runs[key].get("median") or runs[key]["mean"])


def _row(line: int, name: str, unit: str, values: dict[str, Any]) -> Row:
    """Its companions are the CPU time, unless it times itself, and the counters whose names tell a unit."""
    columns = [] if "/manual_time" in name else [("cpu_time", values.get("cpu_time"), unit)]
    columns += [(key, value, _counter_unit(key)) for key, value in values.items()]
    return Row(line, named(name, "/"), values.get("real_time"), unit).beside(columns)


def _counter_unit(name: str) -> str:
    """`B/s` for `bytes_per_second`, `us` for `p99_us`, `1/s` for `Throughput`, and `TFLOPS` as it is."""
    if name == "bytes_per_second":
        return "B/s"
    unit = re.sub(r"[ _]per[ _]", "/", name)
    last = re.split(r"[ _(\[]", unit.rstrip(")]"))[-1]
    if better_of(last) and last not in ("h", "min", "ops", "flops"):  # those may be a height, or a count
        return last
    return "1/s" if re.search("(?i)throughput|bandwidth", name) else ""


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
    return _Printed(line, row[1], float(row[2]), row[3], float(row[4]), row[5]) if row else None


def _csv_row(line: int, content: str) -> _Printed | None:
    if not re.match(r'".*",', content):
        return None
    cells = next(csv.reader([re.sub(r"[\0\r]", "", content)]))
    if len(cells) < 10:
        raise Unreadable(f"the row {quoted(content)} is cut off", line, CUT_OFF)
    name, iterations, time, cpu_time, unit = cells[:5]
    if cells[8] == "true":
        raise _failed(line, name, cells[9])
    return (
        _Printed(line, name, number(line, time), unit, value_of(cpu_time), iterations) if iterations else None
    )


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
        times = {"real_time": row.time, "cpu_time": row.cpu_time}
        if repeated.get(stem) == row.iterations:
            if statistic == "median":
                yield _row(row.line, stem, row.unit, times)
        elif row.name not in repeated:
            yield _row(row.line, row.name, row.unit, times)
