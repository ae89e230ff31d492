"""Diagnoses failed tests: studies a few closely, and checks together that the others are like them."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from sgate.engine.policy.experiments.intermittent import judge_intermittent
from sgate.engine.policy.experiments.record import (
    ALONE,
    REPLAY,
    TOGETHER,
    Diagnosis,
    Step,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
    top_up,
    undecided,
    unless_failed,
)
from sgate.engine.policy.experiments.steady import NEW_ON_ONE_NODE, STEADY_TRIALS, judge_steady
from sgate.model.verdict import Category, Confidence

FIRST_TRIALS = 5
SMALL_SAMPLE = 3
LARGE_SAMPLE = 6
CLEAN_REPLAYS = 12  # the most tries for a replay in which every flaky test passes at once
MIXED = "mixed"
_NOT_THE_CHANGE = (Category.NODE, Category.FLAKY, Category.PREEXISTING)


def diagnose(record: TrialRecord) -> Step:
    # A test that needs those before it fails without them too, but in other words.
    setting = next((each for each in record.settings if record.recurs(TrialSite.SAME, each)), None)
    if setting is None:
        if needs := _search(record):
            return needs
        if any(record.count(TrialSite.SAME, each).passed for each in record.settings):
            return judge_intermittent(record)
        setting = next((each for each in record.settings if record.count(TrialSite.SAME, each).failed), None)
    if setting is None:
        return undecided(f"could not be tried on its node: {record.obstacle(TrialSite.SAME, ALONE)}")
    if record.count(TrialSite.SAME, setting).passed or record.rates:
        return judge_intermittent(record)
    return judge_steady(record, setting)


def _search(record: TrialRecord) -> list[TrialsNeeded]:
    needs = top_up(record, TrialSite.SAME, ALONE, FIRST_TRIALS, failures=STEADY_TRIALS)
    for setting in record.settings[1:]:
        needs += unless_failed(top_up(record, TrialSite.SAME, setting, 1))
    return needs


def judge_all(records: Mapping[str, TrialRecord]) -> dict[str, Step]:
    """The others are left out while the sample is under study, and when it blames the change."""
    steps = {test: diagnose(records[test]) for test in _sample(records)}
    findings = {test: step for test, step in steps.items() if isinstance(step, Diagnosis)}
    if len(findings) == len(steps) and all(each.category in _NOT_THE_CHANGE for each in findings.values()):
        steps |= _judge_others(records, findings)
    return _with_clean_replays(_allow_for_bad_nodes(steps, records), records)


def _judge_others(records: Mapping[str, TrialRecord], sample: Mapping[str, Diagnosis]) -> dict[str, Step]:
    models: dict[tuple[int, str | None], Diagnosis] = {}
    for test, finding in sample.items():
        failure = records[test].failure
        models.setdefault((failure.attempt, failure.signature), finding)
        models.setdefault((failure.attempt, None), finding)
    steps: dict[str, Step] = {}
    odd_ones = 0
    for test, record in records.items():
        if test not in sample:
            attempt = record.failure.attempt
            model = models.get((attempt, record.failure.signature)) or models.get((attempt, None))
            step = model and _like(record, model)
            odd_ones += not step
            steps[test] = step or (
                diagnose(record) if odd_ones <= LARGE_SAMPLE else undecided("was not studied")
            )
    return steps


def _sample(records: Mapping[str, TrialRecord]) -> list[str]:
    """One from each attempt, then one for each way of failing, as far as the size allows."""
    if len(records) <= LARGE_SAMPLE:
        return list(records)
    alike: dict[tuple[int, str], list[str]] = {}
    for test, record in records.items():
        alike.setdefault((record.failure.attempt, record.failure.signature), []).append(test)
    firsts = {attempt: tests[0] for (attempt, _), tests in reversed(alike.items())}
    in_turn = (test for row in itertools.zip_longest(*alike.values()) for test in row if test)
    size = max(len(firsts), min(max(len(alike), SMALL_SAMPLE), LARGE_SAMPLE))
    return list(dict.fromkeys([*firsts.values(), *in_turn]))[:size]


def _like(record: TrialRecord, model: Diagnosis) -> Step | None:
    """None if the test does not behave like its model."""
    if model.category is Category.FLAKY:
        return judge_intermittent(record, TOGETHER)
    on_peer = record.count(TrialSite.PEER, REPLAY)
    needs = top_up(record, TrialSite.BASE, REPLAY, 1)
    if needs := needs + (
        top_up(record, TrialSite.PEER, REPLAY, 1) if model.category is Category.NODE else []
    ):
        return needs
    at_base = record.fails_alike(TrialSite.BASE, REPLAY)
    if model.category is Category.NODE:
        like = on_peer.passed and not on_peer.failed and (at_base or not record.has_base)
        because = "passed on a peer of a bad node, in a replay of its shard"
    else:
        if model.confidence is Confidence.PROVEN and (
            needs := top_up(record, TrialSite.PEER_BASE, REPLAY, 1)
        ):
            return needs
        like = at_base and not record.count(TrialSite.PEER_BASE, REPLAY).passed
        because = "fails the same way at the base"
    return Diagnosis(model.category, model.confidence, because, model.kind) if like else None


def _allow_for_bad_nodes(steps: dict[str, Step], records: Mapping[str, TrialRecord]) -> dict[str, Step]:
    """A test that the change adds or edits may fail on a bad node in innocence, but is never excused."""
    findings = {test: step for test, step in steps.items() if isinstance(step, Diagnosis)}
    bad = {records[test].failure.nodes for test, each in findings.items() if each.category is Category.NODE}
    revised: dict[str, Step] = {}
    for test, finding in findings.items():
        on_bad_node = records[test].failure.nodes in bad
        if on_bad_node and (
            finding.kind == NEW_ON_ONE_NODE or (finding.category is Category.NODE and records[test].edited)
        ):
            because = "is new or edited, so it is not excused, though it failed on a node that seems bad"
            revised[test] = Diagnosis(Category.UNKNOWN, Confidence.MEDIUM, because, MIXED)
    return steps | revised


def _with_clean_replays(steps: dict[str, Step], records: Mapping[str, TrialRecord]) -> dict[str, Step]:
    """A failed test hides whatever else is wrong with its process, so its shard must pass as a whole."""
    findings = {test: step for test, step in steps.items() if isinstance(step, Diagnosis)}
    categories = {each.category for each in findings.values()}
    if len(findings) < len(steps) or categories not in ({Category.FLAKY}, {Category.NODE}):
        return steps
    arm, cause = (TrialSite.PEER, "its node") if Category.NODE in categories else (TrialSite.SAME, "chance")
    revised: dict[str, Step] = {}
    for test in findings:
        record = records[test]
        obstacle = record.obstacle(arm, REPLAY)
        if record.replay_fault:
            revised[test] = undecided(
                f"may have failed by {cause}, but that is not all. {record.replay_fault.rstrip('.')}"
            )
        elif arm not in record.clean and not obstacle and not record.tried_for_clean:
            revised[test] = [TrialsNeeded(arm, REPLAY, CLEAN_REPLAYS, until_clean=True)]
        elif arm not in record.clean:
            why = obstacle or "none of its replays did"
            revised[test] = undecided(
                f"may have failed by {cause}, but its shard must pass as a whole, and {why}"
            )
    return steps | revised
