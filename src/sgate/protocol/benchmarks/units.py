"""The units of time and of rate: their spellings, how they convert, and which direction is better."""

from __future__ import annotations

import re
from typing import NamedTuple

from sgate.protocol.benchmarks.records import Better

_SECONDS = {
    spelling: seconds
    for spellings, seconds in (
        ("ps psec picosecond", 1e-12),
        ("ns nsec nanosecond", 1e-9),
        ("us usec microsecond \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s", 1e-6),
        ("ms msec millisecond", 1e-3),
        ("s sec second", 1.0),
        ("min minute", 60.0),
        ("h hr hour", 3600.0),
        ("day", 86400.0),
    )
    for spelling in spellings.split()
}
_PREFIXES = {"": 1.0, "k": 1e3}
for _power, _letter in enumerate("KMGTP", 1):
    _PREFIXES.update({_letter: 1000.0**_power, _letter + "i": 1024.0**_power})
# What may carry a prefix, without its plural. Anything else is counted as it is spelled.
_COUNTED = re.compile(r"(k|[KMGTP]i?)? ?(B|b|(?i:byte|bit|flop|op|item|elem|msg|token|))s?")
_BYTES = {"B": 1.0, "byte": 1.0, "b": 1 / 8, "bit": 1 / 8}
# Rates that are written without a slash.
_ONE_WORD = re.compile(r"(.?i?(?:flop|op))s|(.?i?(?:b|io|[fpqrt]|u))ps|(.?)hz", re.IGNORECASE)
_LADDERS = (
    ("s", "ms", "us", "ns"),
    ("TB/s", "GB/s", "MB/s", "kB/s", "B/s"),
    ("TiB/s", "GiB/s", "MiB/s", "KiB/s", "B/s"),
)


class _Unit(NamedTuple):
    quantity: str  # the plain unit, such as `s`, `s/op` or `B/s`: equal where units convert
    factor: float  # how many of that it is
    better: Better


def better_of(unit: str) -> Better | None:
    """Lower for a time (`us`, `ms/token`), higher for a rate (`GB/s`, `TFLOPS`), and None for the rest."""
    known = _parse(unit)
    return known.better if known else None


def convert(value: float, unit: str, to: str) -> float | None:
    """A value in another unit, or None if the two do not measure the same."""
    if unit == to:
        return value
    have, want = _parse(unit), _parse(to)
    return value * have.factor / want.factor if have and want and have.quantity == want.quantity else None


def readable_unit(value: float, unit: str) -> str:
    """The unit to show a value in: `ms` for 2,500,000 `ns`. One that has no larger or smaller form stays."""
    for ladder in _LADDERS:
        if value and unit in ladder:
            return next((each for each in ladder if (convert(value, unit, each) or 0) >= 1), ladder[-1])
    return unit


def _parse(unit: str) -> _Unit | None:
    unit = re.sub(r"[ _]per[ _]", "/", unit.strip())
    if word := _ONE_WORD.fullmatch(unit):
        unit = "".join(word.groups("")) + "/s"
    first, *per = (part.strip() for part in unit.split("/"))
    if (seconds := _seconds(first)) and per == ["day"]:  # simulated time, as molecular dynamics gives it
        return _Unit("s/day", seconds, Better.HIGHER)
    if seconds:
        return _Unit("/".join(["s", *per]), seconds, Better.LOWER) if not any(map(_seconds, per)) else None
    times = [seconds for seconds in map(_seconds, per) if seconds]
    if len(times) != 1:
        return None
    factor = 1.0
    if counted := _COUNTED.fullmatch(first):
        prefix, first = counted.groups("")
        first = first if first == "B" else first.lower()
        factor = _PREFIXES[prefix] * _BYTES.get(first, 1)
        first = "B" if first in _BYTES else first
    others = [part for part in per if not _seconds(part)]
    return _Unit("/".join([first, "s", *others]), factor / times[0], Better.HIGHER)


def _seconds(spelling: str) -> float | None:
    if spelling.startswith("M") and len(spelling) == 2:  # mega, not milli
        return None
    spelling = spelling.lower()
    return _SECONDS.get(spelling) or (_SECONDS.get(spelling[:-1]) if re.search("..s$", spelling) else None)
