"""nvbench's JSON. A state's metric is its mean time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from sgate.runner.benchmarks.formats.documents import field, objects, reports
from sgate.runner.benchmarks.formats.errors import Unreadable, WrongResult, quoted
from sgate.runner.benchmarks.formats.rows import Label, Row
from sgate.runner.benchmarks.formats.tables import is_number

USAGE = "Run the program with --json bench.json, without --profile, and set `file: bench.json`."
_TIMES = ("nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean", "nv/cpu_only/time/cpu/mean")  # the first there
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
                    yield Row(line, label, _time(line, label.name, state), "s")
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


def _time(line: int, name: str, state: dict[str, Any]) -> object:
    summaries = objects(line, state, "summaries")
    for summary in (each for tag in _TIMES for each in summaries if each.get("tag") == tag):
        for datum in objects(line, summary, "data"):
            if datum.get("name") == "value":
                value = datum.get("value")
                return float(value) if isinstance(value, str) and is_number(value) else value
    raise Unreadable(f"{quoted(name)} has no mean time", line)
