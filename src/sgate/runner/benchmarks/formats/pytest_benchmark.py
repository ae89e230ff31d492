"""pytest-benchmark's JSON. A test's metric is the median of its rounds, and their mean a companion."""

from __future__ import annotations

from collections.abc import Iterator

from sgate.runner.benchmarks.formats.documents import field, objects, reports
from sgate.runner.benchmarks.formats.rows import Row, named

USAGE = (
    "Run pytest with --benchmark-json=bench.json, and set `file: bench.json`: its table is not read. "
    "xdist and --benchmark-disable turn measuring off."
)


def read(text: str) -> Iterator[Row]:
    for line, report in reports(text, "benchmarks", "machine_info"):
        for test in objects(line, report, "benchmarks"):
            label = named(field(line, test, "fullname", str), "[")
            stats = field(line, test, "stats", dict)
            yield Row(line, label, stats.get("median"), "s").beside([("mean", stats.get("mean"), "s")])
