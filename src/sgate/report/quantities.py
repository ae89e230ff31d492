"""Measured values, shares and sizes as people read them: three digits at most, in a unit that suits them."""

from __future__ import annotations

from sgate.protocol.benchmarks.units import convert, readable_unit
from sgate.report.formatting import shortened

_LONGEST_UNIT = 20
_ROUNDED_UP = 1000 / 999.5  # 999.7 ns is 1.00 us
_MULTIPLES = ("", "k", "M", "G", "T")


def quantity(value: float, unit: str, like: float | None = None) -> str:
    """A value with its unit, such as `1.90 ms` for 1900 `us`, in the unit that suits `like` or itself."""
    number, unit = _scaled(value, unit, like or value)
    return f"{number} {shortened(unit, _LONGEST_UNIT)}".rstrip()


def axis_label(value: float, unit: str) -> str:
    """A round value in few characters. Only a unit that changes along an axis is named."""
    number, unit = _scaled(value, unit if is_scaled(unit) else "", value, zeros=False)
    return f"{number} {unit}".rstrip() if value else "0"


def is_scaled(unit: str) -> bool:
    """Whether values of this unit are shown in larger and smaller ones."""
    return readable_unit(1e-9, unit) != readable_unit(1e9, unit)


def _scaled(value: float, unit: str, like: float, zeros: bool = True) -> tuple[str, str]:
    if is_scaled(unit):
        shown = readable_unit(like * _ROUNDED_UP, unit)
        return _digits(convert(value, unit, shown) or 0, zeros), shown
    step = sum(like * _ROUNDED_UP >= 1000**step for step in range(1, len(_MULTIPLES)))
    return _digits(value / 1000**step, zeros) + _MULTIPLES[step], unit


def _digits(number: float, zeros: bool) -> str:
    if 999.5 <= number < 1e6:
        return f"{float(f'{number:.3g}'):,.0f}"
    return f"{number:#.3g}".rstrip(".") if zeros and number else f"{number:.3g}"


def percent(share: float) -> str:
    """The size of a share, without its sign: `0.4%`, `5%`, `23%`."""
    size = 100 * abs(share)
    return f"{_digits(round(size, 1 if size < 10 else 0), zeros=False)}%"


def size_label(size: int) -> str:
    """A place on a curve, exactly: `4K` for 4096, and `1,000` for 1000."""
    step = max(step for step in range(len(_MULTIPLES)) if size % 1024**step == 0) if size else 0
    return f"{size // 1024**step:,}{_MULTIPLES[step].upper()}"
