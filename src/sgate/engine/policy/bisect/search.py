"""The next step of a bisection: on its own nodes, then on a peer if those show no culprit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sgate.engine.policy.bisect import results
from sgate.engine.policy.bisect.mended import search_since_mended
from sgate.engine.policy.bisect.on_node import Pattern, Shown
from sgate.engine.policy.bisect.probed import Probed
from sgate.engine.policy.bisect.proven import search_proven
from sgate.engine.policy.bisect.types import ProbeRound, Search
from sgate.model.bisection import BisectResult, CommitProbe
from sgate.protocol.durations import format_duration
from sgate.protocol.testing.rates import Side, chance_of_excess

MOST_PROBES = 200
MOST_TRIALS = 4000
DEFAULT_TRIALS_S = 4 * 3600  # without a budget, for the trials beyond `_FREE_TRIALS`
_FREE_TRIALS = 100  # so that a steady culprit is found however slow the tests are
_NODE_BY_CHANCE = 0.001  # the most that chance may account for one node's excess of failures
_MOST_PEER_TRIALS = 200


def next_probes(search: Search, probes: Sequence[CommitProbe]) -> ProbeRound | BisectResult:
    """The probes to run after those of one job that have ended, which come in the order of their requests.

    Call it again when the whole round has ended.
    """
    own, peer = Probed(search.commits, probes, on_peer=False), Probed(search.commits, probes, on_peer=True)
    subjects = dict(zip(search.commits, search.subjects, strict=False))
    search_on = partial(search_since_mended, subjects=subjects)
    shown = (search_proven(own) if search.steady else None) or search_on(own)
    step = shown if isinstance(shown, ProbeRound) else _conclude(shown, peer, search_on)
    if isinstance(step, BisectResult):
        return _with_bad_nodes(step, own, peer)
    used = peer if step.probes[0].on_peer else own
    if limit := _limit_reached(search, probes):
        return _with_bad_nodes(results.unfinished(limit, step, own, peer), own, peer)
    if search.budget_s is None:
        return step
    affordable = (search.budget_s - _spent_s(probes)) / used.costs.trial_s / len(step.probes)
    cut = (replace(probe, trials=min(probe.trials, max(int(affordable), 1))) for probe in step.probes)
    return replace(step, probes=tuple(cut))


def _conclude(
    own: Shown, peer: Probed, search_on: Callable[[Probed], ProbeRound | Shown]
) -> ProbeRound | BisectResult:
    """Give the result, unless it takes a peer to tell whether the node is at fault."""
    if own.pattern in (Pattern.RISES, Pattern.FALLS, Pattern.UNTESTABLE):
        return results.of_one_node(own)
    if own.pattern is Pattern.COMES_AND_GOES and (step := _on_any_node(own, peer)):
        return step
    other = search_on(peer)
    if isinstance(other, ProbeRound):
        return other
    if other.pattern is Pattern.RISES:
        return results.on_peer_only(own, other)
    if other.pattern is Pattern.UNTESTABLE:
        return results.without_culprit(own, own.probed, peer)
    for one, another in ((own, other), (other, own)):
        if another.pattern is Pattern.NEVER_FAILS and _fails_more(one.probed, another.probed):
            return results.bad_node(one.probed, another.probed)
    # Tests that can pass on some node are not broken by their environment.
    return results.without_culprit(
        other if other.pattern is Pattern.COMES_AND_GOES else own, own.probed, peer
    )


def _on_any_node(own: Shown, peer: Probed) -> ProbeRound | BisectResult | None:
    """Run the good end on a peer until it fails there too. None once it has passed too often for chance."""
    there, here = peer.at(0), _at_ends(own.probed)
    enough = (
        passes
        for passes in range(1, _MOST_PEER_TRIALS + 1)
        if chance_of_excess(here, Side(passed=passes)) < _NODE_BY_CHANCE
    )
    needed = next(enough, None)
    if there.failed or 0 in peer.passed_over or needed is None:
        return results.without_culprit(own, own.probed, peer)
    if there.total >= needed:
        return None
    trials = min(needed - there.total, max(2 * there.total, 5))
    return peer.round({0: trials}, peer.suspects, "trying the good end")


def _with_bad_nodes(result: BisectResult, own: Probed, peer: Probed) -> BisectResult:
    """The result with the node on which the ends fail clearly more often, whatever else was found."""
    for one, another in ((own, peer), (peer, own)):
        if one.at(0).failed and _fails_more(one, another):
            return replace(result, bad_nodes=one.nodes)
    return result


def _fails_more(one: Probed, other: Probed) -> bool:
    return chance_of_excess(_at_ends(one), _at_ends(other)) < _NODE_BY_CHANCE


def _at_ends(probed: Probed) -> Side:
    good, bad = probed.at(0), probed.at(probed.last)
    return Side(passed=good.passed + bad.passed, failed=good.failed + bad.failed)


def _limit_reached(search: Search, probes: Sequence[CommitProbe]) -> str | None:
    """The limit that ends the search, as a phrase."""
    trials = sum(probe.passed + probe.failed for probe in probes)
    if search.budget_s is not None:
        if _spent_s(probes) >= search.budget_s:
            return f"the budget of {format_duration(search.budget_s)}"
    elif trials >= _FREE_TRIALS and sum(probe.seconds for probe in probes) >= DEFAULT_TRIALS_S:
        return f"the default budget of {format_duration(DEFAULT_TRIALS_S)} of trials"
    if trials >= MOST_TRIALS:
        return f"the limit of {MOST_TRIALS} trials"
    return f"the limit of {MOST_PROBES} probes" if len(probes) >= MOST_PROBES else None


def _spent_s(probes: Sequence[CommitProbe]) -> float:
    return sum(probe.build_s + probe.seconds for probe in probes)
