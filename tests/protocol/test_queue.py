from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from sgate.protocol.junit import write_junit
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import MergedResults, RunOrder, merge
from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestResult, TestStatus

PLAN = BatchPlan((("a", "b", "c"), ("d",)))


@pytest.fixture
def queue(tmp_path):
    """Attempt 1 holds the first batch, has passed `a` and failed `b`."""
    queue = Queue(tmp_path)
    queue.take(queue.publish(PLAN, 1), 1)
    record(queue, 1, a=TestStatus.PASSED, b=TestStatus.FAILED)
    return queue


def record(queue, attempt, **statuses):
    queue.journal(attempt).append(TestResult(test, statuses[test], attempt=attempt) for test in statuses)


def test_racing_shards_agree_on_a_plan_and_take_each_batch_once(tmp_path):
    def shard(attempt):
        queue = Queue(tmp_path)
        plan = queue.publish(BatchPlan(tuple((f"{attempt}-{n}",) for n in range(200))), attempt)
        return [test for batch in iter(lambda: queue.take(plan, attempt), ()) for test in batch]

    assert not Queue(tmp_path).state().drained
    with ThreadPoolExecutor(8) as pool:
        taken = [test for tests in pool.map(shard, range(1, 9)) for test in tests]
    assert sorted(taken) == sorted(batch[0] for batch in Queue(tmp_path).plan().batches)
    assert Queue(tmp_path).state().drained


@pytest.mark.parametrize(("failures_too", "back"), [(False, ("c",)), (True, ("b", "c"))])
def test_a_release_gives_back_what_has_not_passed(queue, failures_too, back):
    queue.release(1, failures_too=failures_too)
    assert queue.state().unclaimed == 2
    assert queue.take(PLAN, 2) == back
    queue.release(2, failures_too=True)
    assert queue.take(PLAN, 3) == back


def test_a_shard_that_outlives_its_release_changes_nothing(queue, tmp_path):
    queue.release(1, failures_too=True)
    record(queue, 1, c=TestStatus.PASSED)
    queue.release(1, failures_too=False)
    assert queue.take(PLAN, 1) == ()
    assert [each.test for each in merge(tmp_path).having(TestStatus.UNRUN)] == ["b", "c", "d"]


def test_passes_in_a_process_that_then_crashed_are_not_kept(queue):
    record(queue, 1, **{PROCESS: TestStatus.FAILED})
    queue.release(1, failures_too=False)
    assert queue.take(PLAN, 2) == ("a", "c")


@pytest.mark.parametrize(("failures_too", "ran"), [(False, ("a", "b")), (True, ("a",))])
def test_passes_that_were_put_back_are_still_replayed(queue, tmp_path, failures_too, ran):
    queue.release(1, failures_too=failures_too, passes_too=True)
    record(queue, 2, d=TestStatus.FAILED)
    assert merge(tmp_path).run_orders == (RunOrder(1, (ran,)), RunOrder(2, (("d",),)))


def test_a_line_cut_short_is_no_result(queue, tmp_path):
    with open(queue.journal(1).path, "a") as file:
        file.write('{"test":"c","status":"pass')
    merged = merge(tmp_path)
    assert [each.status.value for each in merged.outcomes] == ["passed", "failed", "unrun", "unrun"]
    assert merged.run_orders == (RunOrder(1, (("a", "b"),)),)


def test_the_junit_file_holds_any_text_and_every_result(queue, tmp_path):
    queue.journal(1).append([TestResult("c", TestStatus.FAILED, message="<\x1b\x00\udc80&")])
    suite = ElementTree.parse(write_junit(tmp_path, merge(tmp_path), {"b": "It flakes."})).find("testsuite")
    assert [[child.tag for child in case] for case in suite] == [[], ["flakyFailure"], ["failure"], ["error"]]
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("4", "1", "1")


@pytest.mark.parametrize(
    ("test", "names"),
    [
        ("a/test_b.py::C::test_d[x::y/z.py]", ("a.test_b.C", "test_d[x::y/z.py]")),
        ("a/test_b.py", ("", "a.test_b")),
        ("rc/put.big/0", ("rc/put", "big/0")),
        ("smoke", ("smoke", "smoke")),
    ],
)
def test_junit_names_are_the_frameworks_own(tmp_path, test, names):
    case = ElementTree.parse(
        write_junit(tmp_path, MergedResults((TestResult(test, TestStatus.PASSED),)))
    ).find(".//testcase")
    assert (case.get("classname"), case.get("name")) == names
