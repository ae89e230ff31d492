"""Sorts the trials of an investigation's experiments into one record for each failed test."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace

from sgate.engine.policy.experiments.record import (
    ALONE,
    NEAR,
    NEAR_TESTS,
    REPLAY,
    Records,
    TrialRecord,
    TrialSite,
)
from sgate.model.experiments import Arm, Experiment, ExperimentRequest, Investigation
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.rates import Rates
from sgate.protocol.testing.records import BUDGET_SPENT, TestResult, TestStatus, Trial

_QUICK_S = 0.5  # about what it takes to start a test process
_NO_BASE = "there is no base to compare with"


def failures_of(investigation: Investigation) -> dict[str, TestResult]:
    """The failures to explain, by test. For a job without `tests`, that is one: the failed step.

    A test that passed in the job but failed in a trial of the change counts as much as the others.
    """
    if not investigation.failed:
        first = investigation.first
        step = TestResult(
            f"step {first.step}" if first.step else "the step",
            TestStatus.FAILED,
            kind=first.kind,
            signature=investigation.symptom,
            location=first.file,
            attempt=investigation.attempt,
            nodes=investigation.nodes,
        )
        return {step.test: step}
    failures = {result.test: result for result in investigation.failed}
    orders = investigation.run_orders
    ran_in = {test: order for order in orders for process in order.processes for test in process}
    for experiment in investigation.experiments:
        for trial in trials_of(experiment):
            result, order = trial.outcome, ran_in.get(trial.outcome.test)
            if order and result.status is TestStatus.FAILED and not trial.at_base:
                failures.setdefault(result.test, replace(result, attempt=order.attempt, nodes=order.nodes))
    return failures


def records_of(investigation: Investigation) -> dict[str, TrialRecord]:
    """A record for each failure to explain, with all the trials so far entered."""
    failures = failures_of(investigation)
    records = {test: _new_record(investigation, failure) for test, failure in failures.items()}
    failed_in_job = {result.test for result in investigation.failed}
    undiscovered = records.keys() - failed_in_job if failed_in_job else set()
    for index, experiment in enumerate(investigation.experiments):
        _enter_trials(records, experiment, undiscovered, _is_after_change(investigation, index))
        _enter_replays(records, experiment)
        if not experiment.unfinished and not _may_retry_peer(experiment):
            _enter_blocked(records, experiment)
    doubted = {record.failure.nodes for record in records.values() if record.recurs_at_base}
    for record in records.values():
        _enter_comparisons(record, investigation)
        record.node_in_doubt = record.failure.nodes in doubted
    return records


def trials_of(experiment: Experiment) -> tuple[Trial, ...]:
    """An experiment's trials. Those of the base arm are marked as at the base."""
    trials = experiment.report.trials if experiment.report else ()
    if experiment.request.arm is Arm.BASE:
        return tuple(replace(trial, at_base=True) for trial in trials)
    return trials


def why_not_run(experiment: Experiment, at_base: bool) -> str:
    """Why an experiment lacks a trial of the change or of the base, as a phrase within a sentence."""
    report = experiment.report
    own = report and (report.base_error if at_base else report.trial_error)
    sentence = experiment.trial_error or own or (experiment.verdict and experiment.verdict.summary)
    phrase = (sentence or "it did not run").rstrip(".")
    return re.sub("^(The|Step|Service) ", lambda word: word[0].lower(), phrase)


def _ran_before(investigation: Investigation, failure: TestResult) -> list[str]:
    """The tests that ran before the failed one in its attempt, in order."""
    run_orders = (run_order for run_order in investigation.run_orders if run_order.attempt == failure.attempt)
    tests = (test for run_order in run_orders for process in run_order.processes for test in process)
    return list(itertools.takewhile(failure.test.__ne__, tests))


def _new_record(investigation: Investigation, failure: TestResult) -> TrialRecord:
    before = _ran_before(investigation, failure)
    near_s = sum(investigation.seconds.get(test, _QUICK_S) for test in before[-NEAR_TESTS:])
    own = (order for order in investigation.run_orders if order.attempt == failure.attempt)
    spans = (span for order in own for timeline in order.timelines for span in timeline)
    # Trials alone say nothing of how often it fails beside the others, so none of them may excuse it.
    side_by_side = any(span.test == failure.test for span in spans)
    is_near_quick = before and near_s <= max(_QUICK_S, failure.seconds)
    record = TrialRecord(
        failure,
        settings=(ALONE, NEAR, REPLAY) if len(before) > 2 * NEAR_TESTS else (ALONE, REPLAY),
        quick_setting=NEAR if side_by_side or is_near_quick else ALONE,
        ran_first=not (before or investigation.named or side_by_side),
        has_base=investigation.has_base,
        edited=failure.test in investigation.edited,
        known=investigation.known.get(failure.test, ()),
        base_has_passed=investigation.base_has_passed,
        is_step=not investigation.failed,
        side_by_side=side_by_side,
    )
    if no_base := investigation.base_error if investigation.has_base else _NO_BASE:
        record.closed_sites[TrialSite.BASE] = no_base
    if unpaired := no_base or investigation.unpaired:
        record.closed_sites[TrialSite.PEER_BASE] = unpaired
    return record


def _is_after_change(investigation: Investigation, index: int) -> bool:
    """Whether the change had run on an experiment's nodes, or ran there meanwhile.

    The queue may start experiments in any order.
    """
    experiments, own = investigation.experiments, investigation.experiments[index]
    others = (*experiments[:index], *(each for each in experiments[index + 1 :] if each.started < own.ended))
    used = (node for each in others if each.request.arm is not Arm.BASE for node in each.nodes)
    return not set(own.nodes).isdisjoint({*investigation.used_nodes, *used})


def _site_of(request: ExperimentRequest, at_base: bool) -> TrialSite:
    if request.arm is Arm.PEER:
        return TrialSite.PEER_BASE if at_base else TrialSite.PEER
    return TrialSite.BASE if at_base or request.arm is Arm.BASE else TrialSite.SAME


def _enter_trials(
    records: Records, experiment: Experiment, undiscovered: set[str], after_change: bool
) -> None:
    """Counts an experiment's trials, apart from those of comparisons.

    An `undiscovered` test passed in the job. Its first failure is what put it under study, so counting that
    one would overstate how often it fails.
    """
    for trial in trials_of(experiment):
        test = trial.outcome.test
        if test in undiscovered and trial.outcome.status is TestStatus.FAILED and not trial.at_base:
            undiscovered.remove(test)
        elif not trial.compared and (record := records.get(test)):
            record.count(_site_of(experiment.request, trial.at_base), trial.setting).add(trial, after_change)


def _enter_replays(records: Records, experiment: Experiment) -> None:
    """Notes where a test's whole shard has passed, and what failed in a replay outside any test.

    A replay is clean only if nothing at all went wrong, in it or in its experiment. Of an unfinished
    experiment that is not known.
    """
    ended_well = not (experiment.verdict or experiment.unfinished)
    replays = (trial for trial in trials_of(experiment) if trial.setting == REPLAY and not trial.at_base)
    for _, trials in itertools.groupby(replays, key=lambda each: each.number):
        results = [trial.outcome for trial in trials]
        failure = next(filter(None, map(_failure_outside_tests, results)), "")
        is_clean = ended_well and all(result.status is TestStatus.PASSED for result in results)
        for record in (records[result.test] for result in results if result.test in records):
            record.replay_failure = record.replay_failure or failure
            if is_clean:
                record.clean_replay_at.add(_site_of(experiment.request, False))
    for series in experiment.request.series:
        for test in series.judged if series.until_clean and not experiment.unfinished else ():
            records[test].tried_clean_replay = True


def _failure_outside_tests(result: TestResult) -> str:
    if result.test == PROCESS:
        return result.message.partition("\n")[0]
    return f"{result.test} did not run." if result.status is TestStatus.UNRUN else ""


def _may_retry_peer(experiment: Experiment) -> bool:
    """Whether a request for a peer found no node, but avoided more than the failed ones.

    The next request then avoids only those, so peers do not count as blocked yet.
    """
    return bool(experiment.trial_error) and set(experiment.request.avoid) > set(experiment.request.nodes)


def _enter_blocked(records: Records, experiment: Experiment) -> None:
    """Notes the trials that were asked for and neither passed nor failed, so that none is asked for again.

    Those that `unless_failed` or `unless_passed` left out are not blocked.
    """
    trials = [trial for trial in trials_of(experiment) if not trial.compared]
    statuses = {(trial.outcome.test, trial.at_base, trial.setting, trial.outcome.status) for trial in trials}
    seen = {(test, at_base, status) for test, at_base, _, status in statuses}
    out_of_time = bool(experiment.report and experiment.report.trial_error == BUDGET_SPENT)
    for series in experiment.request.series:
        site = _site_of(experiment.request, series.at_base)
        for test in series.judged:
            records[test].short_of_time |= out_of_time and site is TrialSite.SAME
            own = {each for each in TestStatus if (test, site.at_base, series.setting, each) in statuses}
            spared = (series.unless_failed and (test, site.at_base, TestStatus.FAILED) in seen) or (
                series.unless_passed and (test, site.at_base, TestStatus.PASSED) in seen
            )
            if TestStatus.SKIPPED in own:
                records[test].blocked[site, series.setting] = f"it skips itself {series.setting}"
            elif own - {TestStatus.PASSED, TestStatus.FAILED} or not (own or spared):
                records[test].blocked[site, series.setting] = why_not_run(experiment, site.at_base)


def _enter_comparisons(record: TrialRecord, investigation: Investigation) -> None:
    """Counts the trials in which the change and the base took turns."""
    test = record.failure.test
    asked = [(each, done) for done in investigation.experiments for each in done.request.comparisons]
    compared = [(comparison.series.setting, done) for comparison, done in asked if test in comparison.first]
    trials = [
        [
            each
            for each in trials_of(done)
            if each.compared and (each.outcome.test, each.setting) == (test, setting)
        ]
        for setting, done in compared
    ]
    for _ in range(2):  # the second pass gives each setting the symptoms that the others found
        own, outside = record.own_symptoms, record.outside_symptoms
        record.rates = {setting: Rates(record.failure.symptom, own, outside) for setting, _ in compared}
        for trial in itertools.chain.from_iterable(trials):
            record.rates[trial.setting].add(trial)
    for (setting, experiment), ran in zip(compared, trials, strict=True):
        if experiment.unfinished:
            record.unfinished.add(setting)
            continue
        statuses = (each.outcome.status for each in ran if not each.at_base)
        if {TestStatus.PASSED, TestStatus.FAILED}.isdisjoint(statuses):
            record.blocked.setdefault((TrialSite.SAME, setting), why_not_run(experiment, False))
        else:
            record.unfinished.discard(setting)
        if not record.rates[setting].base.total:
            why = record.closed_sites.get(TrialSite.PEER_BASE) or why_not_run(experiment, True)
            record.blocked.setdefault((TrialSite.BASE, setting), why)
