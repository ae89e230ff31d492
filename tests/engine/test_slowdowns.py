"""The course of a bisection for a benchmark, with the real rule on values with seeded noise."""

import random

import pytest

from sgate.engine.policy.probing.inquiry import Inquiry
from sgate.model.bisection import Bisection, BisectOutcome, BisectRequest
from sgate.model.job import Job
from sgate.model.probing import EndedProbe, ProbeEnd
from sgate.protocol.benchmarks.pairs import Pairs
from sgate.protocol.benchmarks.records import Benchmark, BenchmarkReport, Better, Measurement, Metric
from sgate.protocol.testing import records
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.work import Work

COMMITS = tuple(f"c{number}" for number in range(17))
JOBS = {
    "bench": Job("bench", "bench", Work(benchmark=Benchmark("./bench", "json"))),
    "unit": Job("unit", "unit", Work(tests=records.TestSettings("pytest", ""))),
}


def losing(**losses):
    """The times of `copy`, which each named commit raises by a share."""

    def times(at):
        time = 1
        for commit, loss in losses.items():
            time *= 1 + loss * (at >= COMMITS.index(commit))
        return {"copy": time}

    return times


def compared(order, values, noise, dice):
    """A comparison whose budget holds 100 pairs. `values` gives None for a commit that cannot be measured."""
    base, change = (values(COMMITS.index(commit)) for commit in (order.pairing.base, order.commit))
    if not change:
        return EndedProbe(order, ProbeEnd.UNTESTABLE, "it does not build")
    if not base:
        return EndedProbe(order, ProbeEnd.NO_BASE, "the base lacks this benchmark")

    def run(side):
        better = {name: Better.HIGHER if name == "rate" else Better.LOWER for name in side}
        return {
            name: Measurement(Metric(name, "", better[name]), value * dice.lognormvariate(0, noise))
            for name, value in side.items()
        }

    threshold = order.pairing.threshold or 0.05
    pairs = Pairs(threshold, order.pairing.metrics, dice)
    while not pairs.done and pairs.count < min(order.pairing.budget_s or 100, 100):
        pairs.add(run(base), run(change))
    report = BenchmarkReport(pairs.results(), threshold, "", pairs.count, 1, pairs.vanished())
    end = ProbeEnd.TRIED if any(each.gates for each in report.metrics) else ProbeEnd.REFUSED
    end = ProbeEnd.UNTESTABLE if report.vanished else end
    return EndedProbe(order, end, nodes=("n1",), seconds=pairs.count + 1, report=report)


def tried(order, values, unit_fails):
    at = COMMITS.index(order.commit)
    fails = (
        unit_fails(at) if order.job == "unit" else not {"copy", *order.spec.metrics} <= {*(values(at) or ())}
    )
    result = records.TestResult(PROCESS, records.TestStatus.FAILED if fails else records.TestStatus.PASSED)
    trials = tuple(records.Trial("", result, number=number) for number in range(order.spec.times))
    return EndedProbe(order, ProbeEnd.TRIED, trials=trials, nodes=order.nodes or ("n1",))


def bisect(values, noise=0.01, seed=0, unit_fails=None, subjects=(), **asked):
    request, jobs = (
        BisectRequest(COMMITS[0], COMMITS[-1], **asked),
        ("bench", "unit") if unit_fails else ("bench",),
    )
    course = Inquiry(Bisection(request, COMMITS, subjects, unexamined=jobs), JOBS).course()
    dice, orders = random.Random(seed), []
    try:
        turn = next(course)
        while True:
            orders += turn.orders
            turn = course.send(
                [
                    compared(each, values, noise, dice) if each.pairing else tried(each, values, unit_fails)
                    for each in turn.orders
                ]
            )
    except StopIteration as end:
        return end.value, orders


@pytest.mark.parametrize(
    ("values", "most"),
    [
        (losing(c11=0.2), 6),
        (losing(c3=0.03, c11=0.2), 6),
        (losing(c3=-0.3, c11=0.7), 6),
        (lambda at: {"rate": 0.7 if at >= 11 else 1}, 6),
        (lambda at: {**losing(c11=0.2)(at), "other": 3 if 2 < at < 14 else 1}, 6),
        (losing(**dict.fromkeys(COMMITS[1:9], 0.015), c11=0.09), 12),
        (lambda at: None if at in (7, 8, 9) else losing(c11=0.2)(at), 9),
        (lambda at: None if at < 9 else losing(c11=0.2)(at), 9),
        (lambda at: {"old": 1, **(losing(c11=0.2)(at) if at > 5 else {})}, 9),
        (lambda at: {**losing(c11=0.2)(at), **({"gone": 1} if at < 5 else {})}, 7),
    ],
    ids=["one", "small", "gain", "rate", "other", "drift", "unbuilt", "added", "new", "gone"],
)
def test_the_culprit_is_found_and_confirmed_against_its_parent(values, most):
    result, orders = bisect(values)
    assert (result.culprit, result.verdict.kind, len(result.metrics)) == ("c11", "slower", 1)
    assert (orders[-1].commit, orders[-1].pairing.base) == ("c11", "c10") and len(orders) <= most
    assert {each.nodes for each in orders[-3:]} == {("n1",)}


def test_a_loss_that_the_gate_leaves_undecided_is_found():
    result, _ = bisect(losing(c5=0.054), noise=0.02)
    assert (result.culprit, result.metrics[0].outcome.value) == ("c5", "undecided")


@pytest.mark.parametrize("losses", [dict.fromkeys(COMMITS[1:], 0.012), {"c4": 0.035, "c9": 0.035}], ids=len)
def test_drift_names_nobody(losses):
    result, _ = bisect(losing(**losses))
    assert (result.outcome, result.range) == (
        BisectOutcome.UNDECIDED,
        COMMITS[1:],
    ) and "drift" in result.summary


def test_commits_that_cannot_be_measured_hide_the_culprit():
    result, _ = bisect(lambda at: None if at in (9, 10) else losing(c11=0.2)(at))
    assert (result.outcome, result.range) == (BisectOutcome.UNDECIDED, ("c9", "c10", "c11"))


def test_a_loss_that_was_reverted_is_not_the_bad_ends():
    subjects = tuple('Revert "Do c2."' if commit == "c3" else f"Do {commit}." for commit in COMMITS)
    assert bisect(losing(c2=0.25, c3=-0.2, c4=0.25), subjects=subjects)[0].culprit == "c4"
    subjects = tuple('Revert "Do c2."' if commit == "c11" else f"Do {commit}." for commit in COMMITS)
    assert bisect(losing(c2=0.25, c11=-0.2, c13=0.25), subjects=subjects)[0].culprit == "c13"


@pytest.mark.parametrize(
    ("values", "noise", "outcome", "words"),
    [
        (losing(c3=0.01), 0.01, "flaky", "more than 5% is ruled out"),
        (losing(), 0.5, "undecided", "too noisy"),
        (
            lambda at: {"copy": 1} if at > 6 else None,
            0.01,
            "undecided",
            "the good commit lacks this benchmark",
        ),
    ],
)
def test_ends_that_show_no_loss_name_nobody(values, noise, outcome, words):
    result, _ = bisect(values, noise)
    assert result.outcome.value == outcome and words in result.summary


def test_a_named_metric_decides_alone():
    def values(at):
        return {"copy": 1 + 0.2 * (at >= 11), "copy-big": 1 + (at >= 4)}

    assert bisect(values)[0].culprit == "c4"
    assert bisect(values, tests=("copy",))[0].culprit == "c11"
    assert "No test or metric that matches 'sum'" in bisect(values, tests=("sum",))[0].summary


@pytest.mark.parametrize("later", [None, {"copy": 1}], ids=["crash", "vanished"])
def test_a_benchmark_that_fails_at_the_bad_commit_is_an_ordinary_failure(later):
    result, _ = bisect(lambda at: later if at >= 6 else {"copy": 1, "fill": 1})
    assert (result.culprit, result.metrics) == ("c6", ())


def test_one_run_of_the_tests_comes_before_the_benchmark_and_the_hunt_after():
    result, orders = bisect(losing(c11=0.2), unit_fails=lambda at: at >= 3)
    assert result.culprit == "c3" and {each.job for each in orders} == {"unit"}
    assert "bench was not searched" in result.evidence[-1]

    result, orders = bisect(losing(c11=0.2), unit_fails=lambda _: False)
    assert result.culprit == "c11" and [each.spec.times for each in orders if not each.pairing] == [1]

    result, orders = bisect(losing(), unit_fails=lambda _: False)
    assert result.outcome is BisectOutcome.FLAKY and "In bench: The bad commit is not" in result.evidence[-1]
    assert [bool(each.pairing) for each in orders if each.job == "bench"] == [True]
