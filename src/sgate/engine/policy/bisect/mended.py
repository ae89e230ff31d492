"""Passes over a break that was mended within the range, since it is not why the bad end fails.

Halving a range never looks between two commits that fail, so it would miss a fix there. A revert at least
gives itself away by its subject.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

from sgate.engine.policy.bisect.on_node import Pattern, Shown, search_on
from sgate.engine.policy.bisect.probed import Probed
from sgate.engine.policy.bisect.types import ProbeRound
from sgate.protocol.testing.rates import Side, chance_of_excess

_BY_CHANCE = 0.001  # many pairs of commits are looked at, so the bar is high
_MOST_TRIALS = 200  # of a revert


def search_since_mended(probed: Probed, subjects: Mapping[str, str]) -> ProbeRound | Shown:
    """Search from the last commit that is known to have mended the tests, or else from the good end."""
    probed = probed.between(_last_mended(probed), probed.last)
    step = search_on(probed)
    if isinstance(step, ProbeRound) or step.pattern is not Pattern.RISES:
        return step
    return _try_revert(step.probed, step.culprits[-1], subjects) or step


def _last_mended(probed: Probed) -> int:
    """The last commit that clearly fails less than an older one, if the bad end fails more again. Else 0."""
    mended = [
        position
        for (_, older), (position, side) in combinations(probed.sides.items(), 2)
        if _is_clearly_worse(older, side) and _is_worse(probed.at(probed.last), side)
    ]
    return max(mended, default=0)


def _is_worse(one: Side, other: Side) -> bool:
    return one.failed * other.total > 4 * other.failed * one.total


def _is_clearly_worse(one: Side, other: Side) -> bool:
    return _is_worse(one, other) and chance_of_excess(one, other) < _BY_CHANCE


def _try_revert(probed: Probed, culprit: int, subjects: Mapping[str, str]) -> ProbeRound | None:
    """Trials of a later commit that says it reverts the culprit, enough to show that it mended the tests."""
    commit, own = probed.commits[culprit], probed.at(culprit)
    names = [name for name in (subjects.get(commit), commit[:7]) if name]
    for position in range(culprit + 1, probed.last):
        subject = subjects.get(probed.commits[position], "")
        is_revert = "revert" in subject.lower() and any(name in subject for name in names)
        if is_revert and position not in probed.passed_over and not probed.at(position).failed:
            so_far = probed.at(position).total
            totals = range(so_far + 1, _MOST_TRIALS)
            if total := next((each for each in totals if _is_clearly_worse(own, Side(passed=each))), None):
                suspected = range(culprit, probed.last + 1)
                return probed.round({position: total - so_far}, suspected, "trying the suspect's revert")
    return None
