"""Each commit's chance of being the culprit, and the chance that there is none, by Bayes' rule.

A hypothesis is a culprit with a rate of failure before it and one from it on, or one rate for all commits.
The rates come from a grid. Commits between two neighbouring probed ones cannot be told apart, so the work
grows with the probed commits and hardly with the range.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

from sgate.engine.policy.bisect.probed import Probed
from sgate.protocol.testing.rates import WORSE_ODDS, log_sum

_NO_CULPRIT = 0.3  # the prior. At Google, 40% of breakages had none

# Each rate with its prior weight. Neither end is exact, so that one odd trial refutes nothing.
_NEVER, _ALWAYS = 0.001, 0.999
_BEFORE = {_NEVER: 60, 0.02: 12, 0.05: 10, 0.1: 8, 0.2: 5, 0.3: 3, 0.5: 2}
_AFTER = {0.05: 2, 0.1: 4, 0.2: 7, 0.3: 9, 0.4: 7, 0.5: 8, 0.7: 7, 0.9: 6, _ALWAYS: 50}
_EVERYWHERE = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)

_RISES = {
    (before, after): weight * other
    for before, weight in _BEFORE.items()
    for after, other in _AFTER.items()
    if after / (1 - after) >= WORSE_ODDS * before / (1 - before)
}
_LOG_PRIORS = {rise: math.log(weight / sum(_RISES.values())) for rise, weight in _RISES.items()}


@dataclass(frozen=True)
class Stretch:
    """Commits that the trials cannot tell apart, and what would follow if the culprit were one of them."""

    positions: range
    chance: float  # if there is a culprit
    before: float  # the expected rate of failure before it
    after: float


@dataclass(frozen=True)
class Odds:
    """What the trials on one node make of the hypotheses."""

    no_culprit: float
    stretches: list[Stretch]  # oldest first

    @cached_property
    def up_to(self) -> list[float]:
        """By position, the chance that the culprit is this commit or older, if there is one."""
        each = (own.chance / len(own.positions) for own in self.stretches for _ in own.positions)
        return list(accumulate(each, initial=0.0))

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
    without = log_sum([flat + _log_chance(passed, failed, rate) for rate in _EVERYWHERE])

    found: list[tuple[float, Stretch]] = []  # each with the logarithm of its weight
    passed_before = failed_before = 0
    for start, end in pairwise(sorted({0, *probed.sides, probed.last})):
        passed_before += probed.at(start).passed
        failed_before += probed.at(start).failed
        early = {rate: _log_chance(passed_before, failed_before, rate) for rate in _BEFORE}
        late = {rate: _log_chance(passed - passed_before, failed - failed_before, rate) for rate in _AFTER}
        logs = {(low, high): log + early[low] + late[high] for (low, high), log in _LOG_PRIORS.items()}
        total = log_sum(list(logs.values()))
        shares = {rise: math.exp(log - total) for rise, log in logs.items()}
        before = sum(low * share for (low, _), share in shares.items())
        after = sum(high * share for (_, high), share in shares.items())
        prior = math.log((1 - _NO_CULPRIT) * (end - start) / probed.last)
        found.append((prior + total, Stretch(range(start + 1, end + 1), 0, before, after)))

    some = log_sum([log for log, _ in found])
    stretches = [replace(stretch, chance=math.exp(log - some)) for log, stretch in found]
    return Odds(math.exp(without - log_sum([without, some])), stretches)


def _log_chance(passed: int, failed: int, rate: float) -> float:
    return failed * math.log(rate) + passed * math.log1p(-rate)
