"""Whatever the tests and the cluster do, the experiments end, and excuse only what has passed."""

import random
from dataclasses import dataclass, field, replace

import pytest

from sgate.model.experiments import Experiment
from sgate.model.verdict import Category
from sgate.protocol.testing import records
from sgate.protocol.testing.records import TestStatus
from tests.engine.experiments import world
from tests.engine.experiments.world import SHARD, World

pytestmark = pytest.mark.slow

FAULTS = (
    world.regression,
    world.broken_base,
    world.bad_node,
    world.node_specific,
    world.polluted_by(SHARD[0]),
    world.flake(0),
    world.flake(0.3),
    world.race(0.5),
    lambda run: world.SKIP if run.random.random() < 0.3 else run.random.random() < 0.5,
)


@dataclass
class Unreliable(World):
    """Cuts experiments short now and then, and from some point on starts none."""

    starts: int = 0
    passed: set = field(default_factory=set)

    def run(self, request):
        self.starts -= 1
        if self.starts < 0:
            return Experiment(request, trial_error="the node stayed busy")
        experiment = super().run(request)
        trials = experiment.report.trials if experiment.report else ()
        if self.random.random() < 0.2:
            trials = trials[: self.random.randint(0, len(trials))]
        self.passed |= {
            trial.outcome.test
            for trial in trials
            if trial.outcome.status is TestStatus.PASSED and not trial.at_base
        }
        return replace(experiment, report=records.TestReport(trials=trials))


@pytest.mark.parametrize("failed", [1, 3, 10])
def test_experiments_end_and_excuse_only_what_has_passed(failed):
    for seed in range(120):
        chance = random.Random(seed)
        tests = chance.sample(SHARD[1:40], failed)
        faults = dict.fromkeys(tests, chance.choice(FAULTS)) | {tests[0]: chance.choice(FAULTS)}
        cluster = Unreliable(
            faults,
            seed,
            has_base=chance.random() < 0.8,
            new=tuple(test for test in tests if chance.random() < 0.1),
            known=tuple(test for test in tests if chance.random() < 0.2),
            nodes=chance.choice([1, 2, 4]),
            budget=chance.choice([5, 60, 600]),
            starts=chance.randrange(16),
            empty_queue=chance.random() < 0.5,
            one_at_a_time=chance.random() < 0.3,
            cuts=lambda _, chance=chance: chance.randrange(20) if chance.random() < 0.2 else None,
        )
        conclusion = cluster.conclude()
        assert cluster.passed >= set(conclusion.excused), seed
        if conclusion.verdict.category in (Category.FLAKY, Category.NODE):
            assert set(conclusion.excused) == set(tests), seed
