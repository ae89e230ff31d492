"""Plots as plain data, which the template plot.html draws as SVG.

All places are percentages, so a plot fills any width while its text keeps its size. Charting libraries
scale the text with the picture, and write inline styles, which the pages' security policy forbids.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sgate.report.quantities import axis_label, percent, size_label

_MOST_TICKS = 6
_CHARACTER, _LEAST_GAP = 3, 10  # in percent of a plot's width on a phone
_MARGIN = 0.06  # of an axis, at each end
_LEAST_SPAN = 0.1  # of the values' size: a closer look would make noise seem a change
_LOG_FROM = 20  # times the least value
_LEAST, _GREATEST = 1e-100, 1e100  # keep the arithmetic finite
_FARTHEST_LOSS = 0.5  # or one great loss would squeeze all others into a dot


@dataclass(frozen=True)
class Axis:
    """A range of values, with the labels of some. On a logarithmic axis all are positive."""

    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    log: bool = False

    def at(self, value: float) -> float:
        """A value's place in percent, from the low end. One far outside the range is put at 0 or 100."""
        scale: Callable[[float], float] = (lambda each: math.log(max(each, _LEAST))) if self.log else float
        span = scale(self.high) - scale(self.low)
        share = (scale(value) - scale(self.low)) / span if span else 0.5
        return round(100 * min(1, max(0, _MARGIN + share * (1 - 2 * _MARGIN))), 2)


@dataclass(frozen=True)
class Point:
    """One value of a line. `title` shows under the pointer, and `href` makes it a link."""

    x: float
    y: float
    title: str = ""
    href: str = ""
    state: str = ""  # a state or outcome, such as "slower": its sign and colour then stand for the dot
    band: tuple[float, float] | None = None  # the line is shaded between these values


@dataclass(frozen=True)
class Line:
    """Points in the order of x. A reference is dashed and grey, with hollow dots."""

    points: Sequence[Point]
    is_reference: bool = False


@dataclass(frozen=True)
class Plot:
    """Lines over two axes. Each of the `levels` is a value of y with a dashed rule."""

    x: Axis
    y: Axis
    lines: Sequence[Line]
    levels: Sequence[float] = ()


def value_axis(values: Iterable[float], unit: str) -> Axis:
    """An axis for one or more measured values. It is logarithmic if they differ manyfold."""
    ordered = sorted(min(value, _GREATEST) for value in values)
    low, high = ordered[0], ordered[-1]
    if log := low >= _LEAST and high >= _LOG_FROM * low:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1, 2, 5) if high < 100 * low else (1, 3) if high < 1000 * low else (1,)
        rounds = [step * 10.0**power for power in powers for step in steps]
        ticks = _thinned([each for each in rounds if low <= each <= high])
    else:
        lacking = max(0, _LEAST_SPAN * high - (high - low)) / 2 if high >= _LEAST else 1
        low, high = max(0, low - lacking), high + lacking
        ticks = _round_values(low, high)
    return Axis(low, high, [(tick, axis_label(tick, unit)) for tick in ticks], log)


def size_axis(sizes: Iterable[int]) -> Axis:
    """A logarithmic axis for a curve's sizes, of which 0 is drawn at `size_place(0)`."""
    ordered = sorted(set(sizes))
    ticks = [(size_place(size), size_label(size)) for size in ordered]
    axis = Axis(ticks[0][0], ticks[-1][0], log=True)
    apart, gap = ticks[:1], max(_LEAST_GAP, _CHARACTER * max(len(label) for _, label in ticks))
    for tick in ticks:
        if axis.at(tick[0]) - axis.at(apart[-1][0]) >= gap:
            apart.append(tick)
    return Axis(axis.low, axis.high, apart, log=True)


def size_place(size: int) -> float:
    return min(max(size, 0.5), _GREATEST)


def loss_axis(losses: Iterable[float], threshold: float, reach: float = 0) -> Axis:
    """An axis for losses, as shares of the base's value. It holds the threshold, and a gain as great.

    Great losses and gains are left off, unless they are within `reach`.
    """
    reach = max(_FARTHEST_LOSS, 2 * threshold, min(reach, _GREATEST))
    ends = [*(min(reach, max(-reach, loss)) for loss in losses), -threshold, 1.5 * threshold, 0.01]
    low, high = min(ends), max(ends)
    return Axis(low, high, [(tick, percent(tick) if tick else "0") for tick in _round_values(low, high)])


def _round_values(low: float, high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(each * power for each in (1, 2, 5, 10, 20) if (high - low) / (each * power) < _MOST_TICKS)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _thinned(ticks: list[float]) -> list[float]:
    return ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]
