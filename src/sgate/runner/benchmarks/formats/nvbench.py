"""nvbench's JSON. A state's metric is its mean time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from sgate.runner.benchmarks.formats.documents import field, objects, reports
from sgate.runner.benchmarks.formats.errors import Unreadable, WrongResult, quoted
from sgate.runner.benchmarks.formats.rows import Label, Row
from sgate.runner.benchmarks.formats.tables import value_of

USAGE = "Run the program with --json bench.json, without --profile, and set `file: bench.json`."
_TIMES = ("nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean", "nv/cpu_only/time/cpu/mean")  # the first there
_COMPANIONS = (
    ("nv/cold/time/cpu/mean", "cpu_time", "s"),
    ("nv/batch/time/gpu/mean", "batch_time", "s"),
    ("nv/cold/bw/item_rate", "item_rate", "items/s"),
    ("nv/cold/bw/global/bytes_per_second", "bandwidth", "B/s"),
)
_SIZE_AXIS = re.compile("elem|bytes|^(?!.*(block|grid|tile)).*size", re.IGNORECASE)


def read(text: str) -> Iterator[Row]:
    for line, report in reports(text, "benchmarks", "meta"):
        for benchmark in objects(line, report, "benchmarks"):
            states = objects(line, benchmark, "states")
            several = len({str(state.get("device")) for state in states}) > 1
            for state in states:
                label = _label(line, field(line, benchmark, "name", str), state)
                label = label.plus(f"/Device={state.get('device')}" if several else "")
                reason = str(state.get("skip_reason"))
                if not state.get("is_skipped"):
                    yield _row(line, label, state)
                elif reason.startswith("Unexpected error"):  # an exception, after which it exits with 0
                    raise WrongResult(f"{quoted(label.name)} failed with {quoted(reason)}", line)


def _label(line: int, name: str, state: dict[str, Any]) -> Label:
    axes = objects(line, state, "axis_values")
    parts = [name, *(f"{axis.get('name')}={axis.get('value')}" for axis in axes)]
    whole = [
        (at, str(axis.get("name")), int(axis["value"]))
        for at, axis in enumerate(axes, 1)
        if axis.get("type") == "int64" and re.fullmatch("[0-9]{1,19}", str(axis.get("value")))
    ]
    if not whole:
        return Label("/".join(parts))
    at, axis_name, size = next((axis for axis in whole if _SIZE_AXIS.search(axis[1])), whole[0])
    return Label("/".join(parts), "/".join([*parts[:at], f"{axis_name}=*", *parts[at + 1 :]]), size)


def _row(line: int, label: Label, state: dict[str, Any]) -> Row:
    values = {
        str(summary.get("tag")): value_of(datum.get("value"))
        for summary in objects(line, state, "summaries")
        for datum in objects(line, summary, "data")
        if datum.get("name") == "value"
    }
    if not (main := next((tag for tag in _TIMES if tag in values), None)):
        raise Unreadable(f"{quoted(label.name)} has no mean time", line)
    row = Row(line, label, values.pop(main), "s")
    return row.beside((word, values.get(tag), unit) for tag, word, unit in _COMPANIONS)
