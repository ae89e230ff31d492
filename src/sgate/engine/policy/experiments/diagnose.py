"""Diagnoses a job's failed tests: studies a few singly, and checks together that the others are like them."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from sgate.engine.policy.experiments.intermittent import judge_intermittent
from sgate.engine.policy.experiments.record import (
    ALONE,
    REPLAY,
    TOGETHER,
    Diagnosis,
    Judgement,
    Records,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
    diagnosed,
    undecided,
    unless_failed,
    unless_passed,
)
from sgate.engine.policy.experiments.steady import NEW_ON_ONE_NODE, STEADY_TRIALS, judge_steady
from sgate.model.verdict import Category, Confidence

FIRST_TRIALS = 5  # alone on its node, to see whether the failure comes back
SMALL_SAMPLE, LARGE_SAMPLE = 3, 6  # the fewest and the most tests to study singly, of many
CLEAN_REPLAYS = 12  # the most tries for a replay in which every flaky test passes at once
MIXED = "mixed"  # the kind of verdict when no single excuse covers every failed test
_NOT_THE_CHANGE = (Category.NODE, Category.FLAKY, Category.PREEXISTING)


def judge_all(records: Records) -> dict[str, Judgement]:
    """A diagnosis, or the trials that it needs, for each test that is studied.

    Tests outside the sample are included only once the whole sample points away from the change, or waits
    for a peer that may show it to.
    """
    judgements = {test: _judge_one(records[test]) for test in _sample(records)}
    diagnoses = diagnosed(judgements)
    points_away = all(diagnosis.category in _NOT_THE_CHANGE for diagnosis in diagnoses.values())
    if len(diagnoses) == len(judgements) and points_away:
        judgements |= _judge_others(records, diagnoses)
    elif points_away:
        judgements |= _ahead_of_peer(records, judgements)
    return _with_clean_replays(_allow_for_bad_nodes(judgements, records), records)


def _sample(records: Records) -> list[str]:
    """The tests to study singly: one of each attempt, then one for each message while there is room."""
    if len(records) <= LARGE_SAMPLE:
        return list(records)
    by_failure: dict[tuple[int, str], list[str]] = {}
    for test, record in records.items():
        by_failure.setdefault((record.failure.attempt, record.failure.signature), []).append(test)
    firsts = {attempt: tests[0] for (attempt, _), tests in reversed(by_failure.items())}
    in_turn = (test for row in itertools.zip_longest(*by_failure.values()) for test in row if test)
    size = max(len(firsts), min(max(len(by_failure), SMALL_SAMPLE), LARGE_SAMPLE))
    return list(dict.fromkeys([*firsts.values(), *in_turn]))[:size]


def _judge_one(record: TrialRecord) -> Judgement:
    """Studies one test: finds a setting in which its failure comes back, then whether it always does."""
    # A test that needs those before it fails without them too, but in other words.
    setting = next((setting for setting in record.settings if record.recurs(TrialSite.SAME, setting)), None)
    if setting is None:
        if needs := _trials_to_reproduce(record):
            return needs
        if any(record.count(TrialSite.SAME, setting).passed for setting in record.settings):
            return judge_intermittent(record)
        setting = next((each for each in record.settings if record.count(TrialSite.SAME, each).failed), None)
    if setting is None:
        return undecided(f"could not be tried on its node: {record.why_blocked(TrialSite.SAME, ALONE)}")
    if record.count(TrialSite.SAME, setting).passed or record.rates:
        return judge_intermittent(record)
    return judge_steady(record, setting)


def _trials_to_reproduce(record: TrialRecord) -> list[TrialsNeeded]:
    """The first trials on the test's node: alone, then in fuller settings as long as it has not failed."""
    needs = record.trials_up_to(TrialSite.SAME, ALONE, FIRST_TRIALS, failures=STEADY_TRIALS)
    for setting in record.settings[1:]:
        needs += unless_failed(record.trials_up_to(TrialSite.SAME, setting, 1))
    return needs


def _judge_others(records: Records, sample: Mapping[str, Diagnosis]) -> dict[str, Judgement]:
    """Judges each test outside the sample by a studied one of its attempt, if it can with the same message.

    A few that behave differently are studied singly. The rest of those stay undecided.
    """
    examples: dict[tuple[int, str | None], Diagnosis] = {}
    for test, diagnosis in sample.items():
        failure = records[test].failure
        examples.setdefault((failure.attempt, failure.signature), diagnosis)
        examples.setdefault((failure.attempt, None), diagnosis)
    judgements: dict[str, Judgement] = {}
    unlike = 0
    for test, record in records.items():
        if test not in sample:
            attempt = record.failure.attempt
            example = examples.get((attempt, record.failure.signature)) or examples.get((attempt, None))
            judgement = example and _judge_like(record, example)
            unlike += not judgement
            judgements[test] = judgement or (
                _judge_one(record) if unlike <= LARGE_SAMPLE else undecided("was not studied")
            )
    return judgements


def _ahead_of_peer(records: Records, sample: Mapping[str, Judgement]) -> dict[str, Judgement]:
    """Asks now for the trials that the tests outside the sample would need once a peer has spoken.

    Afterwards they would cost another wait: for the failed node, or for a second peer that is still clean.
    """
    needs = {test: own for test, own in sample.items() if isinstance(own, list)}
    waiting = {test for test, own in needs.items() if any(need.site is TrialSite.PEER for need in own)}
    attempts = {records[test].failure.attempt for test in waiting}
    others = [test for test in records if test not in sample and records[test].failure.attempt in attempts]
    judgements: dict[str, Judgement] = {}
    unlike = 0
    for test in others:
        record = records[test]
        at_base = record.count(TrialSite.BASE, REPLAY)
        if (
            at_base.passed
            or at_base.absent
            or (at_base.failed and not record.fails_alike(TrialSite.BASE, REPLAY))
        ):
            if (unlike := unlike + 1) <= LARGE_SAMPLE:
                judgements[test] = _judge_one(record)
        elif replay := record.trials_up_to(TrialSite.BASE, REPLAY, 1):
            judgements[test] = replay
    with_others = {records[test].failure.attempt for test in others}
    for test in (test for test in needs if records[test].failure.attempt in with_others):
        if any(need.site is TrialSite.PEER_BASE and need.setting != REPLAY for need in needs[test]):
            replay = records[test].trials_up_to(TrialSite.PEER_BASE, REPLAY, 1)
            judgements[test] = needs[test] + unless_passed(replay)
    return judgements


def _judge_like(record: TrialRecord, example: Diagnosis) -> Judgement | None:
    """Checks in few trials that a studied test's diagnosis fits this one. None if it does not."""
    if example.category is Category.FLAKY:
        return judge_intermittent(record, TOGETHER)
    on_peer = record.count(TrialSite.PEER, REPLAY)
    needs = record.trials_up_to(TrialSite.BASE, REPLAY, 1)
    if example.category is Category.NODE:
        needs += record.trials_up_to(TrialSite.PEER, REPLAY, 1)
    if needs:
        return needs
    at_base = record.fails_alike(TrialSite.BASE, REPLAY)
    if example.category is Category.NODE:
        like = on_peer.passed and not on_peer.failed and (at_base or not record.has_base)
        because = "passed on a peer of a bad node, in a replay of its shard"
    else:
        is_proven = example.confidence is Confidence.PROVEN
        if is_proven and (needs := record.trials_up_to(TrialSite.PEER_BASE, REPLAY, 1)):
            return needs
        like = at_base and not record.count(TrialSite.PEER_BASE, REPLAY).passed
        because = "fails the same way at the base"
    return Diagnosis(example.category, example.confidence, because, example.kind) if like else None


def _allow_for_bad_nodes(judgements: dict[str, Judgement], records: Records) -> dict[str, Judgement]:
    """Makes a new or edited test `unknown` if it failed on a node that was found bad.

    The node may be the cause, so the change is not blamed. But such a test is never excused.
    """
    diagnoses = diagnosed(judgements)
    bad = {records[test].failure.nodes for test, each in diagnoses.items() if each.category is Category.NODE}
    revised: dict[str, Judgement] = {}
    for test, diagnosis in diagnoses.items():
        is_edited_victim = diagnosis.category is Category.NODE and records[test].edited
        if records[test].failure.nodes in bad and (diagnosis.kind == NEW_ON_ONE_NODE or is_edited_victim):
            because = "is new or edited, so it is not excused, though it failed on a node that seems bad"
            revised[test] = Diagnosis(Category.UNKNOWN, Confidence.MEDIUM, because, MIXED)
    return judgements | revised


def _with_clean_replays(judgements: dict[str, Judgement], records: Records) -> dict[str, Judgement]:
    """Holds back the job's excuse until each excused test's shard has passed as a whole in a replay.

    A failed test hides whatever else is wrong with its process, such as a leak that is reported at exit.
    """
    diagnoses = diagnosed(judgements)
    categories = {diagnosis.category for diagnosis in diagnoses.values()}
    if len(diagnoses) < len(judgements) or categories not in ({Category.FLAKY}, {Category.NODE}):
        return judgements
    site, cause = (TrialSite.PEER, "its node") if Category.NODE in categories else (TrialSite.SAME, "chance")
    doubt = f"may have failed by {cause}"
    revised: dict[str, Judgement] = {}
    for test in diagnoses:
        record = records[test]
        why_blocked = record.why_blocked(site, REPLAY)
        if record.replay_failure:
            revised[test] = undecided(f"{doubt}, but that is not all. {record.replay_failure.rstrip('.')}")
        elif site not in record.clean_replay_at and not why_blocked and not record.tried_clean_replay:
            revised[test] = [TrialsNeeded(site, REPLAY, CLEAN_REPLAYS, until_clean=True)]
        elif site not in record.clean_replay_at:
            why = why_blocked or "none of its replays did"
            revised[test] = undecided(f"{doubt}, but its shard must pass as a whole, and {why}")
    return judgements | revised
