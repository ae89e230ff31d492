"""Each commit's chance of being the culprit, and the chance that there is none, by Bayes' rule.

A hypothesis is a culprit with a rate of failure before it and one from it on, or one rate for all commits.
The rates come from a grid. Commits between two neighbouring probed ones cannot be told apart, so the work
grows with the probed commits and hardly with the range.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate, pairwise

from sgate.engine.policy.bisect.probed import Probed

_NO_CULPRIT = 0.3  # the prior. At Google, 40% of breakages had none
_CLEARLY_WORSE = 4  # a culprit multiplies the odds of a failure by at least this

# Each rate with its prior weight. Neither end is exact, so that one odd trial refutes nothing.
_NEVER, _ALWAYS = 0.001, 0.999
_BEFORE = {_NEVER: 60, 0.02: 12, 0.05: 10, 0.1: 8, 0.2: 5, 0.3: 3, 0.5: 2}
_AFTER = {0.05: 2, 0.1: 4, 0.2: 7, 0.3: 9, 0.4: 7, 0.5: 8, 0.7: 7, 0.9: 6, _ALWAYS: 50}
_EVERYWHERE = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)

_RISES = {
    (before, after): weight * other
    for before, weight in _BEFORE.items()
    for after, other in _AFTER.items()
    if after / (1 - after) >= _CLEARLY_WORSE * before / (1 - before)
}
_LOG_PRIORS = {rise: math.log(weight / sum(_RISES.values())) for rise, weight in _RISES.items()}


@dataclass(frozen=True)
class Odds:
    """What the trials on one node make of the hypotheses."""

    no_culprit: float
    up_to: list[float]  # by position, the chance that the culprit is this commit or older, if there is one
    before: float  # the expected rate of failure before the culprit
    after: float

    def within(self, positions: range) -> float:
        """The chance that there is a culprit, and that it is one of these."""
        return (1 - self.no_culprit) * (self.up_to[positions[-1]] - self.up_to[positions[0] - 1])

    def quantile(self, share: float) -> int:
        """The oldest commit up to which the culprit lies with this chance, if there is one."""
        return min(max(bisect_left(self.up_to, share - 1e-9), 1), len(self.up_to) - 1)

    @property
    def suspected(self) -> range:
        """The commits that are not ruled out."""
        return range(self.quantile(0.005), self.quantile(0.995) + 1)


def odds_of(probed: Probed) -> Odds:
    """Weigh the hypotheses by a node's trials."""
    passed = sum(side.passed for side in probed.sides.values())
    failed = sum(side.failed for side in probed.sides.values())
    flat = math.log(_NO_CULPRIT / len(_EVERYWHERE))
    without = [flat + _log_chance(passed, failed, rate) for rate in _EVERYWHERE]

    # Each stretch holds the culprits that have the same trials before them.
    edges = list(pairwise(sorted({0, *probed.sides, probed.last})))
    stretches: list[list[float]] = []
    passed_before = failed_before = 0
    for start, end in edges:
        passed_before += probed.at(start).passed
        failed_before += probed.at(start).failed
        prior = math.log((1 - _NO_CULPRIT) * (end - start) / probed.last)
        early = {rate: _log_chance(passed_before, failed_before, rate) for rate in _BEFORE}
        late = {rate: _log_chance(passed - passed_before, failed - failed_before, rate) for rate in _AFTER}
        stretches.append([prior + log + early[low] + late[high] for (low, high), log in _LOG_PRIORS.items()])

    top = max(map(max, stretches))
    weights = [[math.exp(log - top) for log in stretch] for stretch in stretches]
    by_rise = [sum(column) for column in zip(*weights, strict=True)]
    total = sum(by_rise)
    each = [0.0]
    for (start, end), stretch in zip(edges, weights, strict=True):
        each += [sum(stretch) / total / (end - start)] * (end - start)
    none = sum(math.exp(min(log - top, 500)) for log in without)
    return Odds(
        no_culprit=none / (none + total),
        up_to=list(accumulate(each)),
        before=sum(low * weight for (low, _), weight in zip(_RISES, by_rise, strict=True)) / total,
        after=sum(high * weight for (_, high), weight in zip(_RISES, by_rise, strict=True)) / total,
    )


def _log_chance(passed: int, failed: int, rate: float) -> float:
    return failed * math.log(rate) + passed * math.log1p(-rate)
