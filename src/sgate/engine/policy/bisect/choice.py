"""Picks the commits and the number of trials that tell most about the culprit for the seconds they cost."""

from __future__ import annotations

import math
from functools import cache

from sgate.engine.policy.bisect.odds import Odds
from sgate.engine.policy.bisect.probed import Probed

_TRIALS = (1, 2, 3, 5, 8, 12, 20, 30, 50)


def best_probes(probed: Probed, odds: Odds, width: int) -> dict[int, int]:
    """The trials to run next, by position: of one commit, or of up to `width` while many are suspected."""
    costs = probed.costs

    @cache
    def chances(trials: int) -> list[tuple[float, float]]:
        """For each number of failures, its chance before the culprit and from it on."""
        return [
            (_binomial(failed, trials, odds.before), _binomial(failed, trials, odds.after))
            for failed in range(trials + 1)
        ]

    def worth(position: int, trials: int) -> float:
        fixed_s = costs.again_s if position in probed.by_position else costs.first_s
        told = _information(odds.up_to[position], chances(trials)) * _may_build(probed, position)
        return told / (fixed_s + trials * costs.trial_s)

    choices = [(position, trials) for position in _candidates(probed, odds) for trials in _TRIALS]
    best, trials = max(choices, key=lambda choice: worth(*choice))
    shares = [step / (width + 1) for step in range(1, width + 1)]
    spread = {odds.quantile(share) for share in shares} - set(probed.by_position)
    return dict.fromkeys(sorted(spread) if len(spread) > 1 else [best], trials)


def _candidates(probed: Probed, odds: Odds) -> list[int]:
    """The commits around the middle of the chances, and on each side the nearest that is built already."""
    middle = odds.quantile(0.5)
    found = {odds.quantile(share) - back for share in (0.1, 0.25, 0.5, 0.75, 0.9) for back in (0, 1)}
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


def _information(from_culprit_on: float, chances: list[tuple[float, float]]) -> float:
    """The mutual information of a probe's failures and of the side of the culprit that its commit is on."""
    late = min(max(from_culprit_on, 0), 1)
    told = 0.0
    for if_early, if_late in chances:
        overall = (1 - late) * if_early + late * if_late
        for share, chance in ((1 - late, if_early), (late, if_late)):
            if share * chance > 0:
                told += share * chance * math.log(chance / overall)
    return told


def _binomial(failed: int, trials: int, rate: float) -> float:
    return math.comb(trials, failed) * rate**failed * (1 - rate) ** (trials - failed)
