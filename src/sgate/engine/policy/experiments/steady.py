"""Diagnoses a test that has failed every trial on its node: is it the change, the base or the node?

It is tried at the base on the same node, and then, if that leaves a doubt, on a peer. If enough trials could
run:

- The base passes: `code`. No peer is asked for, since it could not change that.
- The base fails alike, and the peer fails: `preexisting`.
- The base fails alike or there is none, and the peer passes: `node`.
"""

from __future__ import annotations

from sgate.engine.policy.experiments.intermittent import judge_intermittent
from sgate.engine.policy.experiments.record import (
    ALONE,
    REPLAY,
    Diagnosis,
    Judgement,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
    of_trials,
    undecided,
    unless_failed,
    unless_passed,
)
from sgate.model.verdict import Category, Confidence

# A test that fails at random, at the worst rate, looks like a bad node in under 1 of 2,000 cases.
DOUBTED_TRIALS = 6  # on its node, when no failure on a peer shows that it always fails
PEER_TRIALS = 5
BASE_TRIALS = 5
STEADY_TRIALS = 3  # failures in a row that make it steady
REPLAY_TRIALS = 2  # a replay takes as long as the shard did
NEW_ON_ONE_NODE = "new-on-one-node"  # the kind for a test that the base lacks and a peer passes


def judge_steady(record: TrialRecord, setting: str) -> Judgement:
    """Diagnoses a test that has always failed in this setting, or asks for the trials that are missing.

    If it has passed there after all, or comes and goes at the base, it is judged as intermittent.
    """
    same, base = record.count(TrialSite.SAME, setting), record.count(TrialSite.BASE, setting)
    if same.passed or (base.passed and base.failed):
        return judge_intermittent(record)
    if needs := _first_needs(record, setting):
        return needs
    if same.total < REPLAY_TRIALS:
        return undecided(f"failed once more, and then {record.why_blocked(TrialSite.SAME, setting)}")
    if base.failed and setting != REPLAY and record.count(TrialSite.BASE, REPLAY).passed:
        # The base fails it alone but passes it in its shard: trials without the tests before it mislead.
        return judge_steady(record, REPLAY)
    if needs := _further_needs(record, setting):
        return needs
    on_peer = next((each for each in (setting, REPLAY) if record.count(TrialSite.PEER, each).failed), None)
    if base.failed and record.fails_alike(TrialSite.BASE, setting):
        if on_peer or not record.count(TrialSite.PEER, setting).passed:
            return _fails_at_base_too(record, setting, on_peer)
        return _bad_node(record, setting)
    if on_peer or not record.count(TrialSite.PEER, setting).passed:
        return _fails_everywhere(record, setting)
    return _fails_on_one_node(record, setting)


def _first_needs(record: TrialRecord, setting: str) -> list[TrialsNeeded]:
    """The trials that every diagnosis takes: on its node, first with the change and then at the base."""
    is_replay = setting == REPLAY
    total = REPLAY_TRIALS if is_replay else STEADY_TRIALS
    if needs := record.trials_up_to(TrialSite.SAME, setting, total, passes=1):
        return needs
    base, tries = record.count(TrialSite.BASE, setting), STEADY_TRIALS if is_replay else BASE_TRIALS
    needs = record.trials_up_to(TrialSite.BASE, setting, tries, passes=tries - 1)
    if not (base.passed or base.absent or is_replay or record.ran_first) and (needs or base.failed):
        needs += unless_passed(record.trials_up_to(TrialSite.BASE, REPLAY, 1))
    return needs


def _further_needs(record: TrialRecord, setting: str) -> list[TrialsNeeded]:
    """The trials on a peer if the answer depends on one, and beside them the last ones on its node.

    Those run before the peer has spoken, because a return to the node would cost a wait in the queue.
    """
    peer = record.count(TrialSite.PEER, setting)
    needs = _needs_on_peer(record, setting) if _depends_on_peer(record, setting) else []
    may_be_node = record.fails_alike(TrialSite.BASE, setting) or not record.has_base
    if needs:
        in_doubt = not (peer.failed or record.short_of_time) and (may_be_node or setting == ALONE)
    else:
        in_doubt = bool(peer.passed) or (setting == ALONE and not peer.failed)
    if in_doubt or record.known:
        needs += record.trials_up_to(TrialSite.SAME, setting, DOUBTED_TRIALS, passes=1)
    return needs


def _depends_on_peer(record: TrialRecord, setting: str) -> bool:
    """Whether trials on a peer could take the blame off the change."""
    base = record.count(TrialSite.BASE, setting)
    if base.failed:
        return True
    if base.passed or setting != ALONE:  # with other tests before it, pollution is the simpler cause
        return False
    return record.node_in_doubt or not base.absent  # only other tests can show a new one's node to be bad


def _needs_on_peer(record: TrialRecord, setting: str) -> list[TrialsNeeded]:
    """The trials on a peer: the base while the node is clean, the test, its shard, and the test again."""
    peer, base = record.count(TrialSite.PEER, setting), record.count(TrialSite.BASE, setting)
    needs = record.trials_up_to(TrialSite.PEER, setting, PEER_TRIALS, failures=1 if setting == REPLAY else 2)
    if base.absent:
        return needs
    if needs and not peer.total:
        needs += record.trials_up_to(TrialSite.PEER_BASE, setting, REPLAY_TRIALS, passes=1)
    replay = [] if setting == REPLAY or peer.failed else record.trials_up_to(TrialSite.PEER, REPLAY, 1)
    if replay and (needs or peer.passed):
        needs += unless_failed([*replay, TrialsNeeded(TrialSite.PEER, setting, last=True)])
    return needs


def _summary(record: TrialRecord, setting: str) -> str:
    """What the trials of the change showed, as a phrase that follows the test's name."""
    same, peer = record.count(TrialSite.SAME, setting), record.count(TrialSite.PEER, setting)
    nodes = ", ".join(record.failure.nodes)
    if peer.passed and not peer.failed:
        summary = f"failed {of_trials(same.failed, same.total)} on {nodes} and passed {peer.passed} on a peer"
        replay = record.count(TrialSite.PEER, REPLAY)
        return summary + ", where it failed in a replay of its shard" * bool(replay.failed)
    summary = f"failed {of_trials(same.failed + peer.failed, same.total + peer.total)}"
    if setting != ALONE:
        setting += ", side by side with others as in the job" * record.side_by_side
        return f"{'passes alone, but ' * bool(record.count(TrialSite.SAME, ALONE).passed)}{summary} {setting}"
    return summary + ", on its node and on a peer" * bool(peer.failed)


def _kind(record: TrialRecord, setting: str) -> str | None:
    """`pollution` if the test passes alone and fails after others. Skipping itself alone is no pass."""
    passes_alone = record.count(TrialSite.SAME, ALONE).passed or record.count(TrialSite.PEER, ALONE).passed
    in_company = setting != ALONE or record.count(TrialSite.PEER, REPLAY).failed
    return "pollution" if passes_alone and in_company else None


def _fails_everywhere(record: TrialRecord, setting: str) -> Diagnosis:
    """Blames the change: no peer clears the test, and the base does not fail alike."""
    peer, base = record.count(TrialSite.PEER, setting), record.count(TrialSite.BASE, setting)
    summary, kind = _summary(record, setting), _kind(record, setting)
    if base.absent and setting == ALONE and not peer.failed:  # nothing rules out a bad node
        return Diagnosis(Category.CODE, Confidence.HIGH, f"{summary} on its node; it {base.absent}", kind)
    if base.passed or base.absent:
        because = f"{summary}; it {base.absent or 'passes at the base'}"
        return Diagnosis(Category.CODE, Confidence.PROVEN, because, kind)
    if base.failed:
        because = f"{summary}; at the base it fails too, but in another way"
        return Diagnosis(Category.CODE, Confidence.MEDIUM, because, kind)
    if record.has_base:
        because = f"{summary}; the base was not tried: {record.why_blocked(TrialSite.BASE, setting)}"
        return Diagnosis(Category.CODE, Confidence.MEDIUM, because, kind)
    confidence = Confidence.HIGH if peer.failed or kind else Confidence.MEDIUM
    return Diagnosis(Category.CODE, confidence, summary, kind)


def _fails_on_one_node(record: TrialRecord, setting: str) -> Diagnosis:
    """Diagnoses a test that passes on a peer, when the base does not fail alike on its node."""
    base, summary = record.count(TrialSite.BASE, setting), _summary(record, setting)
    if base.passed:
        because = f"{summary}, but the base passes on {', '.join(record.failure.nodes)}"
        return Diagnosis(Category.CODE, Confidence.PROVEN, because, "node-specific")
    if base.absent:
        return Diagnosis(Category.CODE, Confidence.MEDIUM, f"{base.absent}; it {summary}", NEW_ON_ONE_NODE)
    if base.failed:
        return undecided(f"{summary}, but the base fails there in another way")
    if record.has_base:
        return undecided(f"{summary}, and then {record.why_blocked(TrialSite.BASE, setting)}")
    return _bad_node(record, setting)


def _bad_node(record: TrialRecord, setting: str) -> Diagnosis:
    """Blames the node, if every trial that this takes has run and no file of the change's explains it."""
    sites = (TrialSite.SAME, TrialSite.PEER, TrialSite.BASE)
    same, peer, base = (record.count(site, setting) for site in sites)
    summary = _summary(record, setting)
    if left := next((count.left_behind for count in (same, base) if count.blames_leftover), None):
        return undecided(f"{summary}, but there it stumbles over {left}, which the change may have left")
    shard_passed = record.count(TrialSite.PEER, REPLAY).passed
    enough = same.total >= DOUBTED_TRIALS and peer.total >= PEER_TRIALS and shard_passed
    if not enough or (record.has_base and base.total < REPLAY_TRIALS):
        blocked = (record.why_blocked(site, each) for site in sites for each in (setting, REPLAY))
        return undecided(f"{summary}, and then {next(filter(None, blocked))}")
    too = f"; the base fails on {', '.join(record.failure.nodes)} too" if base.failed else ""
    return Diagnosis(Category.NODE, Confidence.PROVEN, f"{summary}, as did its whole shard{too}", "bad-node")


def _fails_at_base_too(record: TrialRecord, setting: str, on_peer: str | None) -> Judgement:
    """Diagnoses a test that the base fails alike: `preexisting`, unless the change may have caused that.

    The change ran on that node first and may have spoiled it, so the base is also tried on a clean peer.
    """
    if on_peer and (needs := record.trials_up_to(TrialSite.PEER_BASE, on_peer, REPLAY_TRIALS, passes=1)):
        return needs
    base = record.count(TrialSite.BASE, setting)
    on_clean = record.count(TrialSite.PEER_BASE, on_peer or setting)
    summary, kind, nodes = _summary(record, setting), _kind(record, setting), ", ".join(record.failure.nodes)
    if on_clean.passed:
        because = (
            f"{summary}; the base passes on a peer, and fails on {nodes} only after the change has run there"
        )
        return Diagnosis(Category.CODE, Confidence.HIGH, because, kind)
    decisive = on_clean if on_clean.failed else base
    if on_clean.failed and not record.fails_alike(TrialSite.PEER_BASE, on_peer or setting):
        return undecided(f"{summary}; at the base it fails too, but on a peer in another way")
    alike_but = f"{summary}; the base fails alike, but"
    if path := decisive.left_behind:
        return undecided(f"{alike_but} it met {path}, which the change may have left")
    passed_before = record.count(TrialSite.PEER, setting).passed or record.base_has_passed
    if passed_before and decisive.after_change:
        return undecided(f"{alike_but} was tried only where the change had run before")
    in_order = setting == REPLAY or record.ran_first or record.fails_alike(TrialSite.BASE, REPLAY)
    if base.failed < REPLAY_TRIALS or not in_order:
        why = record.why_blocked(TrialSite.BASE, setting) or record.why_blocked(TrialSite.BASE, REPLAY)
        return undecided(f"{alike_but} {why or 'not in a full replay'}")
    because = f"{summary}, and fails the same way at the base"
    if decisive.after_change:
        because += ", where the change had run before"
        return Diagnosis(Category.PREEXISTING, Confidence.HIGH, because, kind)
    return Diagnosis(Category.PREEXISTING, Confidence.PROVEN, because, kind)
