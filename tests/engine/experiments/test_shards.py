"""Experiments on one shard's failure while other shards, or other experiments, are still live."""

from dataclasses import replace

import pytest

from sgate.engine.policy.experiments.decide import decide
from sgate.model.experiments import Arm, Conclusion, LiveExperiment, Round
from sgate.model.verdict import Category
from sgate.protocol.testing.merge import RunOrder
from tests.engine.experiments.world import GREEN, HOME, World, bad_node, broken_base, flake, regression

TEST, ELSEWHERE = "t060", "n4"


class Sharded(World):
    """Another shard runs on `other_node` until the policy has nothing more to start. Then it passes."""

    def conclude_beside(self, other_node):
        self.other_is_live = True
        investigation = self._play(self.begin(), open_shards=((other_node,),), crowded=other_node == HOME)
        self.early, self.other_is_live = list(self.requests), False
        assert decide(replace(investigation, open_shards=((other_node,),))) == Round()
        return decide(self._play(investigation))

    def _play(self, investigation, open_shards=(), crowded=False):
        while True:
            answer = decide(replace(investigation, open_shards=open_shards, budget_left_s=self.budget))
            if isinstance(answer, Conclusion) or not answer.start:
                return investigation
            self.requests += answer.start
            ran = (replace(self.run(request), crowded=crowded) for request in answer.start)
            investigation = replace(investigation, experiments=(*investigation.experiments, *ran))


@pytest.mark.parametrize(
    ("fault", "other_node", "category", "later"),
    [
        (regression, ELSEWHERE, Category.CODE, []),
        (regression, HOME, Category.CODE, []),
        (flake(0.3), ELSEWHERE, Category.FLAKY, []),
        (flake(0.3), HOME, Category.FLAKY, [Arm.SAME]),
        (bad_node, ELSEWHERE, Category.NODE, [Arm.PEER]),
        (bad_node, HOME, Category.NODE, [Arm.BASE, Arm.SAME, Arm.PEER]),
    ],
)
def test_only_what_another_shard_could_affect_waits_for_it(fault, other_node, category, later):
    world = Sharded({TEST: fault})
    assert world.conclude_beside(other_node).verdict.category is category
    assert world.early
    assert [request.arm for request in world.requests[len(world.early) :]] == later


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize("rate", [0.5, 1])
def test_a_failure_that_another_shard_causes_on_the_node_is_not_excused(rate, has_base):
    world = Sharded(
        {TEST: lambda run: world.other_is_live and bad_node(run) and flake(rate)(run)}, has_base=has_base
    )
    assert world.conclude_beside(HOME).verdict.category not in GREEN


def test_the_steps_of_the_base_do_not_run_beside_a_shard():
    world = Sharded({TEST: regression}, one_at_a_time=True)
    assert world.conclude_beside(ELSEWHERE).verdict.category is Category.CODE
    assert [request.needs_base for request in world.early] == [False]


def with_second_failure(investigation, test="u1", node=ELSEWHERE):
    failure = replace(investigation.failed[0], test=test, attempt=2, nodes=(node,))
    failed = (*(each for each in investigation.failed if each.test != test), failure)
    run_orders = (*investigation.run_orders, RunOrder(2, (("u0", test),), (node,)))
    return replace(investigation, failed=failed, run_orders=run_orders, budget_left_s=100)


@pytest.mark.parametrize(("one_at_a_time", "shares"), [(False, [50]), (True, [])])
def test_a_second_shard_does_not_wait_for_the_experiments_of_the_first(one_at_a_time, shares):
    investigation = World({TEST: regression}, one_at_a_time=one_at_a_time).begin()
    (first,) = decide(investigation).start
    answer = decide(replace(with_second_failure(investigation), live=(LiveExperiment(first, started=True),)))
    assert [request.budget_s for request in answer.start] == shares
    assert all(request.nodes == (ELSEWHERE,) for request in answer.start)


class TwoOnOneNode(World):
    """Two shards have failed on one node. All that a round starts there runs side by side."""

    beside = ()  # the other experiments on the node

    def conclude_side_by_side(self):
        investigation = replace(with_second_failure(self.begin(), node=HOME), budget_left_s=self.budget)
        while not isinstance(answer := decide(investigation), Conclusion):
            for request in answer.start:
                at_home = [each for each in answer.start if Arm.PEER not in (each.arm, request.arm)]
                self.beside = [each for each in at_home if each is not request]
                experiments = (*investigation.experiments, self.run(request))
                investigation = replace(investigation, experiments=experiments)
        return answer


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize("rate", [0.5, 1])
def test_a_failure_that_another_shards_trials_cause_is_not_excused(rate, has_base):
    def collides(run):
        return bool(world.beside) and flake(rate)(run)

    world = TwoOnOneNode({TEST: collides}, quiet={"u1": collides}, has_base=has_base)
    assert world.conclude_side_by_side().verdict.category not in GREEN


@pytest.mark.parametrize(("fault", "category"), [(bad_node, Category.NODE), (flake(0.3), Category.FLAKY)])
def test_shards_of_one_node_are_excused_in_turns(fault, category):
    world = TwoOnOneNode({TEST: fault}, quiet={"u1": fault})
    assert world.conclude_side_by_side().verdict.category is category


@pytest.mark.parametrize(("node", "starts"), [(HOME, 0), (ELSEWHERE, 1)])
def test_no_trial_of_the_change_starts_beside_the_base(node, starts):
    world = World({TEST: regression})
    investigation = replace(world.begin(), budget_left_s=world.budget)
    investigation = replace(investigation, experiments=tuple(map(world.run, decide(investigation).start)))
    (at_base,) = decide(investigation).start
    investigation = replace(investigation, live=(LiveExperiment(at_base, started=True),))
    assert len(decide(with_second_failure(investigation, node=node)).start) == starts


def test_a_later_failure_is_not_excused_with_an_early_flake():
    world = Sharded({TEST: flake(0.3)})
    investigation = world._play(world.begin(), open_shards=((ELSEWHERE,),))
    assert decide(investigation).verdict.category is Category.FLAKY
    assert [request.failed_attempt for request in decide(with_second_failure(investigation)).start] == [2]


def test_trials_do_not_count_for_a_failure_that_another_attempt_has_taken_over():
    world = Sharded({TEST: bad_node})
    investigation = world._play(world.begin())
    (request,) = decide(with_second_failure(investigation, TEST)).start
    assert (request.arm, request.nodes) == (Arm.SAME, (ELSEWHERE,))


@pytest.mark.parametrize(("other_started", "after_change"), [(5, True), (30, False)])
def test_a_peer_is_not_clean_if_a_later_request_got_there_first(other_started, after_change):
    world = Sharded({TEST: broken_base})
    investigation = world._play(world.begin())
    *before, peer = investigation.experiments
    other = replace(peer, report=None, dropped=True, started=other_started)
    experiments = (*before, replace(peer, started=10, ended=20), other)
    summary = decide(replace(investigation, experiments=experiments)).verdict.summary
    assert ("where the change had run before" in summary) is after_change
