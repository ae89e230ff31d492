"""The table and the CSV of ucx_perftest. A test's metric is its overall latency or bandwidth.

Tests are named by batch files or, with `-l`, by the facts above the table. A server prints those too, but
only as it exits: a script that does not wait for it would have them in some runs, so they are not used.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, quoted
from sgate.runner.benchmarks.formats.rows import Label, Row, named, sized
from sgate.runner.benchmarks.formats.tables import Lines, is_number, number, numbered, whole_row

USAGE = "Let the client, which is given the server's address, print to standard output."
_MB = 1 << 20  # in its MB/s
_HEADING = re.compile(r"\|.*?(latency|overhead) \(usec\)|(?:[^,\s]*,){0,32}iterations,\S*_lat,")
_FACT = re.compile(r"\| (API|Test|Send memory|Recv memory|Message size): +(\S[^|]*)\|")
# So that `*/latency` selects only tests of latency, and `*/bandwidth` those of bandwidth.
_AS_COMPANION = {"latency": "overhead", "bandwidth": "throughput"}
# From a test's description to its name for `-t`.
_SHORT = (
    (" ?/.*| match|atomic ", ""),
    ("active message", "am"),
    ("fetch-and-add", "fadd"),
    ("compare-and-swap", "cswap"),
    ("^(get|fadd|c?swap) latency", r"\1"),
    ("latency", "lat"),
    ("bandwidth", "bw"),
    ("message rate", "mr"),
    (" ", "_"),
)


class _Result(NamedTuple):
    """The final row of one test."""

    line: int
    name: str  # from batch files
    iterations: int
    percentile: float | None  # a run with threads has none
    latency: float
    bandwidth: float
    rate: float


@dataclass
class _Table:
    """What one client printed."""

    test: Label
    kind: str  # "lat" or "bw", if its heading tells
    is_csv: bool
    rank: str = "50"
    staged: bool = False  # whether rows of progress come before each `Final:`
    batch_name: str = ""
    unfinished: int = 0  # the line at which a test began that has no final row yet
    results: list[_Result] = field(default_factory=list)


def read(text: str) -> Iterator[Row]:
    for table in _tables(numbered(text)):
        _check_finished(table)
        for result in table.results:
            yield from _rows(table, result)


def _tables(lines: Lines) -> list[_Table]:
    tables: list[_Table] = []
    facts: dict[str, str] = {}
    waiting = of_server = False
    for line, content in lines:
        content = content.strip()
        if content.startswith("Waiting for connection"):
            waiting = True
        elif fact := _FACT.match(content):
            if fact[1] == "API":
                facts, of_server, waiting = {}, waiting, False
            if not of_server:
                facts[fact[1]] = fact[2].strip()
        elif heading := _HEADING.match(content):
            kind = {"latency": "lat", "overhead": "bw", None: ""}[heading[1]]
            tables.append(_Table(_test(facts), kind, is_csv=not kind, unfinished=line))
            facts = {}
        if tables:
            _add_line(tables[-1], line, content, lines)
    return tables


def _test(facts: dict[str, str]) -> Label:
    name, size = facts.get("Test", ""), facts.get("Message size", "")
    for pattern, short in _SHORT:
        name = re.sub(pattern, short, name)
    if facts.get("API") == "protocol layer" and not name.startswith(("tag", "stream")):
        name = "ucp_" + name.replace("add_bw", "add")
    memory = "-".join(facts.get(f"{end} memory", "host") for end in ("Send", "Recv"))
    parts = [name, "" if memory == "host-host" else memory]
    return sized(parts, int(size) if re.fullmatch("[0-9]{1,19}", size) else None)


def _add_line(table: _Table, line: int, content: str, lines: Lines) -> None:
    if rank := re.search(r"\b(\d{1,3}\.\d)(?:%ile|_percentile)", content):
        table.rank = rank[1].removesuffix(".0")
    if re.match(r"\| +Stage ", content):
        table.staged = True
    elif re.fullmatch(r"\+\S+-\+", content) and content.strip("+-"):  # a name, written over a rule
        if table.batch_name:
            _check_finished(table)
        table.batch_name, table.unfinished = content[1:].rstrip("+-"), line
    elif "[thread " in content:
        table.unfinished = table.unfinished or line
    else:
        _add_row(table, line, content, lines)


def _check_finished(table: _Table) -> None:
    if table.unfinished:  # in a batch, it goes on after an error, and exits with 0
        test = quoted(table.batch_name) if table.batch_name else "a test"
        fix = "Mend the error that UCX printed, and let the client run to its end."
        raise Unreadable(f"{test} has no final row", table.unfinished, fix)


def _add_row(table: _Table, line: int, content: str, lines: Lines) -> None:
    final = content.startswith("Final:")
    cells = content.removeprefix("Final:").replace(",", " " if table.is_csv else "").split()
    # The iterations stand before the first fraction; before them come names, which may be numbers too.
    at = next((at for at, cell in enumerate(cells) if is_number(cell) and "." in cell), 0) - 1
    if at < 0 or not re.fullmatch("[0-9]{1,19}", cells[at]) or (at > 1 and not table.is_csv):
        if final:
            raise Unreadable(f"the row {quoted(content)} is cut off", line, CUT_OFF)
        return
    if not final and (not all(map(is_number, cells[at : at + 4])) or (table.is_csv and "," not in content)):
        return
    if table.staged and not final:
        table.unfinished = table.unfinished or line
        return
    name, cells = table.batch_name or "/".join(cells[:at]), cells[at:]
    if re.fullmatch(r"\S+ \S+ \d+\.\d\d \d+", " ".join(cells[:4])):
        result = _Result(line, name, int(cells[0]), None, *(number(line, cell) for cell in cells[1:4]))
    else:
        cells = whole_row(line, cells, 8, lines)
        result = _Result(line, name, int(cells[0]), *(number(line, cells[at]) for at in (1, 3, 5, 7)))
    last = table.results[-1] if table.results else None
    if table.is_csv and last and last.name == name and (not name or last.iterations < result.iterations):
        table.results.pop()  # it was progress, which only a build with OpenMP marks
    table.results.append(result)
    table.unfinished = 0


def _rows(table: _Table, result: _Result) -> Iterator[Row]:
    label = table.test
    if result.name:
        only_size = named(result.name).curve == "*"  # as with `-t tag_bw -b sizes`
        label = named(f"{label.curve.rstrip('*')}{result.name}" if only_size else result.name)
    label = label.plus("/" if label.name else "")
    kinds = set(re.findall(r"(?<![a-z])(lat|bw|bandwidth|mr)", label.name.lower()))
    if not kinds and table.kind and not result.name:  # a batch has one heading for all its tests
        kinds = {table.kind}
    latency, bandwidth = _refined(result)
    columns: dict[str, tuple[float, str]] = {
        "latency": (latency, "us"),
        "bandwidth": (bandwidth, "MB/s"),
        "rate": (result.rate, "msg/s"),
    }
    words = ["latency"] * ("lat" in kinds or not kinds) + ["bandwidth"] * (kinds != {"lat"})
    if result.percentile is not None and (table.rank != "50" or kinds == {"lat"}):
        columns[f"p{table.rank}"] = result.percentile, "us"
        words += [f"p{table.rank}"] * (table.rank != "50")
    first, *others = [Row(result.line, label.plus(word), *columns.pop(word)) for word in words]
    yield first.beside(((_AS_COMPANION.get(word, word), *each) for word, each in columns.items()), label)
    yield from others


def _refined(result: _Result) -> tuple[float, float]:
    """Latency and bandwidth. Where few digits of one are printed, the message rate gives the rest."""
    latency, bandwidth, rate = result.latency, result.bandwidth, result.rate
    if 0 < rate < 1e12 and 0 <= latency < 0.2 and abs(1e6 / rate - latency) <= 0.0005:
        latency = 1e6 / rate
    if 1 <= rate < 1e12 and 0 < bandwidth < 2:
        finer = round(bandwidth * _MB / rate) * rate / _MB  # a message has a whole number of bytes
        bandwidth = finer if abs(finer - bandwidth) <= 0.005 else bandwidth
    return latency, bandwidth
