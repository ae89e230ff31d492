"""Decides whether to experiment on a failure, which experiments to ask for next, and when to stop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sgate.engine.policy.experiments.admissible import admissible
from sgate.engine.policy.experiments.collate import records_of, trials_of
from sgate.engine.policy.experiments.conclusion import conclude
from sgate.engine.policy.experiments.diagnose import judge_all
from sgate.engine.policy.experiments.record import (
    ALONE,
    NEAR,
    NEAR_TESTS,
    REPLAY,
    SETTINGS,
    TOGETHER,
    Records,
    TrialSite,
    TrialsNeeded,
    diagnosed,
)
from sgate.engine.policy.experiments.rounds import costs_no_wait, next_round
from sgate.model import kinds
from sgate.model.experiments import Arm, Conclusion, Experiment, ExperimentRequest, Investigation, Round
from sgate.model.verdict import Category, Verdict
from sgate.protocol.testing.merge import RunOrder
from sgate.protocol.testing.records import BUDGET_SPENT, Comparison, Series, TestStatus, up_to
from sgate.protocol.testing.timeline import TestSpan, around, cut_to

Processes = tuple[tuple[str, ...], ...]
Timelines = Sequence[Sequence[TestSpan]]
Needs = Mapping[str, Sequence[TrialsNeeded]]  # by test
# Reruns can overturn only these verdicts.
_OPEN_TO_DOUBT = (Category.CODE, Category.PREEXISTING, Category.FLAKY, Category.TIMEOUT, Category.UNKNOWN)
# A failed step of these kinds is not rerun. A runner that was lost or stopped left no message to compare
# trials with, and the others fail the same way each time. Only users' signatures give the last two.
_UNTRIED_KINDS = ("lost", "terminated", *kinds.BEFORE_TESTS, "syntax", "type-check")


def worth_trying(first: Verdict, failed_tests: bool) -> bool:
    """Whether experiments could overturn the log's verdict on a failure."""
    return first.category in _OPEN_TO_DOUBT and (failed_tests or first.kind not in _UNTRIED_KINDS)


def decide(investigation: Investigation) -> Round | Conclusion:
    """The next round of experiments, or the conclusion if no more are needed or possible.

    There is no conclusion while a shard or an experiment is live.
    """
    counted = admissible(investigation)
    records = records_of(counted)
    for record in records.values() if investigation.budget_left_s <= 0 else ():
        record.closed_sites = dict.fromkeys(TrialSite, BUDGET_SPENT) | record.closed_sites
    judgements = judge_all(records)
    diagnoses = diagnosed(judgements)
    needs = {test: judgement for test, judgement in judgements.items() if isinstance(judgement, list)}
    if any(diagnosis.category is Category.CODE for diagnosis in diagnoses.values()):
        # The job's verdict is settled. Knowing about the other tests is worth only cheap trials, and no wait.
        worthwhile = {} if investigation.only_blame else _cheap(needs)
        needed = [each for each in _requests(counted, records, worthwhile) if costs_no_wait(counted, each)]
    else:
        first = _requests(counted, records, _uncompared(needs)) if investigation.only_blame else []
        needed = first or _requests(counted, records, needs)
    if needed or investigation.live or investigation.open_shards:
        return next_round(investigation, needed)
    return conclude(counted, records, diagnoses)


def _uncompared(needs: Needs) -> Needs:
    """The needs of the tests that take no long comparison. One of them may make those needless."""
    return {test: own for test, own in needs.items() if not any(need.compared for need in own)}


def _cheap(needs: Needs) -> Needs:
    """The cheap trials of the tests for which those may be enough."""
    return {
        test: [need for need in own if need.is_cheap]
        for test, own in needs.items()
        if all(need.is_cheap or need.unless_failed or need.unless_passed for need in own)
    }


def _requests(investigation: Investigation, records: Records, needs: Needs) -> list[ExperimentRequest]:
    """Packs the needed trials into one experiment for each failed attempt and arm."""
    packed: dict[tuple[int, Arm], dict[TrialsNeeded, list[str]]] = {}
    for test, own in needs.items():
        for need in own:
            tests_by_need = packed.setdefault((records[test].failure.attempt, need.site.arm), {})
            tests_by_need.setdefault(need, []).append(test)
    nodes_of = {record.failure.attempt: record.failure.nodes for record in records.values()}
    requests = []
    for (attempt, arm), tests_by_need in packed.items():
        orders = _run_orders(investigation, attempt, arm)
        run_order = tuple(process for order in orders for process in order.processes)
        timelines = [timeline for order in orders for timeline in order.timelines]
        series: list[Series] = []
        comparisons: list[Comparison] = []
        for need in sorted(tests_by_need, key=_order):
            for each in _series(need, tests_by_need[need], run_order, timelines, records):
                if need.compared:
                    comparisons.append(_comparison(each, records))
                else:
                    series.append(each)
        nodes, with_base = nodes_of[attempt], any(each.at_base for each in series)
        avoid = _avoid(investigation, nodes, with_base) if arm is Arm.PEER else ()
        requests.append(ExperimentRequest(arm, attempt, nodes, avoid, None, (*series,), (*comparisons,)))
    return requests


def _order(need: TrialsNeeded) -> tuple[bool, bool, int]:
    """The order within an experiment: the base first, while the node is clean, then the cheapest setting."""
    return not need.site.at_base, need.last, SETTINGS.index(need.setting)


def _run_orders(investigation: Investigation, attempt: int, arm: Arm) -> list[RunOrder]:
    """What a replay runs: the test processes of the failed attempt, in order.

    A peer first runs the job's other shards of the failed node, since they may have spoiled it.
    """
    if not investigation.failed:
        return [RunOrder(attempt, (investigation.named,))]
    own = [order for order in investigation.run_orders if order.attempt == attempt]
    nodes = {node for order in own for node in order.nodes} if arm is Arm.PEER else set()
    others = [order for order in investigation.run_orders if order not in own and nodes & set(order.nodes)]
    return [*others, *own]


def _avoid(investigation: Investigation, failed_on: tuple[str, ...], with_base: bool) -> tuple[str, ...]:
    """The nodes that are no peer: all where the change has run, since they may be bad or spoiled.

    A peer on which nothing failed may serve again, which saves a wait, though not for the base. If an earlier
    request for a peer could not run, only the nodes where it failed are avoided.
    """
    if any(each.trial_error and each.request.arm is Arm.PEER for each in investigation.experiments):
        return failed_on
    spent = (each for each in investigation.experiments if with_base or not _is_sound_peer(each))
    tried = (node for experiment in spent for node in experiment.nodes)
    return tuple(sorted({*failed_on, *investigation.used_nodes, *tried}))


def _is_sound_peer(experiment: Experiment) -> bool:
    any_failed = any(trial.outcome.status is TestStatus.FAILED for trial in trials_of(experiment))
    return experiment.request.arm is Arm.PEER and not (any_failed or experiment.verdict)


def _series(
    need: TrialsNeeded, tests: list[str], run_order: Processes, timelines: Timelines, records: Records
) -> list[Series]:
    """What the runner is to run for these tests: a series for each, or one for all if they run together."""
    groups: list[tuple[list[str], Processes]]
    if need.setting == REPLAY or records[tests[0]].is_step:
        groups = [(tests, run_order)]
    elif need.setting == ALONE:
        groups = [([test], ((test,),)) for test in tests]
    elif need.setting == NEAR:
        groups = [([test], _near(run_order, timelines, test)) for test in tests]
    else:
        assert need.setting == TOGETHER
        groups = [(tests, _only(run_order, set(tests).union(*(_around(timelines, test) for test in tests))))]
    whole = need.setting == REPLAY
    failed = tuple(test for process in run_order for test in process if test in records) if whole else ()
    return [
        Series(
            need.setting,
            tuple(judged),
            processes,
            need.times,
            need.enough_passes,
            need.enough_failures,
            need.unless_failed,
            need.unless_passed,
            need.site.at_base,
            whole,
            failed or tuple(judged),
            need.until_clean,
            tuple(_timeline_of(process, timelines, whole) for process in processes) if timelines else (),
        )
        for judged, processes in groups
    ]


def _comparison(series: Series, records: Records) -> Comparison:
    own = {test: records[test] for test in series.judged}
    unedited = (record for record in own.values() if not record.edited)
    return Comparison(
        series,
        {test: record.failure.symptom for test, record in own.items()},
        {test: record.own_symptoms for test, record in own.items()},
        {test: record.outside_symptoms for test, record in own.items()},
        with_base=any(TrialSite.PEER_BASE not in record.closed_sites for record in unedited),
    )


def _near(run_order: Processes, timelines: Timelines, test: str) -> Processes:
    """The test with those just before it and, if it had any, those beside it."""
    if tests := _around(timelines, test):
        # It ran twice if a hang beside it stopped its process.
        return _only([process for process in run_order if test in process], tests)
    return _last(up_to(run_order, {test}), NEAR_TESTS + 1)


def _around(timelines: Timelines, test: str) -> set[str]:
    own = (timeline for timeline in timelines if any(span.test == test for span in timeline))
    return set().union(*(around(timeline, test, NEAR_TESTS) for timeline in own))


def _timeline_of(process: Sequence[str], timelines: Timelines, whole: bool) -> tuple[TestSpan, ...]:
    """When a trial's process is to run its tests. Empty if they did not run side by side."""
    tests = set(process)
    parts = (cut_to(timeline, tests) for timeline in timelines if not whole or len(timeline) == len(tests))
    return next((part for part in parts if len(part) == len(tests)), ())


def _last(run_order: Processes, count: int) -> Processes:
    """The run order cut down to its last `count` tests."""
    return _only(run_order, set([test for process in run_order for test in process][-count:]))


def _only(run_order: Sequence[tuple[str, ...]], tests: set[str]) -> Processes:
    processes = (tuple(test for test in process if test in tests) for process in run_order)
    return tuple(process for process in processes if process)
