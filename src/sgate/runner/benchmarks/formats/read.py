"""Turns the output of one run of a benchmark's command into measurements."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from sgate.protocol.benchmarks.records import Measurement
from sgate.runner.benchmarks.formats import (
    google_benchmark,
    nccl_tests,
    nixlbench,
    nvbench,
    osu,
    plain_json,
    pytest_benchmark,
    ucx_perftest,
)
from sgate.runner.benchmarks.formats.errors import UNPRINTABLE, Unreadable, WrongResult, quoted
from sgate.runner.benchmarks.formats.noise import clean
from sgate.runner.benchmarks.formats.rows import Row

MAX_OUTPUT_BYTES = 128 << 20
MAX_METRICS = 2000
MAX_COMPANIONS = 12  # of each
MAX_NAME = 1000
MAX_UNIT = 40

# Each has `read`, from the clean text to rows, and `USAGE`, the cure for output that it cannot read.
_FORMATS = {
    "google-benchmark": google_benchmark,
    "pytest-benchmark": pytest_benchmark,
    "nccl-tests": nccl_tests,
    "osu": osu,
    "ucx-perftest": ucx_perftest,
    "nixlbench": nixlbench,
    "nvbench": nvbench,
    "json": plain_json,
}
# The lines by which a program reports a wrong result, wherever it prints them.
_WRONG = {"nccl-tests": nccl_tests.WRONG, "osu": osu.WRONG, "nixlbench": nixlbench.WRONG}


def read_measurements(
    format_name: str, output: bytes, *, other: bytes = b"", workspace: PurePath | None = None
) -> list[Measurement]:
    """The measurements in the output's order, then their companions: at least one, and no two of one name.

    `other` is what else the command printed, such as its standard error, and is searched for a wrong result.
    The `workspace` is taken out of names. A caller need not read more than `MAX_OUTPUT_BYTES` + 1 bytes.
    Raises `Unreadable`, always with a cure, or `WrongResult`.
    """
    if len(output) > MAX_OUTPUT_BYTES:
        fix = "Print less, or run fewer rounds."
        raise Unreadable(f"it is larger than {MAX_OUTPUT_BYTES >> 20} MiB", fix=fix)
    reader, text = _FORMATS[format_name], clean(output, workspace)
    if wrong := _WRONG.get(format_name):
        if found := wrong.search(text):
            raise WrongResult(f"it says {quoted(found[0])}", text.count("\n", 0, found.start()) + 1)
        if found := wrong.search(clean(other, workspace)):
            raise WrongResult(f"it says {quoted(found[0])}")
    try:
        measurements = _checked(reader.read(text))
        if not measurements:
            begins = f"begins with {quoted(text.lstrip()[:80])}" if text.strip() else "is empty"
            raise Unreadable(f"it holds no metric in the format `{format_name}`, and {begins}")
    except Unreadable as error:
        error.fix = error.fix or reader.USAGE
        raise
    return measurements


def _checked(rows: Iterable[Row]) -> list[Measurement]:
    """Applies the limits, and numbers the rows that repeat a name, as from a second run of a program."""
    by_name: dict[str, Measurement] = {}
    companions: dict[str, Measurement] = {}
    for row in rows:
        if len(by_name) == MAX_METRICS:
            fix = "Measure fewer things, or spread them over several jobs."
            raise Unreadable(f"it holds more than {MAX_METRICS:,} metrics", row.line, fix)
        if not _is_fit(row):
            fix = f"A name may have {MAX_NAME:,} characters and a unit {MAX_UNIT}, and no control characters."
            raise Unreadable(f"the name or unit of {quoted(row.label.name)} cannot be used", row.line, fix)
        times, end = 1, ""
        while row.label.name + end in by_name:
            times += 1
            end = f"#{times}"
        main, *others = (
            each._replace(label=each.label.plus(end)).measurement()
            for each in filter(_is_fit, [row, *row.companions[:MAX_COMPANIONS]])
        )
        by_name[main.metric.name] = main
        companions.update({each.metric.name: replace(each, companion_of=main.metric.name) for each in others})
    return [*by_name.values(), *(each for name, each in companions.items() if name not in by_name)]


def _is_fit(row: Row) -> bool:
    name, curve, _ = row.label
    too_long = max(len(name), len(curve)) > MAX_NAME or len(row.unit) > MAX_UNIT
    return bool(name) and not too_long and not UNPRINTABLE.search(name + curve + row.unit)
