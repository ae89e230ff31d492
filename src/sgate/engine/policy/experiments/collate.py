"""Reads an inquiry's experiments into a record for each failed test."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sgate.engine.policy.experiments.record import ALONE, NEAR, NEAR_TESTS, REPLAY, TrialRecord, TrialSite
from sgate.model.experiments import Arm, Experiment, ExperimentRequest, Investigation
from sgate.model.verdict import Verdict
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.rates import Rates
from sgate.protocol.testing.records import TestResult, TestStatus, Trial

_QUICK_S = 0.5  # about what it takes to start a test process
_NO_BASE = "there is no base to compare with"


def failures_of(inquiry: Investigation) -> dict[str, TestResult]:
    """Those of the job, and those that showed only in a replay of the change: they count as much."""
    if not inquiry.failed:
        step = TestResult(
            step_name(inquiry.first),
            TestStatus.FAILED,
            kind=inquiry.first.kind,
            signature=inquiry.manner,
            location=inquiry.first.file,
            attempt=inquiry.attempt,
            nodes=inquiry.nodes,
        )
        return {step.test: step}
    failures = {each.test: each for each in inquiry.failed}
    courses = {test: course for course in inquiry.courses for process in course.processes for test in process}
    for experiment in inquiry.experiments:
        for trial in trials_of(experiment):
            outcome = trial.outcome
            if (
                outcome.status is TestStatus.FAILED
                and not trial.at_base
                and (course := courses.get(outcome.test))
            ):
                failures.setdefault(
                    outcome.test, replace(outcome, attempt=course.attempt, nodes=course.nodes)
                )
    return failures


def records_of(inquiry: Investigation) -> dict[str, TrialRecord]:
    records = {test: _blank(inquiry, failure) for test, failure in failures_of(inquiry).items()}
    used = set(inquiry.used_nodes)
    undiscovered = records.keys() - {each.test for each in inquiry.failed} if inquiry.failed else set()
    for experiment in inquiry.experiments:
        _enter_trials(records, experiment, undiscovered, after_change=not used.isdisjoint(experiment.nodes))
        _enter_replays(records, experiment)
        if not _may_find_a_peer_yet(experiment):
            _enter_obstacles(records, experiment)
        if experiment.request.place is not Arm.BASE:
            used.update(experiment.nodes)
    for record in records.values():
        _enter_comparisons(record, inquiry)
    return records


def trials_of(experiment: Experiment) -> tuple[Trial, ...]:
    trials = experiment.report.trials if experiment.report else ()
    if experiment.request.place is Arm.BASE:
        return tuple(replace(each, at_base=True) for each in trials)
    return trials


def why_not(experiment: Experiment, at_base: bool) -> str:
    """A phrase for why an experiment lacks a trial."""
    report = experiment.report
    own = report and (report.base_obstacle if at_base else report.obstacle)
    sentence = experiment.obstacle or own or (experiment.verdict and experiment.verdict.summary)
    return re.sub(
        "^(The|Step|Service) ", lambda word: word[0].lower(), (sentence or "it did not run").rstrip(".")
    )


def step_name(verdict: Verdict) -> str:
    return f"step {verdict.step}" if verdict.step else "the step"


def ran_before(inquiry: Investigation, failure: TestResult) -> list[str]:
    processes = (
        process
        for course in inquiry.courses
        if course.attempt == failure.attempt
        for process in course.processes
    )
    return list(itertools.takewhile(failure.test.__ne__, itertools.chain.from_iterable(processes)))


def _blank(inquiry: Investigation, failure: TestResult) -> TrialRecord:
    before = ran_before(inquiry, failure)
    near_s = sum(inquiry.seconds.get(test, _QUICK_S) for test in before[-NEAR_TESTS:])
    record = TrialRecord(
        failure,
        settings=(ALONE, NEAR, REPLAY) if len(before) > 2 * NEAR_TESTS else (ALONE, REPLAY),
        quick=NEAR if before and near_s <= max(_QUICK_S, failure.seconds) else ALONE,
        ran_first=not before and not inquiry.named,
        has_base=inquiry.has_base,
        edited=failure.test in inquiry.edited,
        known=inquiry.known.get(failure.test, ()),
        base_has_passed=inquiry.base_has_passed,
        is_step=not inquiry.failed,
    )
    if no_base := inquiry.base_obstacle if inquiry.has_base else _NO_BASE:
        record.closed[TrialSite.BASE] = no_base
    if unpaired := no_base or inquiry.unpaired:
        record.closed[TrialSite.PEER_BASE] = unpaired
    return record


def _arm(request: ExperimentRequest, at_base: bool) -> TrialSite:
    if request.place is Arm.PEER:
        return TrialSite.PEER_BASE if at_base else TrialSite.PEER
    return TrialSite.BASE if at_base or request.place is Arm.BASE else TrialSite.SAME


def _enter_trials(
    records: Mapping[str, TrialRecord], experiment: Experiment, undiscovered: set[str], after_change: bool
) -> None:
    """The failure that brings a test under study is no fair sample of it."""
    for trial in trials_of(experiment):
        test = trial.outcome.test
        if test in undiscovered and trial.outcome.status is TestStatus.FAILED and not trial.at_base:
            undiscovered.remove(test)
        elif not trial.compared and (record := records.get(test)):
            record.count(_arm(experiment.request, trial.at_base), trial.setting).add(trial, after_change)


def _enter_replays(records: Mapping[str, TrialRecord], experiment: Experiment) -> None:
    """A replay vouches for the tests in it only if nothing at all went wrong, in it or in its allocation."""
    replays = (each for each in trials_of(experiment) if each.setting == REPLAY and not each.at_base)
    for _, trials in itertools.groupby(replays, key=lambda each: each.number):
        outcomes = [trial.outcome for trial in trials]
        fault = next(filter(None, map(_fault_in, outcomes)), "")
        is_clean = not experiment.verdict and all(each.status is TestStatus.PASSED for each in outcomes)
        for record in (records[each.test] for each in outcomes if each.test in records):
            record.replay_fault = record.replay_fault or fault
            if is_clean:
                record.clean.add(_arm(experiment.request, False))
    for series in experiment.request.series:
        for test in series.judged if series.until_clean else ():
            records[test].tried_for_clean = True


def _fault_in(outcome: TestResult) -> str:
    if outcome.test == PROCESS:
        return outcome.message.partition("\n")[0]
    return f"{outcome.test} did not run." if outcome.status is TestStatus.UNRUN else ""


def _may_find_a_peer_yet(experiment: Experiment) -> bool:
    """None was left after all that it was to avoid, so the next request avoids less."""
    return bool(experiment.obstacle) and set(experiment.request.avoid) > set(experiment.request.nodes)


def _enter_obstacles(records: Mapping[str, TrialRecord], experiment: Experiment) -> None:
    trials = [each for each in trials_of(experiment) if not each.compared]
    statuses = {(each.outcome.test, each.at_base, each.setting, each.outcome.status) for each in trials}
    seen = {(test, at_base, status) for test, at_base, _, status in statuses}
    for series in experiment.request.series:
        arm = _arm(experiment.request, series.at_base)
        for test in series.judged:
            own = {status for status in TestStatus if (test, arm.at_base, series.setting, status) in statuses}
            spared = (series.unless_failed and (test, arm.at_base, TestStatus.FAILED) in seen) or (
                series.unless_passed and (test, arm.at_base, TestStatus.PASSED) in seen
            )
            if TestStatus.SKIPPED in own:
                records[test].obstacles[arm, series.setting] = f"it skips itself {series.setting}"
            elif own - {TestStatus.PASSED, TestStatus.FAILED} or not (own or spared):
                records[test].obstacles[arm, series.setting] = why_not(experiment, arm.at_base)


def _enter_comparisons(record: TrialRecord, inquiry: Investigation) -> None:
    test, compared = record.failure.test, list(_comparisons(record.failure.test, inquiry))
    for _ in range(2):  # the second time, each knows what the others have seen
        own, outside = record.own_manners, record.outside_manners
        record.rates = {setting: Rates(record.failure.manner, own, outside) for setting, _ in compared}
        for setting, experiment in compared:
            for trial in trials_of(experiment):
                if trial.compared and (trial.outcome.test, trial.setting) == (test, setting):
                    record.rates[setting].add(trial)
    for setting, experiment in compared:
        if not record.rates[setting].change.total:
            record.obstacles.setdefault((TrialSite.SAME, setting), why_not(experiment, False))
        if not record.rates[setting].base.total:
            why = record.closed.get(TrialSite.PEER_BASE) or why_not(experiment, True)
            record.obstacles.setdefault((TrialSite.BASE, setting), why)


def _comparisons(test: str, inquiry: Investigation) -> Iterator[tuple[str, Experiment]]:
    for experiment in inquiry.experiments:
        yield from (
            (each.series.setting, experiment) for each in experiment.request.comparisons if test in each.first
        )
