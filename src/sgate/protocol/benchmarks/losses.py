"""What one metric's pairs show. A loss is a pair's log ratio, signed so that worse is positive."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress
from operator import not_
from statistics import median

from sgate.protocol.benchmarks.intervals import Estimate, critical, estimate

ERROR = 0.05  # of one interval, on both sides together
FEWEST = 5  # pairs for a green: so many fall on one side of their median by a chance of 1 in 32
_FEWEST_FRESH = 3  # the fewest that give an interval
_ROBUST_FROM = 8  # fewer pairs are not trimmed, nor freed of the effect of going first
_SLOW_SHARE = 0.3  # a change that slows so many of its runs must not pass for spikes
_SPIKY_PAIRS = 40  # about how many it takes to rule that out
_BLIND_PAIRS = 20  # asked for after too few to know the noise: enough to clear one spike
_LUCK = 1.28  # the standard errors that nine estimates in ten stay below


class Losses:
    """Some pairs' mean loss, which counts every run, and their trimmed mean, which bears spikes."""

    def __init__(self, losses: Sequence[float], base_first: Sequence[int], limit: float) -> None:
        """`limit` is the threshold, as a loss."""
        self._limit, self._count = limit, len(losses)
        robust, fitted = self._count >= _ROBUST_FROM, 0
        if robust and 0 < sum(base_first) < self._count:
            after, before = list(compress(losses, base_first)), list(compress(losses, map(not_, base_first)))
            shift, fitted = (median(after) - median(before)) / 2, 1
            losses = [each - shift for each in after] + [each + shift for each in before]
        self._ordered = ordered = sorted(losses)
        self.plain = estimate(ordered, 0, fitted, limit)
        self._cut = (self._count - 2) // 4 if robust else 0  # nearly a quarter at each end
        self.trimmed = estimate(ordered, self._cut, fitted, limit)
        fence = max(limit - self.trimmed.mean, 2.5 * self._deviation(self.trimmed)) + 1e-9
        self._slow = self._count - bisect_right(ordered, self.trimmed.mean + fence)
        self._fast = bisect_left(ordered, self.trimmed.mean - fence)

    def best(self) -> Estimate:
        """The estimate that rules out most loss. It leaves slow runs out only if they pass for spikes."""
        if self._only_spikes() and (
            self.trimmed.high(ERROR) < self.plain.high(ERROR) or self.trimmed.mean > self._limit
        ):
            return self.trimmed
        return self.plain

    def within(self) -> bool:
        """Whether a loss beyond the threshold is ruled out.

        That takes no allowance for other metrics: a wrong green needs this error in the metric that lost.
        """
        # The base's spikes must not make up for a loss in all other pairs.
        return self._count >= FEWEST and max(self.best().high(ERROR), self.trimmed.mean) <= self._limit

    def beyond(self, metrics: int) -> Estimate | None:
        """The estimate that shows a loss beyond the threshold, allowing for so many metrics."""
        for each in (self.trimmed, self.plain):
            if each.low(ERROR / metrics) > self._limit and each.size >= _fewest_for_alarm(metrics):
                return each
        return None

    def confirm(self) -> bool:
        """Whether these pairs, being fresh, show a loss by themselves, and put it beyond the threshold."""
        return any(each.mean > self._limit and each.low(ERROR) > 0 for each in (self.trimmed, self.plain))

    def noise(self, shown: Estimate) -> float | None:
        """The spread of one measurement, as a share of its value."""
        return self._deviation(shown) / math.sqrt(2) if self._count > 1 else None

    def needed(self, metrics: int) -> int:
        """How many pairs would probably decide, in a new comparison."""
        needed = self._needed(self.plain, metrics)
        if not self._lopsided():
            # Among few pairs, spikes may fill more than a quarter by chance. Among many they will not.
            cut = self._cut if self._count >= _SPIKY_PAIRS else self._count // 3
            core = estimate(self._ordered, cut, 0, self._limit)
            needed = min(needed, max(self._needed(core, metrics), _SPIKY_PAIRS))
        return max(needed, self._count * 3 // 2, _BLIND_PAIRS if self._count < FEWEST else 0)

    def _needed(self, known: Estimate, metrics: int) -> int:
        # The distance from the threshold is uncertain itself. If unknown, it is taken as equal code's.
        unsure = known.standard_error
        distance = abs(known.mean - self._limit)
        distance = max(distance - 2 * unsure, min(self._limit, max(distance, unsure)))
        deviation = self._deviation(known) * (1 + 1 / math.sqrt(2 * self._count))  # it may have been luck

        def pairs_for(distance: float, error: float, pairs: int) -> int:
            while pairs < 1e6 and not (critical(pairs, error) + _LUCK) * deviation < distance * pairs**0.5:
                pairs += 1 + pairs // 10
            return pairs

        if known.mean <= self._limit:
            return pairs_for(distance, ERROR, FEWEST)
        fresh = pairs_for(self._limit + distance, ERROR, _FEWEST_FRESH)
        return pairs_for(distance, ERROR / metrics, _fewest_for_alarm(metrics)) + fresh

    def _deviation(self, known: Estimate) -> float:
        return known.standard_error * math.sqrt(self._count)

    def _only_spikes(self) -> bool:
        """Whether the change has no more outlying runs than the base, or else fewer than `_SLOW_SHARE` more.

        The second is a test by betting: the stake grows with each pair that is not the change's outlier.
        """
        usual = self._count - self._slow - self._fast
        bets = ((self._slow, 0), (usual, 1), (self._fast, 2))
        wealth = sum(count * math.log(payoff + _SLOW_SHARE) for count, payoff in bets)
        return self._slow <= self._fast or (wealth >= math.log(2 / ERROR) and not self._lopsided())

    def _lopsided(self) -> bool:
        """Whether the change has too many more outlying runs for chance: three standard deviations."""
        return self._slow - self._fast > 3 * math.sqrt(self._slow + self._fast)


def _fewest_for_alarm(metrics: int) -> int:
    # Equal code that prints two values looks worse by just the same amount in up to one pair of four.
    return math.ceil(math.log(8 * metrics, 4))
