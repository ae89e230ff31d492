"""Makes measurements of what the formats find: checks values, and tells curves and sizes from names."""

from __future__ import annotations

import json
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from sgate.protocol.benchmarks.records import Better, Measurement, Metric
from sgate.protocol.benchmarks.units import better_of
from sgate.runner.benchmarks.formats.errors import Unreadable, quoted

# A number that is a word, as in `copy-4k`, `BM_sort/1024` or `test_copy[64KiB]`, but not in `fp16` or `0.5`.
_SIZE = re.compile(
    r"(?<![^\W_])(?<!\d\.)(?<!iterations:)(?<!repeats:)([0-9]{1,12})(?:([kKmMgG])i?)?[bB]?(?![^\W_]|\.\d)"
)


class Label(NamedTuple):
    """A metric's name, and its place on a curve."""

    name: str
    curve: str = ""
    size: int | None = None

    def plus(self, end: str) -> Label:
        return Label(self.name + end, self.curve and self.curve + end, self.size)


class Row(NamedTuple):
    """A value as a format found it, not yet checked."""

    line: int
    label: Label
    value: object
    unit: str
    better: Better | None = None  # None is the unit's
    companions: Sequence[Row] = ()  # its further columns

    def beside(self, columns: Iterable[tuple[str, object, str]], stem: Label | None = None) -> Row:
        """The row with companions, each a word for the name's end, a value and a unit.

        One is left out if it has no direction or no usable value, as with `N/A`.
        """
        label = stem or self.label.plus("/")
        rows = (Row(self.line, label.plus(word), value, unit) for word, value, unit in columns)
        return self._replace(companions=[row for row in rows if _is_value(row.value) and better_of(row.unit)])

    def measurement(self) -> Measurement:
        name, value = self.label.name, self.value
        if not _is_value(value):
            problem = f"{quoted(name)} has the value {json.dumps(value)[:40]}"
            raise Unreadable(problem, self.line, "A value must be a finite number, and not negative.")
        better = self.better or better_of(self.unit)
        if not better:
            problem = f"{quoted(name)} has the unit {quoted(self.unit)}, which is neither a time nor a rate"
            raise Unreadable(problem, self.line, 'Add "better": "lower" or "higher", in the format `json`.')
        metric = Metric(name, self.unit, better, self.label.curve, self.label.size)
        return Measurement(metric, float(cast(float, value)))


def _is_value(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and 0 <= value < 1e100


def medians(rows: Iterable[Row]) -> list[Row]:
    """One row for each name, with the median of its repetitions and of their companions."""
    by_label: dict[Label, list[Row]] = {}
    for row in rows:
        by_label.setdefault(row.label, []).append(row)
    return [
        same[0]._replace(
            value=statistics.median(row.measurement().value for row in same),
            companions=medians(each for row in same for each in row.companions),
        )
        for same in by_label.values()
    ]


def sized(parts: Iterable[str], size: int | None) -> Label:
    """The label of a table's row: the parts that are not empty, and then the size, with `/` between."""
    given = [part for part in parts if part]
    if size is None:
        return Label("/".join(given))
    return Label("/".join([*given, str(size)]), "/".join([*given, "*"]), size)


def named(name: str, after: str = "") -> Label:
    """The label for a name that the user chose: `copy-4k` is at 4096 on the curve `copy-*`.

    Of the numbers behind the first `after`, the size is the first with a unit, else the first of all.
    """
    found = list(_SIZE.finditer(name, name.find(after), 1000)) if after in name else []
    if not found:
        return Label(name)
    match = next((each for each in found if not each[0].isdigit()), found[0])
    power = " kmg".index((match[2] or " ").lower())
    return Label(name, f"{name[: match.start()]}*{name[match.end() :]}", int(match[1]) * 1024**power)


def preferring(exact: Iterable[Row], rounded: Iterable[Row]) -> Iterator[Row]:
    """The rows of a program's JSON, then those of its tables that the JSON lacks: a script may print both."""
    names = set()
    for row in exact:
        names.add(row.label.name)
        yield row
    yield from (row for row in rounded if row.label.name not in names)
