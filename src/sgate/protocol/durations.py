"""Parses and formats durations, as people (`2h30m`) and Slurm (`1-12:00:00`) write them."""

from __future__ import annotations

import re

_UNITS_S = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST_S = 100 * 365 * 86400  # far longer ones overflow clocks and timers
_PART = r"(\d+(?:\.\d+)?) ?([dhms]) ?"
_SLURM = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)


def parse_duration(text: str) -> float | None:
    """Seconds, or None if `text` is no duration."""
    seconds = _seconds(text.strip().lower())
    return seconds if seconds is not None and seconds <= _LONGEST_S else None


def _seconds(text: str) -> float | None:
    if re.fullmatch(f"(?:{_PART})+", text, re.ASCII):
        return sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(_PART, text))
    match = _SLURM.fullmatch(text)
    if not match:
        return None
    days, *clock = match.groups()
    # Without days, Slurm reads one or two numbers as minutes and seconds.
    units = "hms" if days or clock[2] else "ms"
    seconds = sum(float(number or 0) * _UNITS_S[unit] for number, unit in zip(clock, units))
    return seconds + float(days or 0) * _UNITS_S["d"]


def format_duration(seconds: float) -> str:
    """A duration in its two largest units, such as `2h30m`. Times from two clocks may give less than 0s."""
    if seconds < 10:
        return f"{round(max(0, seconds), 1):g}s"
    left, parts = round(seconds), list[str]()
    for unit, size in _UNITS_S.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])
