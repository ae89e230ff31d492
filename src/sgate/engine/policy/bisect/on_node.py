"""The search on one node: both ends, then the commits between them, then the suspect against its parent."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from sgate.engine.policy.bisect.choice import best_probe
from sgate.engine.policy.bisect.odds import Odds, Stretch, odds_of
from sgate.engine.policy.bisect.probed import Probed, summed
from sgate.engine.policy.bisect.types import ProbeRound
from sgate.protocol.testing.rates import chance_of_excess

ENDS = "checking both ends"
_FIRST_TRIALS = 2
_MOST_TRIALS = 60  # of one probe
_ALWAYS_FAILS = 6  # so many failures in a row at each end, or twice as many at one that has passed
_ENDS_DIFFER = 0.9  # the chance of a culprit from which it is looked for
_WORTH_CONFIRMING = 0.98
_PROVEN = 0.998
_PROVEN_FLAKY = 0.99
_FEWEST_FOR_FLAKY = 20  # trials of each end
_BY_CHANCE = 0.01  # the most that chance may account for the culprit's excess of failures over its parent
_FEWEST_FRESH = 3
# A bad end that does not fail is given up after so many trials and seconds, whichever pair comes first.
_ENOUGH_PASSES = ((120, 0), (60, 60), (15, 1800))
_PEER_SHARE = 0.5  # a peer only has to agree, so it gets a part of those


class Pattern(Enum):
    """How the tests behave over the range, on one node."""

    RISES = auto()  # from one commit on, they fail clearly more often
    ALWAYS_FAILS = auto()
    NEVER_FAILS = auto()
    COMES_AND_GOES = auto()
    FALLS = auto()  # only the good end fails
    UNTESTABLE = auto()  # an end cannot be tested


@dataclass(frozen=True)
class Shown:
    """What one node has shown, once more trials there would add nothing."""

    pattern: Pattern
    probed: Probed  # of the part of the range that this is about
    culprits: range = range(0)  # for RISES: several, if all but the last of them cannot be tested


def search_on(probed: Probed) -> ProbeRound | Shown:
    """The next probes on this node, or what it has shown."""
    if probed.last in probed.passed_over or 0 in probed.passed_over:
        return _without_an_end(probed)
    if (step := _check_ends(probed)) is not None:
        return step
    odds = odds_of(probed)
    culprits = _with_those_passed_over(probed, odds.quantile(0.5))
    chance = odds.within(culprits)
    if odds.no_culprit > min(1 - _ENDS_DIFFER, 1 - chance - odds.no_culprit) and chance < _WORTH_CONFIRMING:
        return _compare_ends(probed, odds)
    parent, culprit = culprits[0] - 1, culprits[-1]
    if chance < _WORTH_CONFIRMING or not (parent in probed.sides and culprit in probed.sides):
        return probed.round(_narrowing(probed, odds, culprits), odds.suspected, "narrowing the range")
    if chance >= _PROVEN and _is_confirmed(probed, parent, culprit):
        return Shown(Pattern.RISES, probed, culprits)
    trials = _trials_to_confirm(next(own for own in odds.stretches if culprit in own.positions))
    # The parent goes last, so that a node that turns bad between the two cannot incriminate the suspect.
    return probed.round({culprit: trials, parent: trials}, odds.suspected, "confirming the suspect")


def _without_an_end(probed: Probed) -> ProbeRound | Shown:
    """Search from a later commit if the good end cannot be tested. Only a culprit found so is an answer."""
    start = 1
    while start in probed.passed_over:
        start *= 2
    if probed.last not in probed.passed_over and start < probed.last:
        step = search_on(probed.between(start, probed.last))
        if isinstance(step, ProbeRound):
            return replace(step, range=probed.named(probed.suspects))
        if step.pattern is Pattern.RISES:
            return step
    return Shown(Pattern.UNTESTABLE, probed)


def _check_ends(probed: Probed) -> ProbeRound | Shown | None:
    """Deal with the ends until the bad one has failed and the good one has passed."""
    last, good, bad = probed.last, probed.at(0), probed.at(probed.last)
    share = _PEER_SHARE if probed.on_peer else 1
    if missing := [end for end in (last, 0) if end not in probed.sides]:
        return probed.round(dict.fromkeys(missing, _FIRST_TRIALS), probed.suspects, ENDS)
    if not bad.failed:
        trial_s = probed.costs.trial_s
        enough = math.ceil(share * min(max(trials, seconds / trial_s) for trials, seconds in _ENOUGH_PASSES))
        if bad.total >= enough:
            falls = good.failed and chance_of_excess(good, bad) < _BY_CHANCE
            return Shown(Pattern.FALLS if falls else Pattern.NEVER_FAILS, probed)
        trials = min(2 * bad.total, enough - bad.total, _MOST_TRIALS)
        ends = (last, 0) if good.failed and good.total < _FEWEST_FOR_FLAKY else (last,)
        return probed.round(dict.fromkeys(ends, trials), probed.suspects, "waiting for the bad end to fail")
    # Only the latest failures count, since a node or a service may break in the middle of a search.
    streaks = {end: probed.failures_in_a_row(end) for end in (last, 0)}
    if min(streaks.values()) < _FIRST_TRIALS:
        return None
    lacking = {end: _ALWAYS_FAILS * (2 if probed.at(end).passed else 1) - streaks[end] for end in streaks}
    if max(lacking.values()) <= 0:
        return Shown(Pattern.ALWAYS_FAILS, probed)
    return probed.round({end: count for end, count in lacking.items() if count > 0}, probed.suspects, ENDS)


def _compare_ends(probed: Probed, odds: Odds) -> ProbeRound | Shown:
    """Find out whether the bad end fails more often than the good one."""
    fewest = min(probed.at(0).total, probed.at(probed.last).total)
    if odds.no_culprit >= _PROVEN_FLAKY and fewest >= _FEWEST_FOR_FLAKY:
        return Shown(Pattern.COMES_AND_GOES, probed)
    total = min(max(fewest, 3), _MOST_TRIALS) + fewest
    trials = {end: total - probed.at(end).total for end in (probed.last, 0) if probed.at(end).total < total}
    return probed.round(trials, probed.suspects, "comparing how often the ends fail")


def _with_those_passed_over(probed: Probed, suspect: int) -> range:
    """The suspect, and the commits from which it cannot be told."""
    first = last = suspect
    while first - 1 in probed.passed_over:
        first -= 1
    while last in probed.passed_over:
        last += 1
    return range(first, last + 1)


def _narrowing(probed: Probed, odds: Odds, culprits: range) -> dict[int, int]:
    if odds.within(culprits) < _WORTH_CONFIRMING:
        return best_probe(probed, odds)
    # The prior alone can favour a long row of commits that were passed over.
    return {edge: _FIRST_TRIALS for edge in (culprits[0] - 1, culprits[-1]) if edge not in probed.sides}


def _trials_to_confirm(rates: Stretch) -> int:
    """Enough trials to expect a few more failures of the culprit than of its parent."""
    gap = rates.after - rates.before
    return min(max(round(_FEWEST_FRESH * (1 + 4 * rates.before) / gap), _FEWEST_FRESH), _MOST_TRIALS)


def _is_confirmed(probed: Probed, parent: int, culprit: int) -> bool:
    """Whether these two alone show the rise, and did so again when both were last rerun in one round."""
    # Beside a parent that fails too, a suspect has had many looks in which to be unlucky.
    by_chance = _BY_CHANCE / 20 if probed.at(parent).failed else _BY_CHANCE
    if chance_of_excess(probed.at(culprit), probed.at(parent)) > by_chance:
        return False
    order = [probe.commit for probe in probed.probes]
    pair = [probed.commits[culprit], probed.commits[parent]]
    first_rerun = max(map(order.index, pair)) + 1
    starts = [start for start in range(first_rerun, len(order)) if order[start : start + 2] == pair]
    if not starts:
        return False
    fresh, fresh_parent = (summed([probe]) for probe in probed.probes[starts[-1] : starts[-1] + 2])
    enough = min(fresh.total, fresh_parent.total) >= _FEWEST_FRESH
    return enough and fresh.failed * fresh_parent.total > fresh_parent.failed * fresh.total
