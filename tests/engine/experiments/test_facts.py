"""How the policy is told of an experiment's attempt that has ended."""

from dataclasses import replace

import pytest

from sgate.engine.loop.experiments.facts import as_experiment
from sgate.engine.policy.ending import ALLOCATION_ENDED, MEMORY_IN_DOUBT
from sgate.model.experiments import Arm, ExperimentRequest
from sgate.model.run import Attempt, State
from sgate.protocol.result import Result
from sgate.protocol.testing import records

REQUEST = ExperimentRequest(Arm.SAME, 1, ("n1",))
RESULT = Result("token", tests=records.TestReport())
ENDED = Attempt("unit", 3, 10, experiment=REQUEST, nodes=("n1",), started=12, ended=20, result=RESULT)


@pytest.mark.parametrize(
    ("fields", "unfinished", "keeps_trials"),
    [
        ({"cut_short": ALLOCATION_ENDED}, True, True),
        ({"cut_short": MEMORY_IN_DOUBT}, True, False),
        ({"stopping": True}, True, True),
        ({"stopping": True, "submit_error": "No other node can run this job."}, False, True),
    ],
)
def test_only_a_refusal_closes_a_site(fields, unfinished, keeps_trials):
    experiment = as_experiment(replace(ENDED, state=State.CANCELLED, **fields), ())
    assert (experiment.unfinished, bool(experiment.report)) == (unfinished, keeps_trials)
    assert bool(experiment.trial_error) is not unfinished


@pytest.mark.parametrize(
    ("node", "started", "ended", "crowded"),
    [
        ("n1", 1, None, True),
        ("n1", 19, 30, True),
        ("n1", 1, 11, False),
        ("n1", 21, 30, False),
        ("n2", 1, 30, False),
    ],
)
def test_a_shard_crowds_an_experiment_only_on_its_node_and_in_its_time(node, started, ended, crowded):
    shard = Attempt("unit", 2, 0, nodes=(node,), started=started, ended=ended)
    assert as_experiment(replace(ENDED, state=State.PASSED), [shard]).crowded is crowded
