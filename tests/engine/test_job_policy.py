from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.engine.loop.quarantine import FIRST_TERM_S, FORGIVEN_AFTER_S, has_room, with_term
from sgate.engine.policy.job import Dismiss, Settle, next_moves, with_test_results
from sgate.engine.policy.retry import Retry
from sgate.engine.policy.verdict import known
from sgate.model.job import Job
from sgate.model.node_health import NodeHealth
from sgate.model.run import Attempt, JobRun, State
from sgate.model.verdict import Category
from sgate.protocol.testing import records
from sgate.protocol.work import Work

PLAIN = JobRun(Job("j", "j", Work()), "c", State.RUNNING)
SHARDED = JobRun(Job("j", "j", Work(tests=records.TestSettings("pytest", "", shards=2))), "c", State.RUNNING)


def attempt(state, shard=1, category=None, started=1):
    return Attempt(
        "j", 1, 0, shard=shard, state=state, started=started, verdict=category and known(category, "", "")
    )


def failed(category, shard=1):
    return attempt(State.FAILED, shard, category)


@pytest.mark.parametrize("category", Category)
def test_only_the_clusters_faults_are_retried(category):
    expected = {"node": Retry(1, 0), "capacity": Retry(1, 5), "infra": Retry(1, 5)}
    first = failed(category)
    assert next_moves(PLAIN, [first], False, 5) == [expected.get(category.value, Settle(State.FAILED, first))]


def test_pauses_grow_and_retries_end_in_error():
    tries = [failed(Category.INFRA)] * 3
    assert next_moves(PLAIN, tries[:2], False, 5) == [Retry(1, 15)]
    assert next_moves(PLAIN, tries, False, 5) == [Settle(State.ERROR, tries[-1])]


def test_waiting_shard_is_dismissed_once_the_queue_is_empty():
    shards = [attempt(State.RUNNING), attempt(State.PENDING, 2, started=None)]
    assert next_moves(SHARDED, shards, False, 5) == []
    assert next_moves(SHARDED, shards, True, 5) == [Dismiss(shards[1])]


def test_lost_shard_is_replaced_only_while_it_is_needed():
    shards = [attempt(State.PASSED), failed(Category.NODE, 2)]
    assert next_moves(SHARDED, shards, False, 5) == [Retry(2, 0)]
    assert next_moves(SHARDED, shards, True, 5) == [Settle(State.PASSED)]


def test_empty_queue_is_no_pass_if_no_shard_passed():
    assert next_moves(SHARDED, [failed(Category.NODE)], True, 5) == [Retry(1, 0)]


def test_one_shards_crash_fails_the_job():
    shards = [attempt(State.PASSED), failed(Category.CODE, 2)]
    assert next_moves(SHARDED, shards, True, 5) == [Settle(State.FAILED, shards[1])]


def test_cancelled_job_does_not_pass_on_one_shard():
    shards = [attempt(State.PASSED), attempt(State.CANCELLED, 2)]
    assert next_moves(replace(SHARDED, stopping=True), shards, True, 5) == [Settle(State.CANCELLED)]


def test_passed_shards_earn_no_pass_without_their_tests_results():
    shards, move = [attempt(State.PASSED)], Settle(State.PASSED)
    assert with_test_results(SHARDED, shards, move, SimpleNamespace(passed=True)) == (
        State.PASSED,
        None,
        None,
    )
    state, _, verdict = with_test_results(SHARDED, shards, move, None)
    assert (state, verdict.summary) == (State.FAILED, "The tests' results are incomplete.")


def test_quarantine_doubles_on_repeats_and_is_forgiven():
    node, now, terms = None, 0, []
    for pause_s in (0, 1, 1, FORGIVEN_AFTER_S + 1):
        now = (node.until if node else 0) + pause_s
        node = with_term(NodeHealth("c", "n", "", now, now), node, has_room=True)
        terms.append((node.until - now) / FIRST_TERM_S)
    assert terms == [1, 2, 4, 1]


def test_quarantine_takes_a_quarter_of_a_partition_or_one_node():
    partitions = {"big": list("abcdefgh"), "small": list("ab")}
    assert has_room("a", set(), partitions)
    assert has_room("c", {"a"}, partitions)
    assert not has_room("b", {"a"}, partitions)
    assert not has_room("d", {"a", "c"}, partitions)


@pytest.mark.parametrize("settled", [State.PASSED, State.ERROR])
def test_test_that_failed_before_a_preemption_stays_the_authors(settled):
    preempted = replace(attempt(State.FAILED), verdict=known(Category.CAPACITY, "preempted", ""))
    failed = records.TestResult("t", records.TestStatus.FAILED, attempt=preempted.number)
    merged = SimpleNamespace(passed=False, having=lambda _: [failed])
    state, _, verdict = with_test_results(SHARDED, [preempted], Settle(settled), merged)
    assert (state, verdict.category, verdict.failed_tests) == (State.FAILED, Category.CODE, ("t",))
