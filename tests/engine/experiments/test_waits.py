"""How many waits in the queue a verdict takes, the build's and the tests' included."""

import pytest

from sgate.model.experiments import Arm
from sgate.model.verdict import Category, Confidence
from tests.engine.experiments.world import (
    SHARD,
    World,
    bad_node,
    broken_base,
    either,
    flake,
    node_specific,
    polluted_by,
    regression,
)

TEST, MANY = "t060", SHARD[10:60]


def arms(requests):
    return [request.arm for request in requests]


@pytest.mark.parametrize("options", [{}, {"one_at_a_time": True}, {"empty_queue": True}])
@pytest.mark.parametrize("tests", [[TEST], SHARD[:3], MANY], ids=["one", "few", "many"])
@pytest.mark.parametrize(
    ("fault", "category", "waits"),
    [
        (regression, Category.CODE, 2),
        (node_specific, Category.CODE, 2),
        (bad_node, Category.NODE, 3),
        (broken_base, Category.PREEXISTING, 3),
    ],
)
def test_a_steady_cause_takes_at_most_one_peer(fault, category, waits, tests, options):
    world = World(dict.fromkeys(tests, fault), **options)
    verdict = world.verdict()
    assert (verdict.category, verdict.confidence) == (category, Confidence.PROVEN)
    assert arms(world.requests).count(Arm.PEER) == waits - 2
    # On an empty queue the peer overtakes the failed node, which the model takes for a pause there.
    assert world.waits == waits or options.get("empty_queue")


@pytest.mark.parametrize(
    ("fault", "category", "waits"),
    [
        (polluted_by("t000"), Category.CODE, 2),
        (lambda run: "t000" in run.before, Category.PREEXISTING, 3),
        (lambda run: "t059" in run.before and bad_node(run), Category.NODE, 3),
        (lambda run: "t000" in run.before and bad_node(run), Category.NODE, 3),
        (lambda run: regression(run) or not run.before, Category.CODE, 2),
    ],
)
def test_a_failure_that_depends_on_other_tests_takes_no_more(fault, category, waits):
    world = World({TEST: fault})
    assert (world.category(), world.waits) == (category, waits)


@pytest.mark.parametrize(("fault", "category"), [(regression, Category.CODE), (bad_node, Category.NODE)])
def test_without_a_base_only_a_peer_can_tell(fault, category):
    world = World({TEST: fault}, has_base=False)
    assert (world.category(), world.waits) == (category, 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_flake_takes_no_wait(seed):
    world = World({TEST: flake(0.4)}, seed)
    assert (world.category(), world.waits) == (Category.FLAKY, 2)


def test_a_waiting_peer_is_dropped_when_the_test_passes_on_its_node():
    results = iter([True] * (1 + 3 + 5 + 1))  # in the job, alone, at the base, and in its replay there
    world = World({TEST: lambda run: next(results, None) or flake(0.3)(run)})
    assert (world.category(), world.waits) == (Category.FLAKY, 2)
    assert arms(world.dropped) == [Arm.PEER]


@pytest.mark.parametrize("crowd", [bad_node, broken_base])
def test_a_regression_outside_the_sample_needs_no_peer(crowd):
    world = World(dict.fromkeys(MANY, crowd) | {"t047": regression})
    verdict = world.verdict()
    assert (verdict.category, verdict.confidence, world.waits) == (Category.CODE, Confidence.PROVEN, 2)


def test_a_regression_that_a_bad_node_hides_is_found_on_the_peer():
    world = World({TEST: either(bad_node, regression)})
    assert (world.category(), world.waits) == (Category.CODE, 3)


def test_a_new_test_needs_no_peer():
    world = World({TEST: regression}, new=(TEST,))
    assert (world.category(), world.waits) == (Category.CODE, 2)
