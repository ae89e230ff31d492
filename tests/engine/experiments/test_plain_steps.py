from dataclasses import dataclass, replace

import pytest

from sgate.engine.policy.experiments.decide import worth_trying
from sgate.model.experiments import Investigation
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.testing.records import TestResult, TestStatus, Trial
from sgate.runner.experiments.schedule import CannotRunTrials
from tests.engine.experiments.world import HOME, Run, World, bad_node, broken_base, flake, race, regression

FIRST = Verdict(Category.UNKNOWN, "exit", Confidence.LOW, "It failed.", step="check")
NAMES = ("suite.one", "suite.two")


@dataclass
class Steps(World):
    """`before` holds "rest" when the step is not told which tests to run."""

    step: object = None
    named: tuple = ()

    def _investigation(self, _):
        return Investigation(
            FIRST, 1, (HOME,), symptom="no", named=self.named, has_base=True, one_at_a_time=True
        )

    def trial(self, series, judged):
        assert series.processes == (self.named,)
        self.clock += 1
        result = self.step(Run(self.node, series.at_base, ["rest"] * series.whole, set(), self.random))
        status, words = (
            TestStatus.FAILED if result else TestStatus.PASSED,
            result if isinstance(result, str) else "no",
        )
        return [Trial(series.setting, TestResult(judged[0], status, signature=words), series.at_base)]


@pytest.mark.parametrize("named", [(), NAMES])
@pytest.mark.parametrize(
    ("step", "category"),
    [
        (flake(0), Category.UNKNOWN),
        (flake(0.2), Category.FLAKY),
        (race(0.4), Category.CODE),
        (regression, Category.CODE),
        (bad_node, Category.NODE),
        (broken_base, Category.PREEXISTING),
        (lambda run: "another way" if run.base else True, Category.CODE),
    ],
)
def test_steps_get_the_same_verdicts_as_tests(step, category, named):
    world = Steps({}, step=step, named=named)
    conclusion = world.conclude()
    assert conclusion.verdict.category is category
    assert conclusion.flaky == (named if category is Category.FLAKY else ())
    assert len(world.requests) <= 4


@pytest.mark.parametrize("named", [(), NAMES])
@pytest.mark.parametrize(
    ("step", "waits"), [(regression, 2), (flake(0.2), 2), (bad_node, 3), (broken_base, 3)]
)
def test_steps_wait_in_the_queue_only_for_a_peer(step, waits, named):
    world = Steps({}, step=step, named=named)
    world.conclude()
    assert world.waits == waits


def test_tests_that_fail_only_in_the_whole_step_are_polluted():
    verdict = Steps({}, step=lambda run: bool(run.before) and not run.base, named=NAMES).verdict()
    assert (verdict.category, verdict.kind) == (Category.CODE, "pollution")


def test_trials_that_the_cluster_spoils_prove_nothing():
    def spoilt(run):
        raise CannotRunTrials("the image could not be started")

    world = Steps({}, step=spoilt)
    verdict = world.verdict()
    assert verdict.category is Category.UNKNOWN
    assert "the image could not be started" in verdict.summary
    assert len(world.requests) == 1


def test_what_is_certain_or_left_no_words_is_not_rerun():
    assert worth_trying(FIRST, False)
    assert not worth_trying(replace(FIRST, category=Category.CODE, kind="compile"), False)
    assert not worth_trying(replace(FIRST, kind="lost"), False)
    assert not worth_trying(replace(FIRST, category=Category.CONFIG), True)
    assert not worth_trying(replace(FIRST, category=Category.NODE), True)
