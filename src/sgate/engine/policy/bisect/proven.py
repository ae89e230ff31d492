"""The search for a failure that is already proven steady. It spends few trials on the ends."""

from __future__ import annotations

from sgate.engine.policy.bisect.on_node import Pattern, Shown
from sgate.engine.policy.bisect.probed import Probed
from sgate.engine.policy.bisect.types import ProbeRound

_FAILURES_TO_BLAME = 3  # fewer might be a flake's


def search_proven(probed: Probed) -> ProbeRound | Shown | None:
    """Halve the range with one trial a commit. None if a trial belies what was thought proven."""
    failing = [position for position, side in probed.sides.items() if side.failed]
    passing = [position for position, side in probed.sides.items() if side.passed]
    parent, culprit = max(passing, default=0), min(failing, default=probed.last)
    if parent >= culprit:
        return None
    suspected = range(parent + 1, culprit + 1)
    if between := [position for position in suspected[:-1] if position not in probed.passed_over]:
        return probed.round({between[len(between) // 2]: 1}, suspected, "narrowing the range")
    trials = {}
    # The bad end has failed before, but perhaps for a reason that no probe meets.
    if (lacking := (_FAILURES_TO_BLAME if culprit < probed.last else 1) - probed.at(culprit).failed) > 0:
        trials[culprit] = lacking
    if not passing:  # these nodes might fail whatever they run
        trials[0] = 1
    if trials.keys() & probed.passed_over.keys():
        return None
    if trials:
        return probed.round(trials, suspected, "confirming the suspect")
    return Shown(Pattern.RISES, probed, suspected)
