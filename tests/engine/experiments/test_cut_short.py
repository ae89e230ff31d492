"""An experiment that a borrowed allocation could not finish changes no verdict."""

import pytest

from sgate.engine.policy.experiments.record import REPLAY
from sgate.model.experiments import Arm, Experiment
from sgate.model.verdict import Category
from tests.engine.experiments.world import (
    GREEN,
    World,
    bad_node,
    broken_base,
    flake,
    leaks,
    meets_segment,
    race,
    regression,
)

TEST = "t060"


@pytest.mark.parametrize("kept", [0, 1, 2, 7, 1000])
@pytest.mark.parametrize(
    ("fault", "category"),
    [
        (regression, Category.CODE),
        (bad_node, Category.NODE),
        (broken_base, Category.PREEXISTING),
        (flake(0.3), Category.FLAKY),
        (race(0.4), Category.CODE),
    ],
)
def test_the_rest_runs_in_an_allocation_of_its_own(fault, category, kept):
    conclusion = World({TEST: fault}, cuts=lambda _: kept, nodes=8).conclude()
    assert conclusion.verdict.category is category
    assert not any(row.note for row in conclusion.rows)


def test_the_trials_that_were_finished_are_not_run_again():
    whole, cut = World({TEST: regression}), World({TEST: regression}, cuts=lambda _: 2)
    assert cut.conclude().rows == whole.conclude().rows
    assert cut.waits > whole.waits


def test_a_shard_that_passed_on_a_peer_counts_only_with_the_trial_after_it():
    def after_the_replay(experiment):
        settings = [trial.setting for trial in experiment.report.trials]
        return (
            settings.index(REPLAY) + 1 if experiment.request.arm is Arm.PEER and REPLAY in settings else None
        )

    world = World({TEST: meets_segment}, quiet={"t100": leaks()}, cuts=after_the_replay, nodes=8)
    assert world.category() not in GREEN


def test_half_a_comparison_excuses_nothing():
    class Busy(World):
        def run(self, request):
            if sum(bool(each.comparisons) for each in self.requests) > 1:
                return Experiment(request, trial_error="the node stayed busy")
            return super().run(request)

    def halfway(experiment):
        return len(experiment.report.trials) // 2 if experiment.request.comparisons else None

    results = iter([True] + [False] * 6)  # so that a replay is clean before the comparison
    faults = {TEST: lambda run: next(results, flake(0.3)(run))}
    verdict = Busy(faults, cuts=halfway).verdict()
    assert verdict.category not in GREEN
    assert "and then the node stayed busy" in verdict.summary
