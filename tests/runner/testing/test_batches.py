import heapq
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.runner.testing.sharding.batches import make_batches
from sgate.runner.testing.suite import CollectedTest


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(0, 100)), max_size=40),
    st.integers(1, 6),
)
def test_every_test_is_in_one_batch_with_its_group(rows, shards):
    cases = [
        CollectedTest(f"t{n}", f"f{family}", f"g{group}" if group else "")
        for n, (family, group, _) in enumerate(rows)
    ]
    batches = make_batches(cases, {f"t{n}": row[2] for n, row in enumerate(rows) if n % 5}, shards)
    assert sorted(test for batch in batches for test in batch) == sorted(case.test for case in cases)
    batch_of = {test: index for index, batch in enumerate(batches) for test in batch}
    for group in {case.group for case in cases} - {""}:
        assert len({batch_of[case.test] for case in cases if case.group == group}) == 1


@pytest.mark.parametrize("files", [1, 5, 60])
@pytest.mark.parametrize("late", [0, 0.5])
def test_shards_end_together_in_few_batches(files, late):
    rng = random.Random(files)
    durations = {f"t{n}": rng.lognormvariate(0, 1) for n in range(600)}
    batches = make_batches(
        [CollectedTest(test, f"f{n % files}") for n, test in enumerate(durations)], durations, 4
    )
    delay = late * sum(durations.values()) / 4
    free_at = [0, 0, 0, delay]
    for batch in batches:
        heapq.heapreplace(free_at, free_at[0] + sum(durations[test] for test in batch))
    assert max(free_at) <= 1.05 * (sum(durations.values()) + delay) / 4
    assert len(batches) <= 4 * 12


def test_one_shard_keeps_the_frameworks_order():
    assert make_batches([CollectedTest(test, test) for test in "abc"], {"c": 9}, 1) == (("a", "b", "c"),)


def test_batches_follow_the_frameworks_order_but_for_what_would_end_too_late():
    cases = [CollectedTest(f"t{n:03}", f"f{n // 2}") for n in range(400)]
    order = [case.test for case in cases]
    assert [test for batch in make_batches(cases, {}, 3) for test in batch] == order
    with_long_one = make_batches(cases, dict.fromkeys(order, 1) | {"t399": 90}, 3)
    assert with_long_one[0] == ("t399",)


def test_tests_that_are_linked_in_any_way_share_a_batch_in_their_order():
    cases = [
        CollectedTest("a", "1", group="fixture"),
        CollectedTest("free", "2"),
        CollectedTest("b", "3", group="fixture", dependency_keys=("order",)),
        CollectedTest("c", "4", dependency_keys=("order",)),
        CollectedTest("d", "5", needs=("c",), locks=("port",)),
        CollectedTest("e", "6", locks=("port",)),
    ]
    assert make_batches(cases, {}, 4, isolated={"c", "e"}) == (("a", "b", "c", "d", "e"), ("free",))
