"""Passes over a break that was mended within the range, since it is not why the bad end fails.

Halving a range never looks between two commits that fail, so it would miss a fix there. A revert at least
gives itself away by its subject, and a second break by its words.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations, pairwise

from sgate.engine.policy.bisect.on_node import Pattern, Shown, search_on
from sgate.engine.policy.bisect.probed import Probed
from sgate.engine.policy.bisect.types import ProbeRound
from sgate.protocol.testing.rates import Side, chance_of_excess

_BY_CHANCE = 0.001  # many pairs of commits are looked at, so the bar is high
_MOST_TRIALS = 200  # of a commit that may have mended the tests


def search_since_mended(probed: Probed, subjects: Mapping[str, str]) -> ProbeRound | Shown:
    """Search from the last commit that is known to have mended the tests, or else from the good end."""
    probed = probed.between(_last_mended(probed), probed.last)
    step = search_on(probed)
    if isinstance(step, ProbeRound):
        return step
    if step.pattern is Pattern.RISES:
        suspect = step.culprits[-1]
        return _try_revert(step.probed, suspect, subjects) or _follow_words(step.probed, suspect) or step
    return (_follow_words(probed, 0) if step.pattern is Pattern.ALWAYS_FAILS else None) or step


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


def is_revert(commit: str, of: str, subjects: Mapping[str, str]) -> bool:
    """Whether a commit's subject says that it reverts another."""
    subject, names = subjects.get(commit, ""), filter(None, (subjects.get(of), of[:7]))
    return "revert" in subject.lower() and any(name in subject for name in names)


def _try_revert(probed: Probed, suspect: int, subjects: Mapping[str, str]) -> ProbeRound | None:
    """Trials of a later commit that says it reverts the suspect."""
    for position in range(suspect + 1, probed.last):
        reverts = is_revert(probed.commits[position], probed.commits[suspect], subjects)
        if reverts and (trials := _trials_to_clear(probed, suspect, position)):
            return probed.round(
                {position: trials}, range(suspect, probed.last + 1), "trying the suspect's revert"
            )
    return None


def _follow_words(probed: Probed, first: int) -> ProbeRound | None:
    """Trials where the words change after a commit that fails in others than the bad end's.

    If its failure is another one, the commits that pass lie there.
    """
    if not probed.words_lacked(first):
        return None
    suspected, purpose = range(max(first, 1), probed.last + 1), "looking for where the failure's words change"
    later = [position for position in probed.sides if position >= first]
    for position in later:
        if trials := _trials_to_clear(probed, first, position):
            return probed.round({position: trials}, suspected, purpose)
    for older, newer in pairwise(position for position in later if probed.at(position).failed):
        untried = [position for position in range(older + 1, newer) if position not in probed.by_position]
        if untried and probed.words_lacked(older) != probed.words_lacked(newer):
            return probed.round({untried[len(untried) // 2]: 1}, suspected, purpose)
    return None


def _trials_to_clear(probed: Probed, failing: int, position: int) -> int:
    """The further passes by which a later commit would show that it is mended. 0 if it cannot."""
    own, older = probed.at(position), probed.at(failing)
    if own.failed or position in probed.passed_over:
        return 0
    totals = (
        total for total in range(own.total, _MOST_TRIALS) if _is_clearly_worse(older, Side(passed=total))
    )
    return next(totals, own.total) - own.total
