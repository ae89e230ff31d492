"""Picks the commit and the number of trials that tell most about the culprit for the seconds they cost."""

from __future__ import annotations

import math
from functools import cache

from sgate.engine.policy.bisect.odds import Odds
from sgate.engine.policy.bisect.probed import Probed

_TRIALS = (1, 2, 3, 5, 8, 12, 20, 30, 50)
_NEGLIGIBLE = 1e-5


def best_probe(probed: Probed, odds: Odds) -> dict[int, int]:
    """The trials to run next, by position."""
    costs = probed.costs

    def worth(position: int, trials: int) -> float:
        fixed_s = costs.again_s if position in probed.by_position else costs.first_s
        told = _information(_rates_at(odds, position), trials) * _may_build(probed, position)
        return told / (fixed_s + trials * costs.trial_s)

    choices = [(position, trials) for position in _candidates(probed, odds) for trials in _TRIALS]
    best, trials = max(choices, key=lambda choice: worth(*choice))
    return {best: trials}


def _candidates(probed: Probed, odds: Odds) -> list[int]:
    """Commits that split the chances, the ends, and beside the middle the nearest that are built already."""
    middle = odds.quantile(0.5)
    found = {odds.quantile(share) - back for share in (0.01, 0.25, 0.5, 0.75, 0.99) for back in (0, 1)}
    found |= {0, probed.last}
    usable = [position for position in range(probed.last + 1) if position not in probed.passed_over]
    for positions in (usable, [position for position in usable if position in probed.sides]):
        found.update([position for position in positions if position < middle][-1:])
        found.update([position for position in positions if position >= middle][:1])
    return sorted(found - set(probed.passed_over))


def _may_build(probed: Probed, position: int) -> float:
    """A guess at the chance that a commit can be tested. Those that cannot tend to come in a row."""
    if position in probed.sides or not probed.passed_over:
        return 1
    distance = min(abs(position - other) for other in probed.passed_over)
    return 1 - 0.6**distance


def _rates_at(odds: Odds, position: int) -> list[tuple[float, float]]:
    """For each place where the culprit may be, its chance and how often this commit would then fail."""
    rates = []
    for stretch in odds.stretches:
        reached = min(max((position + 1 - stretch.positions.start) / len(stretch.positions), 0), 1)
        rates += [(stretch.chance * reached, stretch.after), (stretch.chance * (1 - reached), stretch.before)]
    return [(chance, round(rate, 3)) for chance, rate in rates if chance > _NEGLIGIBLE]


def _information(rates: list[tuple[float, float]], trials: int) -> float:
    """The mutual information of a probe's number of failures and the culprit's place."""
    total = sum(chance for chance, _ in rates)
    overall, noise = [0.0] * (trials + 1), 0.0
    for chance, rate in rates:
        counts, entropy = _binomial(trials, rate)
        overall = [so_far + chance / total * own for so_far, own in zip(overall, counts, strict=True)]
        noise += chance / total * entropy
    return _entropy(overall) - noise


@cache
def _binomial(trials: int, rate: float) -> tuple[list[float], float]:
    """The chance of each number of failures, and the entropy of that number."""
    counts = [
        math.comb(trials, each) * rate**each * (1 - rate) ** (trials - each) for each in range(trials + 1)
    ]
    return counts, _entropy(counts)


def _entropy(chances: list[float]) -> float:
    return -sum(chance * math.log(chance) for chance in chances if chance)
