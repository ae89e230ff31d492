"""Puts the end of a search into words: its outcome, a summary, and the trials that it rests on."""

from __future__ import annotations

from dataclasses import replace

from sgate.engine.policy.bisect.on_node import Pattern, Shown
from sgate.engine.policy.bisect.probed import Probed, summed
from sgate.engine.policy.bisect.types import ProbeRound
from sgate.model.bisection import BisectOutcome, BisectResult
from sgate.protocol.testing.rates import chance_of_excess, highest_rate

_BY_CHANCE = 0.01


def of_one_node(shown: Shown) -> BisectResult:
    """The result that needs no peer: a culprit, commits that hide it, or ends that are not as claimed."""
    probed = shown.probed
    if shown.pattern is Pattern.RISES:
        return _culprit(probed, shown.culprits)
    if shown.pattern is Pattern.FALLS:
        summary = "The good commit fails and the bad one passes, so the range holds a fix and no culprit."
    else:
        end, position = ("bad", probed.last) if probed.last in probed.passed_over else ("good", 0)
        summary = f"The {end} commit cannot be tested: {probed.passed_over[position]}."
    suspected = probed.named(probed.suspects)
    return BisectResult(
        BisectOutcome.UNDECIDED, summary, None, suspected, nodes=probed.nodes, evidence=_ends(probed)
    )


def on_peer_only(own: Shown, peer: Shown) -> BisectResult:
    """The result of a search that only the peer could carry out."""
    result = of_one_node(peer)
    what = "does not show" if own.pattern is Pattern.NEVER_FAILS else "shows whatever the commit"
    remark = f"The search moved to a peer, since the failure {what}{_on(own.probed)}."
    before = summed(
        each for at, probes in peer.probed.by_position.items() if at < peer.culprits[0] for each in probes
    )
    is_bad = own.pattern is Pattern.ALWAYS_FAILS and chance_of_excess(own.probed.at(0), before) < _BY_CHANCE
    return replace(result, evidence=(*result.evidence, remark), bad_nodes=own.probed.nodes if is_bad else ())


def bad_node(bad: Probed, sound: Probed) -> BisectResult:
    summary = f"The failure shows{_on(bad)} whatever the commit, and not{_on(sound)}."
    evidence = _ends(bad) + _ends(sound)
    return BisectResult(BisectOutcome.NODE, summary, nodes=bad.nodes, evidence=evidence, bad_nodes=bad.nodes)


def without_culprit(shown: Shown, own: Probed, peer: Probed) -> BisectResult:
    """The result when neither a commit nor a node is to blame. `shown` is of either node."""
    probed = shown.probed
    evidence = _ends(own)
    if peer.sides or not peer.passed_over:
        evidence += _ends(peer)
    else:
        why = next(iter(peer.passed_over.values()))
        evidence += (f"No peer could be tried, so the node is not ruled out: {why[:1].lower()}{why[1:]}.",)
    outcome = BisectOutcome.FLAKY
    if shown.pattern is Pattern.ALWAYS_FAILS:
        outcome = BisectOutcome.ENVIRONMENT
        summary = "The good commit fails too: something outside the repository changed, or it never passed."
    elif shown.pattern is Pattern.NEVER_FAILS:
        bound = highest_rate(probed.at(probed.last))
        summary = f"The failure did not come back: the bad commit fails under {bound:.0%} of trials, if any."
    else:
        summary = "The failure comes and goes at the good commit too, and not clearly less often."
    return BisectResult(outcome, summary, nodes=probed.nodes, evidence=evidence)


def unfinished(limit: str, step: ProbeRound, own: Probed, peer: Probed) -> BisectResult:
    """The result when a limit ends the search before `step`."""
    summary = f"The search reached {limit} while {step.purpose}."
    return BisectResult(
        BisectOutcome.UNDECIDED, summary, None, step.range, nodes=own.nodes, evidence=_ends(own) + _ends(peer)
    )


def _culprit(probed: Probed, culprits: range) -> BisectResult:
    parent, culprit = culprits[0] - 1, culprits[-1]
    suspected, name = probed.named(culprits), _short(probed, culprit)
    if len(culprits) > 1:
        summary = f"The culprit is one of {len(culprits)} commits, of which only the last can be tested."
        evidence = tuple(_trials(probed, position) for position in range(culprit, parent - 1, -1))
        return BisectResult(
            BisectOutcome.UNDECIDED, summary, None, suspected, nodes=probed.nodes, evidence=evidence
        )
    own, before = probed.at(culprit), probed.at(parent)
    evidence = (_trials(probed, culprit), _trials(probed, parent, "Its parent "))
    if probed.words_lacked(culprit):
        evidence += ("It fails in other words than the bad commit, so a later one may have broken more.",)
    if before.failed:
        summary = f"{name} fails more often than its parent: {own.failed / own.total:.0%} of the time"
        summary += f", up from {before.failed / before.total:.0%}."
        if not probed.at(0).failed:
            older = "An older commit may be a culprit too."
            evidence += (f"{_trials(probed, 0, 'The good commit ')} {older}",)
    elif own.passed:
        summary = f"{name} fails {own.failed / own.total:.0%} of the time, and its parent passes."
    else:
        summary = f"{name} fails, and its parent passes."
    return BisectResult(
        BisectOutcome.CULPRIT, summary, suspected[0], suspected, nodes=probed.nodes, evidence=evidence
    )


def _ends(probed: Probed) -> tuple[str, ...]:
    ends = ((probed.last, "The bad commit "), (0, "The good commit "))
    return tuple(_trials(probed, position, role) for position, role in ends if position in probed.by_position)


def _trials(probed: Probed, position: int, role: str = "") -> str:
    """A sentence on the trials of one commit."""
    name, side = role + _short(probed, position), probed.at(position)
    probes = probed.by_position.get(position, [])
    if position in probed.passed_over and not side.total:
        return f"{name} was passed over: {probed.passed_over[position]}."
    if not any(probe.passed + probe.failed for probe in probes):
        note = next((probe.note for probe in probes if probe.note), None)
        known = "is already known to fail" if position else "is already known to pass"
        return f"{name} {note or (known if not probes else 'had no trial')}."
    verb, count = ("failed", side.failed) if side.failed else ("passed", side.passed)
    return f"{name} {verb} {count} of {side.total} trial{'s' * (side.total > 1)}{_on(probed)}."


def _on(probed: Probed) -> str:
    return f" on {','.join(probed.nodes)}" if probed.nodes else ""


def _short(probed: Probed, position: int) -> str:
    return probed.commits[position][:10]
