"""Tests that depend on each other without saying so."""

import time

import pytest

from sgate.protocol.testing import records
from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.protocol.work import Step
from sgate.runner.testing.sharding.skips import HeldSkips
from sgate.runner.testing.sharding.splitting import plan_batches, take_in_order
from sgate.runner.testing.suite import CollectedTest
from tests.runner.testing.jobs import Job, module
from tests.support.tools import require, wait_for

pytestmark = pytest.mark.slow

PEER = module("""
import pytest
state = []
def test_connect(): mark("connect"); state.append(1)
def test_between(): os.environ.get("CRASH") and os.abort()
def test_send():
    if not state: pytest.skip("no peer")
    assert False
""")
CONNECT, BETWEEN, SEND = (f"test_a.py::test_{name}" for name in ("connect", "between", "send"))


def with_first_batch_elsewhere(job, *batches):
    """Another shard has planned, and holds the first batch."""
    queue = Queue(job.folder)
    queue.take(queue.publish(BatchPlan(batches), 9), 9)
    return job


def test_a_test_that_skips_itself_in_another_shard_gets_its_chance(attempts):
    job = Job(attempts, {"test_a.py": PEER}, tests={"shards": 2})
    assert with_first_batch_elsewhere(job, (CONNECT, BETWEEN), (SEND,)).run().tests.failed == (SEND,)
    assert job.merged().run_orders[0].processes == ((CONNECT, BETWEEN, SEND),)


@pytest.mark.parametrize(
    ("listed", "reused", "env"),
    [
        (f"{SEND} ISOLATION", [], {}),
        (f"{CONNECT} ISOLATION", [], {}),
        ("", [], {"CRASH": "1"}),
        ("", [CONNECT], {}),
    ],
    ids=["isolated", "the other is isolated", "after a crash", "the other is reused"],
)
def test_so_does_one_that_is_parted_within_its_shard(attempts, listed, reused, env):
    job = Job(attempts, {"test_a.py": PEER, "list": f"test_a.py\n{listed}"}, {"list_file": "list"}, env)
    job.run(records.TestSpec(reused=job.blob(reused)))
    assert job.statuses()["test_send"] == "test"


def test_so_does_a_gtest(attempts, gtest_binary):
    tests = {"runner": "gtest", "args": "./sample --gtest_filter=Peer*", "shards": 2}
    job = Job(attempts, {"sample": gtest_binary}, tests=tests)
    assert job.run(job.split("Peer.Connects", "Peer.Sends")).tests.failed == ("Peer.Sends",)
    assert len(job.batches()) == 2


def test_so_does_a_ctest(attempts):
    require("ctest")
    project = """
    add_test(write touch data)
    add_test(read sh -c "test -e data || exit 77; false")
    set_tests_properties(read PROPERTIES SKIP_RETURN_CODE 77)
    """
    job = Job(attempts, {"CTestTestfile.cmake": project}, tests={"runner": "ctest", "args": ".", "shards": 2})
    assert with_first_batch_elsewhere(job, ("write",), ("read",)).run().tests.failed == ("read",)


def test_a_skip_that_no_test_can_change_costs_no_second_run(attempts):
    tests = """
    import pytest, unittest
    mark("import")
    def test_connect(): pass
    def test_between(): pass
    @pytest.mark.skipif(True, reason="no GPU")
    def test_marked(): pass
    def test_lacking(): pytest.importorskip("nothing")
    @pytest.mark.xfail
    def test_known(): assert False
    class Old(unittest.TestCase):
        @unittest.skip("old")
        def test_old(self): pass
    """
    job = Job(attempts, {"test_a.py": module(tests)}, tests={})
    assert job.run(records.TestSpec(reused=job.blob([CONNECT]))).tests.skipped == 4
    assert job.marked() == ["import"]


def test_nor_does_one_that_had_its_chance_in_the_reused_run(attempts):
    job = Job(attempts, {"test_a.py": PEER}, tests={})
    job.run(records.TestSpec(reused=job.blob([CONNECT, BETWEEN])))
    assert job.statuses() == {"test_connect": "reused", "test_between": "reused", "test_send": "skipped"}


def test_a_test_need_not_pass_twice_for_the_sake_of_an_honest_skip(attempts):
    tests = """
    import pytest
    def test_connect(): pass
    def test_between(): mark("between"); os.mkdir("made")
    def test_send(): pytest.skip("no GPU")
    """
    job = Job(attempts, {"test_a.py": module(tests)}, tests={})
    assert job.run(records.TestSpec(reused=job.blob([CONNECT]))).failure is None
    assert job.statuses() == {"test_connect": "passed", "test_between": "passed", "test_send": "skipped"}
    assert job.marked() == ["between"] * 2


def test_a_skip_does_not_count_while_its_chance_is_to_come(attempts):
    tests = PEER.replace("state.append(1)", "__import__('time').sleep(600)")
    job = with_first_batch_elsewhere(
        Job(attempts, {"test_a.py": tests}, tests={"shards": 2}), (CONNECT, BETWEEN), (SEND,)
    )
    job.make().start()
    wait_for(job.marked)
    assert job.statuses()["test_send"] == "unrun"


class LongSuite:
    """Five files of ten tests of 5 s, of which a shard has run only `d::8`."""

    cases = tuple(CollectedTest(f"{file}::{n}", file) for file in "abcde" for n in range(10))

    def replay_order(self, *known, reason="no peer"):
        skips = HeldSkips(self.cases, share_process=True)
        assert skips.holds_back(TestResult("d::8", TestStatus.SKIPPED, signature=reason, process=1))
        return skips.replay_order(known, {case.test: 5 for case in self.cases}, 0, ())


def test_in_a_long_suite_a_skip_is_replayed_after_its_own_file():
    assert LongSuite().replay_order() == [f"d::{n}" for n in range(9)]


def test_a_reason_that_is_known_to_be_honest_is_believed():
    honest = TestResult("a::1", TestStatus.SKIPPED, signature="no GPU")
    assert LongSuite().replay_order(honest, reason="no GPU") == []
    assert LongSuite().replay_order(honest) != []


@pytest.mark.parametrize(
    ("runner", "durations_s", "batches", "head_start"),
    [
        ("pytest", [4, 4, 4, 4], 1, False),
        ("pytest", [600, 1, 1, 1], 1, False),
        ("pytest", [60, 60, 60, 60], 4, False),
        ("pytest", [60, 60, None, None], 4, False),
        ("pytest", [1, None, None, None], 4, True),
        ("ctest", [None] * 4, 4, True),
        ("gtest", [None] * 4, 1, False),
    ],
)
def test_a_suite_is_split_only_if_that_may_save_time(runner, durations_s, batches, head_start):
    cases = [CollectedTest(str(n), str(n)) for n in range(4)]
    known_s = {str(n): seconds for n, seconds in enumerate(durations_s) if seconds}
    plan = plan_batches(cases, known_s, records.TestSettings(runner, "", shards=2), ())
    assert (len(plan.batches), plan.open_at > time.time()) == (batches, head_start)


def test_a_short_suite_runs_in_one_process_in_plain_order_however_many_shards_start(attempts):
    tests = """
    import pytest, time
    @pytest.mark.parametrize("n", [
        pytest.param(n, marks=pytest.mark.xdist_group(str(n % 3))) for n in range(12)
    ])
    def test_a(n): mark(f"{os.getpid()}:{n}"); time.sleep(0.1)
    """
    job = Job(attempts, {"test_a.py": module(tests)}, tests={"shards": 3})
    for shard in [job.make().start() for _ in range(3)]:
        assert shard.finish().failure is None
    pids, numbers = zip(*(mark.split(":") for mark in job.marked()), strict=True)
    assert (len(set(pids)), list(map(int, numbers))) == (1, list(range(12)))


def test_the_shard_that_leads_claims_only_the_batches_that_it_reaches(tmp_path):
    queue = Queue(tmp_path)
    plan = queue.publish(BatchPlan((("a", "c"), ("b",), ("d",), ("e",))), 1)
    runs = take_in_order(queue, plan, 1, "abcde", {})
    assert [next(runs), next(runs)] == [["a"], ["b", "c"]]
    assert queue.take(plan, 2) == ("d",)
    assert list(runs) == [["e"]]


def test_the_other_shards_join_in_when_the_head_start_is_over(attempts):
    job = Job(attempts, {"test_a.py": PEER}, tests={"shards": 2})
    queue = Queue(job.folder)
    open_at = time.time() + 2
    queue.publish(BatchPlan(((CONNECT, BETWEEN, SEND),), open_at=open_at), 9)
    assert job.run().tests.passed == 2
    assert job.marks.stat().st_mtime >= open_at - 0.1


def test_a_shard_without_tests_need_not_write_a_junit_file(attempts):
    job = Job(attempts, {"test_a.py": PEER}, {"args": "--junitxml out.xml", "shards": 2}, junit=("out.xml",))
    assert with_first_batch_elsewhere(job, (CONNECT, BETWEEN, SEND)).run().failure is None


FIRST, SECOND = "test_a.py::test_first", "test_a.py::test_second"


def pair(attempts, first, second, files=None, **work):
    """A job whose two tests have these bodies."""
    tests = f"import os, pytest\nstate = []\ndef test_first(): {first}\ndef test_second(): {second}"
    return Job(attempts, {"test_a.py": module(tests), **(files or {})}, tests={"shards": 2}, **work)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("state.append(1)", "assert not state"),
        ("assert os.path.exists('made')", "os.mkdir('made')"),
        ("assert not os.path.exists('data/x')", "os.remove('data/x')"),
        ("assert open('data/x').read() == 'new'", "open('data/x', 'w').write('new')"),
        ("os.path.exists('made') and pytest.skip('done'); assert False", "open('made', 'w')"),
    ],
    ids=["memory", "a new folder", "a removed file", "a changed file", "a skip"],
)
def test_a_split_suite_that_proves_short_runs_whole_in_the_workspace_as_it_was(attempts, first, second):
    job = pair(attempts, first, second, {"data/x": "old"})
    assert job.run(job.split(FIRST, SECOND)).tests.failed == (SECOND if "state" in first else FIRST,)
    assert job.batches() == [["test_second"], ["test_first"]]


def test_it_does_so_for_the_sake_of_a_bad_exit(attempts):
    job = pair(attempts, "state.append(1)", "state and __import__('atexit').register(os._exit, 3)")
    assert "after its last test" in job.run(job.split(FIRST, SECOND)).tests.fault


@pytest.mark.parametrize(("seconds", "failed"), [(1, (SECOND,)), (60, ())])
def test_a_short_suite_starts_over_after_a_lost_shard(attempts, seconds, failed):
    job = pair(attempts, "state.append(1)", "assert not state")
    queue = Queue(job.folder)
    with_first_batch_elsewhere(job, (FIRST, SECOND))
    queue.journal(9).append([TestResult(FIRST, TestStatus.PASSED, seconds, attempt=9, process=1)])
    queue.release(9, failures_too=False)
    assert job.run().tests.failed == failed


def test_the_whole_run_leaves_the_shards_own_files_as_they_were(attempts):
    write = "open('out/log', 'a').write('{0}'); open('data', 'a').write('{0}'); open('out/{1}', 'w')"
    first = "os.makedirs('out', exist_ok=True); " + write.format("1", "a")
    second = "os.makedirs('out', exist_ok=True); " + write.format("2", "' + str(len(state)) + '")
    check = Step("look", 'echo $(cat out/log) $(cat data) $(ls out) >>"$MARKS"', always=True)
    job = pair(attempts, f"state.append(1); {first}", second, {"data": "0"}, steps=(check,))
    assert job.run(job.split(FIRST, SECOND)).failure is None
    assert job.marked() == ["21", "021", "0", "a", "log"]


def test_a_test_need_not_pass_twice_on_a_steps_file_that_it_changed(attempts):
    first = "assert open('db').read() == ''; open('db', 'w').write('row')"
    job = pair(attempts, first, "pass", steps=(Step("make", "touch db"),))
    assert job.run(job.split(FIRST, SECOND)).failure is None


def test_rewinding_follows_no_link_out_of_the_workspace(attempts, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "x").write_text("precious")
    link = f"os.path.islink('data') or (os.rename('data', 'old'), os.symlink('{outside}', 'data'))"
    job = pair(attempts, link, "pass", {"data/x": "old", "data/y": "old"})
    assert job.run(job.split(FIRST, SECOND)).failure is None
    assert [path.read_text() for path in outside.iterdir()] == ["precious"]


def test_a_shard_without_tests_need_not_end_well(attempts):
    conftest = module("mark('import')\ndef pytest_sessionfinish(session): session.exitstatus = 1")
    job = Job(attempts, {"test_a.py": PEER, "conftest.py": conftest}, {"shards": 2})
    queue = Queue(job.folder)
    plan = queue.publish(BatchPlan(((CONNECT, BETWEEN, SEND),), open_at=time.time() + 600), 9)
    shard = job.make().start()
    wait_for(job.marked)
    queue.take(plan, 9)
    assert shard.finish().failure is None


def test_no_later_test_cleans_up_after_tests_that_failed_together(attempts):
    leak = "state.append(1); __import__('atexit').register(lambda: state and os._exit(3))"
    job = pair(attempts, "state.clear()", leak)
    spec = job.split(FIRST, SECOND, failed_processes=job.blob([[SECOND]]))
    assert "after its last test" in job.run(spec).tests.fault
    assert job.statuses() == {"test_first": "passed", "test_second": "passed"}
