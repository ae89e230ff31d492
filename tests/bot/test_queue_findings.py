"""Whose fault the merge queue takes a batch's failure to be."""

from dataclasses import replace

import pytest

from sgate.bot.queue import acts
from sgate.bot.queue.findings import of_runs, of_split
from sgate.model import run as runs
from sgate.model.bisection import (
    Bisection,
    BisectOutcome,
    BisectRequest,
    BisectResult,
    BrokenJob,
    CommitProbe,
)
from sgate.model.bot import PipelineResult
from sgate.model.experiments import Arm, TrialRow
from sgate.model.job import Job
from sgate.model.merge_queue import BatchFailure, BatchLink, MergeBatch, QueueCause, QueueReason
from sgate.model.revision import Snapshot
from sgate.model.run import JobRun, Run, RunView, State
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.benchmarks.records import BenchmarkReport, Better, Metric, MetricOutcome, MetricResult
from sgate.protocol.work import Work
from sgate.report.links import PageLinks

RESULT = PipelineResult("sgate.yml", "ci", run=1)
LINKS = tuple(BatchLink(f"member-{number}", number, f"commit-{number}", "") for number in (1, 2, 3))
BATCH = MergeBatch("batch-1", "tip", LINKS, results=(RESULT,))


def job(state, category=None, kind="test", name="unit", **more):
    verdict = category and Verdict(category, kind, Confidence.PROVEN, "It failed.")
    return JobRun(Job(name, name, Work()), "lab", state, verdict=verdict, **more)


def view(state, *jobs):
    run = Run("ci", "sgate.yml", Snapshot("", "", ""), 1, 1, state=state)
    return RunView(run, jobs, {each.name: () for each in jobs})


def judged(*views, **batch):
    return of_runs(replace(BATCH, results=(RESULT,) * len(views), **batch), views, PageLinks(), 2)


@pytest.mark.parametrize(
    ("failed", "cause"),
    [
        (job(State.FAILED, Category.PREEXISTING), QueueCause.BASE),
        (job(State.FAILED, Category.FLAKY), QueueCause.FLAKE),
        (job(State.FAILED, Category.UNKNOWN, "mixed"), QueueCause.FLAKE),
        (job(State.ERROR, Category.NODE), QueueCause.SETBACK),
        (job(State.ERROR, Category.CONFIG), QueueCause.SETBACK),
        (job(State.ERROR, Category.UNKNOWN, "undecided"), QueueCause.NOISE),
        (job(State.CANCELLED), QueueCause.SETBACK),
    ],
)
def test_a_failure_that_is_not_the_batchs_is_not_split(failed, cause):
    assert judged(view(failed.state, failed)).reason.cause is cause


def test_a_batch_that_edits_the_pipeline_answers_for_what_the_cluster_rejects():
    outcome = judged(view(State.ERROR, job(State.ERROR, Category.CONFIG)), edited=("sgate.yml",))
    assert isinstance(outcome, acts.Failed) and not outcome.failure.broken


def test_a_pass_waits_for_all_pipelines_and_a_suspicious_failure_does_not():
    passed, running = view(State.PASSED, job(State.PASSED)), view(State.RUNNING, job(State.RUNNING))
    assert judged(passed, running) is None
    assert isinstance(judged(passed, passed), acts.Passed)
    assert isinstance(judged(replace(passed, run=replace(passed.run, partial=True))), acts.Abandoned)
    old, new = job(State.FAILED, Category.PREEXISTING, name="old"), job(State.FAILED, Category.UNKNOWN)
    failure = judged(running, view(State.FAILED, old, new)).failure
    assert (failure.broken, failure.proven) == (BrokenJob("unit"), False)


@pytest.mark.parametrize("passes", [0, 2])
def test_the_split_takes_the_steadiest_of_the_tests_that_pass_at_the_base(passes):
    trials = (
        TrialRow("new", Arm.SAME, (), "alone", passes, 3),
        TrialRow("new", Arm.BASE, (), "alone", 5, 0),
        TrialRow("old", Arm.BASE, (), "alone", 2, 2),
        TrialRow("rare", Arm.SAME, (), "alone", 1, 0),
    )
    failed = job(
        State.FAILED, Category.CODE, trials=trials, tests=runs.TestSummary(failed=("old", "new", "rare"))
    )
    failure = judged(view(State.FAILED, failed)).failure
    assert (failure.broken.tests, failure.proven, failure.steady) == (
        ("new", "rare") if passes else ("new",),
        True,
        not passes,
    )


def split(outcome, proven=False, fails_at_base=False, culprit=None, passes=5, links=LINKS, metrics=()):
    failure = BatchFailure(QueueReason(QueueCause.FAILURE, "it fails"), BrokenJob("unit", ("@all",)), proven)
    probes = (CommitProbe("tip", "unit", passed=passes, failed=int(fails_at_base)),)
    words = Verdict(Category.CODE, "test", Confidence.PROVEN, "FAIL tests/sum.sh")
    result = BisectResult(outcome, "Found.", culprit, verdict=words, metrics=metrics)
    bisection = Bisection(BisectRequest("tip", "commit-3"), (), probes=probes, result=result)
    return of_split(replace(BATCH, failure=failure, split=2, links=links), bisection, PageLinks())


def test_the_culprit_is_told_the_test_and_those_ahead():
    [objection] = split(BisectOutcome.CULPRIT, culprit="commit-3").objections
    assert (objection.member, objection.behind) == ("member-3", ("member-1", "member-2"))
    assert objection.reason.summary == "`@all` of the job `unit` fails with it on top of #1, #2"
    assert "FAIL tests/sum.sh" in objection.reason.details


@pytest.mark.parametrize(
    ("outcome", "fails_at_base", "cause"),
    [
        (BisectOutcome.ENVIRONMENT, True, QueueCause.SETBACK),
        (BisectOutcome.NODE, True, QueueCause.SETBACK),
        (BisectOutcome.FLAKY, True, QueueCause.FLAKE),
        (BisectOutcome.FLAKY, False, QueueCause.UNREPRODUCED),
        (BisectOutcome.UNDECIDED, False, QueueCause.UNDECIDED),
    ],
)
def test_a_split_without_a_culprit_excuses_only_what_experiments_have_not_proven(
    outcome, fails_at_base, cause
):
    assert split(outcome, fails_at_base=fails_at_base).reason.cause is cause
    assert split(outcome, proven=True, fails_at_base=fails_at_base).reason.cause is QueueCause.UNDECIDED


def test_a_base_that_never_passes_in_the_split_is_waited_for():
    assert split(BisectOutcome.ENVIRONMENT, fails_at_base=True, passes=0).reason.cause is QueueCause.BASE


def test_a_split_that_runs_out_of_budget_does_not_hold_the_bases_failure_against_a_member():
    def cause(**facts):
        return split(BisectOutcome.UNDECIDED, fails_at_base=True, **facts).reason.cause

    assert cause(passes=0) is QueueCause.BASE
    assert cause(links=LINKS[:1]) is QueueCause.FLAKE
    assert cause() is QueueCause.UNDECIDED


def copy(outcome, ratio):
    return MetricResult(Metric("copy-4k", "us", Better.LOWER), outcome, ratio, 1, ratio)


def test_a_slowdown_is_split_by_its_metric_and_only_a_slower_member_is_blamed():
    slower = copy(MetricOutcome.SLOWER, 1.2)
    failed = job(State.FAILED, Category.CODE, "slower", benchmark=BenchmarkReport((slower,), 0.05))
    failure = judged(view(State.FAILED, failed)).failure
    assert (failure.broken, failure.proven) == (BrokenJob("unit", ("copy-4k",)), True)

    [objection] = split(BisectOutcome.CULPRIT, True, culprit="commit-2", metrics=(slower,)).objections
    assert objection.reason.summary == "`copy-4k` of the job `unit` is 20% slower with it on top of #1"
    unsure = split(
        BisectOutcome.CULPRIT, True, culprit="commit-2", metrics=(copy(MetricOutcome.UNDECIDED, 1.05),)
    )
    assert unsure.reason.cause is QueueCause.UNDECIDED
