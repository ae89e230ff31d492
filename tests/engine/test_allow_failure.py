"""How a run with jobs that may fail stops and ends, and what a bisection looks at."""

from dataclasses import replace
from textwrap import dedent

import pytest

from sgate.engine.plan.bisection import with_jobs
from sgate.engine.plan.plan import Plan
from sgate.engine.policy.run import Stop, final_state, reason_to_stop
from sgate.model.bisection import Bisection, BisectRequest
from sgate.model.errors import InputError
from sgate.model.run import State, rests_on_allowance
from sgate.pipeline.load import parse_pipeline
from tests.support.branch import ended, view_of


def jobs(required, allowed):
    return [ended("unit", required).job, ended("soak", allowed, may_fail=True).job]


@pytest.mark.parametrize(
    ("required", "allowed", "stop", "state"),
    [
        (State.PASSED, State.FAILED, None, State.PASSED),
        (State.PASSED, State.ERROR, None, State.PASSED),
        (State.PASSED, State.CANCELLED, None, State.PASSED),
        (State.PASSED, State.CANCELLED, Stop.TIMEOUT, State.PASSED),
        (State.PASSED, State.CANCELLED, Stop.CANCEL, State.CANCELLED),
        (State.CANCELLED, State.FAILED, Stop.CANCEL, State.CANCELLED),
        (State.CANCELLED, State.FAILED, Stop.TIMEOUT, State.ERROR),
        (State.ERROR, State.FAILED, None, State.ERROR),
        (State.FAILED, State.PASSED, None, State.FAILED),
        (State.PAUSED, State.PASSED, None, State.ERROR),
        (State.SKIPPED, State.PAUSED, None, State.ERROR),
    ],
)
def test_only_required_jobs_decide_a_run_that_is_not_cancelled(required, allowed, stop, state):
    assert final_state(jobs(required, allowed), stop) is state


def test_only_a_required_failure_stops_the_others():
    run = view_of().run
    assert reason_to_stop(run, jobs(State.RUNNING, State.FAILED), False, 0) is None
    assert reason_to_stop(run, jobs(State.PASSED, State.RUNNING), False, 0) is None
    assert reason_to_stop(run, jobs(State.FAILED, State.RUNNING), False, 0) is Stop.FAIL_FAST


def test_a_pass_rests_on_the_allowance_only_without_a_required_pass():
    assert rests_on_allowance(jobs(State.SKIPPED, State.FAILED))
    assert rests_on_allowance(jobs(State.SKIPPED, State.CANCELLED))
    assert not rests_on_allowance(jobs(State.SKIPPED, State.PASSED))
    assert not rests_on_allowance(jobs(State.REUSED, State.FAILED))


def test_only_a_pause_of_required_jobs_is_waited_for():
    def waits(required, allowed):
        return Plan(None, None, tuple(jobs(required, allowed)), True, None, None).waits_for_pauses

    assert waits(State.PAUSED, State.PENDING) and not waits(State.SKIPPED, State.PAUSED)


def test_a_job_that_may_fail_gets_experiments_only_if_it_asks():
    text = "defaults: {tests: {pytest: .}, allow_failure: true}\nstages: {a: {}, b: {experiments: true}}"
    assert [job.experiments for job in parse_pipeline(text, "sgate.yml").jobs] == [False, True]


def test_a_job_may_not_fail_if_a_required_one_of_any_occasion_needs_it():
    text = """
        defaults: {run: make, allow_failure: true}
        stages:
          build: {}
          try: {}
          more: {needs: try}
          soak: {needs: build, when: post-merge, allow_failure: false}
    """
    assert parse_pipeline(dedent(text), "sgate.yml").jobs_that_may_fail() == {"try", "more"}


@pytest.mark.parametrize("key", ["allow_failure", "continue-on-error"])
def test_a_step_that_asks_to_be_excused_gets_the_cure(key):
    with pytest.raises(InputError, match="Only a stage takes 'allow_failure'"):
        parse_pipeline(f"stages: {{a: {{steps: [{{run: make, {key}: true}}]}}}}", "sgate.yml")


def test_a_bisection_leaves_out_jobs_that_may_fail_unless_they_are_named_or_alone():
    bisection = Bisection(BisectRequest("good", "bad"), ("good", "bad"))
    due = {job.name: job for job in jobs(State.PENDING, State.PENDING)}
    assert with_jobs(bisection, due, are_named=False).unexamined == ("unit",)
    assert with_jobs(bisection, due, are_named=True).unexamined == ("unit", "soak")
    due["unit"] = replace(due["unit"], state=State.SKIPPED)
    assert with_jobs(bisection, due, are_named=False).unexamined == ("soak",)
