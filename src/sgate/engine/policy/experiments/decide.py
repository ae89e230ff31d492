"""Decides whether to experiment on a failure, which allocations to ask for next, and when to stop."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from sgate.engine.policy.experiments.collate import records_of
from sgate.engine.policy.experiments.conclusion import conclude
from sgate.engine.policy.experiments.record import (
    ALONE,
    NEAR,
    NEAR_TESTS,
    REPLAY,
    SETTINGS,
    TOGETHER,
    Diagnosis,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
)
from sgate.engine.policy.experiments.sampling import judge_all
from sgate.model.experiments import Arm, Conclusion, ExperimentRequest, Investigation
from sgate.model.verdict import Category, Verdict
from sgate.protocol.testing.records import BUDGET_SPENT, Comparison, Series, up_to

Processes = tuple[tuple[str, ...], ...]
_FIRST_IN_LINE = (Arm.SAME, Arm.BASE, Arm.PEER)
_OPEN_TO_DOUBT = (Category.CODE, Category.PREEXISTING, Category.FLAKY, Category.TIMEOUT, Category.UNKNOWN)
# A runner that was lost or stopped left no words to compare trials with.
_UNTRIED_KINDS = ("lost", "terminated", "compile", "link", "lint", "format", "syntax", "type-check")


def make_requests(
    inquiry: Investigation, records: Mapping[str, TrialRecord], needs: Mapping[str, Sequence[TrialsNeeded]]
) -> tuple[ExperimentRequest, ...]:
    allocations: dict[tuple[int, Arm], dict[TrialsNeeded, list[str]]] = {}
    for test, own in needs.items():
        for need in own:
            allocation = allocations.setdefault((records[test].failure.attempt, need.arm.place), {})
            allocation.setdefault(need, []).append(test)
    keys = sorted(allocations, key=lambda key: _FIRST_IN_LINE.index(key[1]))[
        : 1 if inquiry.one_at_a_time else None
    ]
    share_s = inquiry.budget_left_s / len(keys) if math.isfinite(inquiry.budget_left_s) else None
    nodes_of = {record.failure.attempt: record.failure.nodes for record in records.values()}
    requests = []
    for origin, place in keys:
        course = _course(inquiry, origin, place)
        series: list[Series] = []
        comparisons: list[Comparison] = []
        for need in sorted(allocations[origin, place], key=_order):
            for each in _series(need, allocations[origin, place][need], course, records):
                if need.compared:
                    comparisons.append(_comparison(each, records))
                else:
                    series.append(each)
        avoid = _avoid(inquiry, nodes_of[origin]) if place is Arm.PEER else ()
        requests.append(
            ExperimentRequest(
                place, origin, nodes_of[origin], avoid, share_s, tuple(series), tuple(comparisons)
            )
        )
    return tuple(requests)


def _order(need: TrialsNeeded) -> tuple[bool, bool, int]:
    return not need.arm.at_base, need.last, SETTINGS.index(need.setting)


def _course(inquiry: Investigation, origin: int, place: Arm) -> Processes:
    """What the attempt ran. A peer first runs the other shards of that node, which may have spoiled it."""
    if not inquiry.failed:
        return (inquiry.named,)
    own = [course for course in inquiry.courses if course.attempt == origin]
    nodes = {node for course in own for node in course.nodes} if place is Arm.PEER else set()
    others = [course for course in inquiry.courses if course not in own and nodes & set(course.nodes)]
    return tuple(process for course in (*others, *own) for process in course.processes)


def _avoid(inquiry: Investigation, failed_on: tuple[str, ...]) -> tuple[str, ...]:
    """Every node where the change has run, since it may be bad or spoiled; unless that left none."""
    if any(each.obstacle and each.request.place is Arm.PEER for each in inquiry.experiments):
        return failed_on
    tried = (node for each in inquiry.experiments for node in each.nodes)
    return tuple(sorted({*failed_on, *inquiry.used_nodes, *tried}))


def _series(
    need: TrialsNeeded, tests: list[str], course: Processes, records: Mapping[str, TrialRecord]
) -> list[Series]:
    scenes: list[tuple[list[str], Processes]]
    if need.setting == REPLAY or records[tests[0]].is_step:
        scenes = [(tests, course)]
    elif need.setting == ALONE:
        scenes = [([test], ((test,),)) for test in tests]
    elif need.setting == NEAR:
        scenes = [([test], _last(up_to(course, {test}), NEAR_TESTS + 1)) for test in tests]
    else:
        assert need.setting == TOGETHER
        scenes = [(tests, _only(course, set(tests)))]
    whole = need.setting == REPLAY
    failed = tuple(test for process in course for test in process if test in records) if whole else ()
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
            need.arm.at_base,
            whole,
            failed or tuple(judged),
            need.until_clean,
        )
        for judged, processes in scenes
    ]


def _comparison(series: Series, records: Mapping[str, TrialRecord]) -> Comparison:
    own = {test: records[test] for test in series.judged}
    return Comparison(
        series,
        {test: record.failure.manner for test, record in own.items()},
        {test: record.own_manners for test, record in own.items()},
        {test: record.outside_manners for test, record in own.items()},
        with_base=any(
            not record.edited and TrialSite.PEER_BASE not in record.closed for record in own.values()
        ),
    )


def _last(course: Processes, count: int) -> Processes:
    return _only(course, set([test for process in course for test in process][-count:]))


def _only(course: Processes, tests: set[str]) -> Processes:
    processes = (tuple(test for test in process if test in tests) for process in course)
    return tuple(process for process in processes if process)


def worth_trying(first: Verdict, failed_tests: bool) -> bool:
    return first.category in _OPEN_TO_DOUBT and (failed_tests or first.kind not in _UNTRIED_KINDS)


def decide(inquiry: Investigation) -> tuple[ExperimentRequest, ...] | Conclusion:
    """The experiments to run next, side by side, or the end of the matter."""
    records = records_of(inquiry)
    for record in records.values() if inquiry.budget_left_s <= 0 else ():
        record.closed = dict.fromkeys(TrialSite, BUDGET_SPENT) | record.closed
    steps = judge_all(records)
    findings = {test: step for test, step in steps.items() if isinstance(step, Diagnosis)}
    needs = {test: step for test, step in steps.items() if not isinstance(step, Diagnosis)}
    if any(each.category is Category.CODE for each in findings.values()):
        # The job's verdict is settled. Knowing about the other tests is worth only cheap trials.
        needs = {
            test: own
            for test, own in needs.items()
            if all(each.setting == ALONE and not each.compared for each in own)
        }
    return make_requests(inquiry, records, needs) if needs else conclude(inquiry, records, findings)
