"""The format `json`: a list of metrics that the user's own program prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sgate.protocol.benchmarks.records import Better
from sgate.runner.benchmarks.formats.documents import documents
from sgate.runner.benchmarks.formats.errors import Unreadable, quoted
from sgate.runner.benchmarks.formats.rows import Label, Row, named

USAGE = 'Print a list such as [{"name": "copy-4k", "unit": "us", "value": 1.9}].'
_KEYS = ("name", "unit", "value")


def read(text: str) -> Iterator[Row]:
    seen = set()
    for line, document in documents(text, *_KEYS):
        entries = document if isinstance(document, list) else [document]
        if not any(isinstance(entry, dict) and len(entry.keys() & _KEYS) > 1 for entry in entries):
            continue  # a log in JSON
        for entry in entries:
            row = _row(line, entry)
            if row.label.name in seen:
                fix = "Give each metric a name of its own, and print it once, from one rank."
                raise Unreadable(f"{quoted(row.label.name)} is there twice", line, fix)
            seen.add(row.label.name)
            yield row


def _row(line: int, entry: Any) -> Row:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise Unreadable(f'{quoted(entry)} needs a "name" that is a text', line)
    unit, better, label = entry.get("unit", ""), entry.get("better"), named(name)
    curve, size = entry.get("curve", label.curve), entry.get("size", label.size)
    for key, good, expected in (
        ("value", "value" in entry, "a number"),
        ("unit", isinstance(unit, str) and (unit or better), "a text"),
        ("better", better in (None, "lower", "higher"), '"lower" or "higher"'),
        ("curve", isinstance(curve, str), "a text"),
        ("size", size is None or (type(size) is int and 0 <= size < 2**70), "a whole number"),
    ):
        if not good:
            raise Unreadable(f'{quoted(name)} needs a "{key}" that is {expected}', line)
    label = Label(name, curve, size) if curve and size is not None else Label(name)
    return Row(line, label, entry["value"], unit, better and Better(better))
