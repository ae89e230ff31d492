"""The format `json`: a list of metrics that the user's own program prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sgate.protocol.benchmarks.records import Better
from sgate.runner.benchmarks.formats.errors import Unreadable
from sgate.runner.benchmarks.formats.output import Row, documents, quoted, row, size_in

USAGE = 'Print a list such as [{"name": "copy-4k", "unit": "us", "value": 1.9}].'
_KEYS = ("name", "unit", "value")


def read(text: str) -> Iterator[Row]:
    seen = set()
    for line, document in documents(text, "|".join(_KEYS)):
        entries = document if isinstance(document, list) else [document]
        if not any(isinstance(entry, dict) and len(entry.keys() & _KEYS) > 1 for entry in entries):
            continue  # a log in JSON
        for entry in entries:
            found = _metric(line, entry)
            if entry["name"] in seen:
                raise Unreadable(
                    f"{quoted(entry['name'])} is there twice",
                    line,
                    "Give each metric a name of its own, and print it once, from one rank.",
                )
            seen.add(entry["name"])
            yield found


def _metric(line: int, entry: Any) -> Row:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise Unreadable(f'{quoted(entry)} has no "name" that is a text', line, USAGE)
    unit, better = entry.get("unit", ""), entry.get("better")
    curve, size = size_in(name)
    curve, size = entry.get("curve", curve), entry.get("size", size)
    for key, good, expected in (
        ("value", "value" in entry, "a number"),
        ("unit", isinstance(unit, str) and (unit or better), "a text"),
        ("better", better in (None, "lower", "higher"), '"lower" or "higher"'),
        ("curve", isinstance(curve, str), "a text"),
        ("size", size is None or (type(size) is int and 0 <= size < 2**63), "a whole number"),
    ):
        if not good:
            raise Unreadable(f'the "{key}" of {quoted(name)} must be {expected}', line, USAGE)
    if size is None or not curve:
        curve, size = "", None
    return row(line, name, entry["value"], unit, curve, size, better and Better(better))
