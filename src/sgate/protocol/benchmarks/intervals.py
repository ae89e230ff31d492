"""Intervals for a mean that stay valid however often they are looked at: confidence sequences.

They are those of the sequential t-test with a Gaussian mixture (Wang and Ramdas, arXiv 2310.03722, after
Lai 1976), which is exact for normal noise. For a trimmed mean, Yuen's standard error takes the place of
the usual one, which is an approximation.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

# The mixture's precision, c² in the paper. It is low, so that a clear effect shows in 3 values.
_PRECISION = 0.04


@lru_cache(maxsize=4096)
def critical(count: int, error: float) -> float:
    """An interval's half width in standard errors, for `count` values; infinite if they are too few.

    `error` is the chance that the interval misses the mean at any count, half of it on each side.
    """
    if count < 2:
        return math.inf
    weight = count + _PRECISION
    root = (error**2 * _PRECISION / weight) ** (1 / count)
    room = root * weight - _PRECISION
    return math.sqrt((count - 1) * weight * (1 - root) / room) if room > 0 else math.inf


class Estimate(NamedTuple):
    """A mean, plain or trimmed, and how well it is known."""

    mean: float
    standard_error: float
    size: int  # the values that count: one more than the degrees of freedom

    def radius(self, error: float) -> float:
        factor = critical(self.size, error)
        return factor * self.standard_error if factor < math.inf else factor

    def low(self, error: float) -> float:
        return self.mean - self.radius(error)

    def high(self, error: float) -> float:
        return self.mean + self.radius(error)


def estimate(ordered: list[float], cut: int, fitted: int, against: float) -> Estimate:
    """The mean of sorted values without `cut` at each end, to be tested `against` a number.

    `fitted` other terms were taken out of the values.
    """
    kept = ordered[cut : len(ordered) - cut]
    mean = sum(kept) / len(kept)
    winsorized = kept[:1] * cut + kept + kept[-1:] * cut
    spread = math.dist(winsorized, [sum(winsorized) / len(ordered)] * len(ordered))
    # Rounded values may be all alike once trimmed. So those cut off still count, up to the distance tested.
    reach, ends = abs(mean - against), ordered[:cut] + ordered[len(ordered) - cut :]
    spread = max(spread, math.hypot(*[min(abs(each - mean), reach) for each in ends]))
    size = len(kept) - fitted
    return Estimate(mean, spread / math.sqrt(max(size * (size - 1), 1)), size)
