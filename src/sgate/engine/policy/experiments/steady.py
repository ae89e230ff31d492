"""A test that has failed in every trial on its node: is it the change, the base or the node?"""

from __future__ import annotations

from dataclasses import replace

from sgate.engine.policy.experiments.intermittent import judge_intermittent
from sgate.engine.policy.experiments.record import (
    ALONE,
    REPLAY,
    Diagnosis,
    Step,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
    of_trials,
    top_up,
    undecided,
    unless_failed,
    unless_passed,
)
from sgate.model.verdict import Category, Confidence

# A test that fails at random, at the worst rate, looks like a bad node in under 1 of 2,000 cases.
DOUBTED_TRIALS = 6
PEER_TRIALS = 5
BASE_TRIALS = 5
STEADY_TRIALS = 3
REPLAY_TRIALS = 2  # a replay takes as long as the shard did
NEW_ON_ONE_NODE = "new-on-one-node"


def judge_steady(record: TrialRecord, setting: str) -> Step:
    same, base = record.count(TrialSite.SAME, setting), record.count(TrialSite.BASE, setting)
    if same.passed or (base.passed and base.failed):
        return judge_intermittent(record)
    if needs := _needs(record, setting):
        return needs
    if same.total < REPLAY_TRIALS:
        return undecided(f"failed once more, and then {record.obstacle(TrialSite.SAME, setting)}")
    if base.failed and setting != REPLAY and record.count(TrialSite.BASE, REPLAY).passed:
        return judge_steady(
            record, REPLAY
        )  # it needs the tests before it, so that trials without them mislead
    on_peer = next((each for each in (setting, REPLAY) if record.count(TrialSite.PEER, each).failed), None)
    if base.failed and record.fails_alike(TrialSite.BASE, setting):
        if on_peer or not record.count(TrialSite.PEER, setting).passed:
            return _at_base_too(record, setting, on_peer)
        return _bad_node(record, setting)
    if on_peer or not record.count(TrialSite.PEER, setting).passed:
        return _everywhere(record, setting)
    return _on_one_node(record, setting)


def _needs(record: TrialRecord, setting: str) -> list[TrialsNeeded]:
    costly = setting == REPLAY
    if needs := top_up(record, TrialSite.SAME, setting, REPLAY_TRIALS if costly else STEADY_TRIALS, passes=1):
        return needs
    peer, base = record.count(TrialSite.PEER, setting), record.count(TrialSite.BASE, setting)
    tries = STEADY_TRIALS if costly else BASE_TRIALS
    needs = top_up(record, TrialSite.BASE, setting, tries, passes=tries - 1)
    if not (base.passed or base.absent or costly or record.ran_first) and (needs or base.failed):
        needs += unless_passed(top_up(record, TrialSite.BASE, REPLAY, 1))
    if setting == ALONE or base.failed:  # else pollution is the simpler cause, and peers would add nothing
        needs += _on_a_peer(record, setting)
    if peer.passed or record.known or (setting == ALONE and record.obstacle(TrialSite.PEER, setting)):
        needs += top_up(record, TrialSite.SAME, setting, DOUBTED_TRIALS, passes=1)
    return needs


def _on_a_peer(record: TrialRecord, setting: str) -> list[TrialsNeeded]:
    """First the base, while the peer is clean. Then the test, its whole shard, and the test after that."""
    peer, base = record.count(TrialSite.PEER, setting), record.count(TrialSite.BASE, setting)
    needs = top_up(record, TrialSite.PEER, setting, PEER_TRIALS, failures=1 if setting == REPLAY else 2)
    if base.passed or base.absent:
        return needs
    if needs and not peer.total:
        needs += top_up(record, TrialSite.PEER_BASE, setting, REPLAY_TRIALS, passes=1)
    replay = [] if setting == REPLAY or peer.failed else top_up(record, TrialSite.PEER, REPLAY, 1)
    if replay and (needs or peer.passed):
        needs += unless_failed([*replay, TrialsNeeded(TrialSite.PEER, setting, last=True)])
    return needs


def _seen(record: TrialRecord, setting: str) -> str:
    same, peer = record.count(TrialSite.SAME, setting), record.count(TrialSite.PEER, setting)
    nodes = ", ".join(record.failure.nodes)
    if peer.passed and not peer.failed:
        seen = f"failed {of_trials(same.failed, same.total)} on {nodes} and passed {peer.passed} on a peer"
        return seen + ", where it failed in a replay of its shard" * bool(
            record.count(TrialSite.PEER, REPLAY).failed
        )
    seen = f"failed {of_trials(same.failed + peer.failed, same.total + peer.total)}"
    if setting != ALONE:
        return f"{'passes alone, but ' * bool(record.count(TrialSite.SAME, ALONE).passed)}{seen} {setting}"
    return seen + ", on its node and on a peer" * bool(peer.failed)


def _kind(record: TrialRecord, setting: str) -> str | None:
    """A test that skips itself or fails alone is not known to be polluted."""
    passes_alone = record.count(TrialSite.SAME, ALONE).passed or record.count(TrialSite.PEER, ALONE).passed
    in_company = setting != ALONE or record.count(TrialSite.PEER, REPLAY).failed
    return "pollution" if passes_alone and in_company else None


def _everywhere(record: TrialRecord, setting: str) -> Diagnosis:
    """Nothing speaks for the node, and the base does not fail alike."""
    peer, base = record.count(TrialSite.PEER, setting), record.count(TrialSite.BASE, setting)
    seen, kind = _seen(record, setting), _kind(record, setting)
    if base.passed or base.absent:
        because = f"{seen}; it {base.absent or 'passes at the base'}"
        return Diagnosis(Category.CODE, Confidence.PROVEN, because, kind)
    if base.failed:
        return Diagnosis(
            Category.CODE, Confidence.MEDIUM, f"{seen}; at the base it fails too, but in another way", kind
        )
    if record.has_base:
        because = f"{seen}; the base was not tried: {record.obstacle(TrialSite.BASE, setting)}"
        return Diagnosis(Category.CODE, Confidence.MEDIUM, because, kind)
    sure = Confidence.HIGH if peer.failed or kind else Confidence.MEDIUM
    return Diagnosis(Category.CODE, sure, seen, kind)


def _on_one_node(record: TrialRecord, setting: str) -> Diagnosis:
    """It passes on a peer, and the base does not fail alike."""
    base, seen = record.count(TrialSite.BASE, setting), _seen(record, setting)
    if base.passed:
        because = f"{seen}, but the base passes on {', '.join(record.failure.nodes)}"
        return Diagnosis(Category.CODE, Confidence.PROVEN, because, "node-specific")
    if base.absent:
        return Diagnosis(Category.CODE, Confidence.MEDIUM, f"{base.absent}; it {seen}", NEW_ON_ONE_NODE)
    if base.failed:
        return undecided(f"{seen}, but the base fails there in another way")
    if record.has_base:
        return undecided(f"{seen}, and then {record.obstacle(TrialSite.BASE, setting)}")
    return _bad_node(record, setting)


def _bad_node(record: TrialRecord, setting: str) -> Diagnosis:
    same, peer, base = (
        record.count(arm, setting) for arm in (TrialSite.SAME, TrialSite.PEER, TrialSite.BASE)
    )
    seen = _seen(record, setting)
    if left := next((each.left_behind for each in (same, base) if each.stumbled), None):
        return undecided(f"{seen}, but there it stumbles over {left}, which the change may have left")
    enough = (
        same.total >= DOUBTED_TRIALS,
        peer.total >= PEER_TRIALS,
        record.count(TrialSite.PEER, REPLAY).passed,
    )
    if not all(enough) or (record.has_base and base.total < REPLAY_TRIALS):
        arms = (TrialSite.SAME, TrialSite.PEER, TrialSite.BASE)
        obstacles = (record.obstacle(arm, each) for arm in arms for each in (setting, REPLAY))
        return undecided(f"{seen}, and then {next(filter(None, obstacles))}")
    too = f"; the base fails on {', '.join(record.failure.nodes)} too" if base.failed else ""
    return Diagnosis(Category.NODE, Confidence.PROVEN, f"{seen}, as did its whole shard{too}", "bad-node")


def _at_base_too(record: TrialRecord, setting: str, on_peer: str | None) -> Step:
    """The base fails alike, but on a node that the change may have spoiled. It must do so on a clean one."""
    if on_peer and (needs := top_up(record, TrialSite.PEER_BASE, on_peer, REPLAY_TRIALS, passes=1)):
        return needs
    base, on_clean = (
        record.count(TrialSite.BASE, setting),
        record.count(TrialSite.PEER_BASE, on_peer or setting),
    )
    seen, kind, nodes = _seen(record, setting), _kind(record, setting), ", ".join(record.failure.nodes)
    if on_clean.passed:
        because = (
            f"{seen}; the base passes on a peer, and fails on {nodes} only after the change has run there"
        )
        return Diagnosis(Category.CODE, Confidence.HIGH, because, kind)
    decisive = on_clean if on_clean.failed else base
    if on_clean.failed and not record.fails_alike(TrialSite.PEER_BASE, on_peer or setting):
        return undecided(f"{seen}; at the base it fails too, but on a peer in another way")
    if decisive.left_behind:
        because = (
            f"{seen}; the base fails alike, but it met {decisive.left_behind}, which the change may have left"
        )
        return undecided(because)
    passed_before = record.count(TrialSite.PEER, setting).passed or record.base_has_passed
    if passed_before and decisive.after_change:
        return undecided(f"{seen}; the base fails alike, but was tried only where the change had run before")
    in_order = setting == REPLAY or record.ran_first or record.fails_alike(TrialSite.BASE, REPLAY)
    if base.failed < REPLAY_TRIALS or not in_order:
        why = record.obstacle(TrialSite.BASE, setting) or record.obstacle(TrialSite.BASE, REPLAY)
        return undecided(f"{seen}; the base fails alike, but {why or 'not in a full replay'}")
    found = Diagnosis(
        Category.PREEXISTING, Confidence.PROVEN, f"{seen}, and fails the same way at the base", kind
    )
    if decisive.after_change:
        return replace(
            found, confidence=Confidence.HIGH, because=f"{found.because}, where the change had run before"
        )
    return found
