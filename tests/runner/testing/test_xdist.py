import signal

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.testing import records
from sgate.protocol.testing.merge import failed_processes
from sgate.protocol.testing.queue import Queue
from sgate.runner.testing.workers import worker_batches
from tests.runner.testing.jobs import Job, module
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow

XDIST = "-p xdist.plugin"
# Passes only if the two tests run at the same time.
MEETING = """
import pytest, time

@pytest.mark.parametrize("n", range(2))
def test_meet(n, worker_id, testrun_uid, tmp_path_factory):
    assert worker_id == os.environ["PYTEST_XDIST_WORKER"] and os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
    mark(f"{worker_id},{testrun_uid},{tmp_path_factory.getbasetemp()}")
    while len(open(os.environ["MARKS"]).readlines()) < 2:
        time.sleep(0.01)
"""


def run(job, *args, **spec):
    """The result and the log."""
    attempt = job.make(*args, **spec).start().finish()
    return attempt.result, attempt.log


def test_auto_starts_a_worker_for_each_of_the_jobs_cpus_and_they_run_side_by_side(attempts):
    files = {"pytest.ini": f"[pytest]\naddopts = {XDIST} -n auto", "test_a.py": module(MEETING)}
    job = Job(attempts, files, tests={"timeout_s": 30}, env={"PYTEST_XDIST_AUTO_NUM_WORKERS": "64"})
    result, log = run(job, cpus=2)
    assert not result.failure and result.tests.passed == 2
    workers, uids, folders = map(set, zip(*(mark.split(",") for mark in job.marked()), strict=True))
    assert (workers, len(uids), len(folders)) == ({"gw0", "gw1"}, 1, 2)
    assert "pytest has 2 xdist workers for -n auto, and the job has 2 CPUs." in log


def test_a_crash_is_named_and_a_new_worker_runs_the_rest_after_what_they_need(attempts):
    tests = """
    import pytest, signal
    @pytest.mark.dependency()
    def test_first(): pass
    @pytest.mark.dependency(depends=["test_first"])
    def test_crash():
        if not os.fork():  # an orphan must not hide the crash
            signal.pause()
        os.abort()
    @pytest.mark.dependency(depends=["test_first"])
    def test_last(): assert False
    """
    job = Job(attempts, {"test_a.py": module(tests)}, tests={"args": f"{XDIST} -p pytest_dependency -n 2"})
    result, log = run(job, cpus=1)
    assert result.tests.fault is None
    assert job.statuses() == {"test_first": "passed", "test_crash": "crash", "test_last": "test"}
    assert "SIGABRT" in job.outcomes()["test_crash"].signature
    assert "crashed while running 'test_a.py::test_crash'" in log
    assert "the job has 1 CPU. Set `cpus: 2`" in log


def test_a_hang_is_named_and_the_test_beside_it_runs_again(attempts):
    tests = """
    import time
    def test_hang(): time.sleep(600)
    def test_beside(pytestconfig): time.sleep(0 if pytestconfig.option.sgate_collected else 600)
    """
    files = {"test_a.py": tests, "list": "test_a.py\ntest_a.py::test_hang TIMEOUT (0.01)"}
    job = Job(attempts, files, tests={"args": f"{XDIST} -n 2", "list_file": "list"})
    assert job.run().tests.fault is None
    assert job.statuses() == {"test_hang": "hang", "test_beside": "passed"}
    assert [len(timeline) for timeline in job.merged().run_orders[0].timelines] == [2]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("import atexit\nif IS_GW0: atexit.register(os._exit, 3)", "code 3"),
        (
            "def pytest_sessionfinish(session): session.exitstatus = 3 * IS_GW0",
            "code 3",
        ),
        (
            "def pytest_collection_modifyitems(items): del items[:IS_GW0]",
            "different tests",
        ),
    ],
)
def test_what_goes_wrong_in_a_worker_outside_its_tests_fails_the_job(attempts, text, says):
    conftest = module(f"IS_GW0 = os.environ.get('PYTEST_XDIST_WORKER') == 'gw0'\n{text}")
    files = {"conftest.py": conftest, "test_a.py": "def test_a(): pass\ndef test_b(): pass"}
    job = Job(attempts, files, tests={"args": f"{XDIST} -n 2"}, env={"PYTEST_XDIST_WORKER": ""})
    assert says in job.run().tests.fault
    assert not job.merged().passed


@pytest.mark.parametrize(("dist", "workers"), [("load", 2), ("loadfile", 1)])
def test_tests_stay_together_as_dist_says_and_keep_their_names(attempts, dist, workers):
    shared = """
    import pytest
    @pytest.fixture(scope="module", autouse=True)
    def server(): pass
    @pytest.mark.parametrize("n", range(8))
    def test_shared(n): pass
    """
    grouped = "import pytest\n@pytest.mark.xdist_group({}'g')\ndef test_{}(): pass"
    files = (
        {"test_a.py": shared}
        if workers == 2
        else {
            "test_a.py": shared,
            "test_b.py": grouped.format("", "b"),
            "test_c.py": grouped.format("name=", "c"),
        }
    )
    job = Job(attempts, files, tests={"args": f"{XDIST} -n 8 --maxprocesses 2 --dist {dist}", "shards": 2})
    assert not job.run().failure
    worker_of = {name: each.worker for name, each in job.outcomes().items()}
    assert len({worker_of[f"test_shared[{n}]"] for n in range(8)}) == workers
    assert worker_of.get("test_b") == worker_of.get("test_c")


def test_after_a_lost_shard_a_file_that_dist_keeps_together_runs_whole(attempts):
    tests = """
    import os, time
    state = []
    def test_spoils(): state.append(1)
    def test_victim():
        time.sleep(600 * (os.environ["SGATE_ATTEMPT"] == "1"))
        assert not state
    """
    files = {"test_a.py": tests, "test_b.py": "def test_other(): pass"}
    job = Job(attempts, files, tests={"args": f"{XDIST} -n 2 --dist loadfile"})
    lost = job.make().start().process
    wait_for(lambda: len(Queue(job.folder).outcomes(1)) == 2)
    lost.send_signal(signal.SIGTERM)
    lost.wait()
    Queue(job.folder).release(1, failures_too=False)
    job.run()
    assert job.statuses() == {"test_spoils": "passed", "test_victim": "test", "test_other": "passed"}
    assert job.outcomes()["test_other"].attempt == 1


def test_a_test_that_skips_without_an_earlier_one_of_its_file_runs_again_after_it(attempts):
    tests = """
    import pytest
    state = []
    def test_connect(): state.append(1)
    def test_use():
        if not state: pytest.skip("not connected")
        assert False
    """
    job = Job(attempts, {"test_a.py": tests}, tests={"args": f"{XDIST} -n 2"})
    job.run()
    assert job.statuses() == {"test_connect": "passed", "test_use": "test"}


def test_a_test_meets_what_its_neighbour_left_as_in_plain_xdist(attempts):
    tests = "state = []\ndef test_a(): state.append(1)\ndef test_b(): assert not state\n"
    tests += "def test_c(): pass\ndef test_d(): pass"
    job = Job(attempts, {"test_a.py": tests}, tests={"args": f"{XDIST} -n 2"})
    assert job.run().tests.failed == ("test_a.py::test_b",)


@pytest.mark.parametrize(
    ("parts", "durations_s", "batches"),
    [
        ("a b c", {}, "a b c"),
        ("a b c d e f", {}, "ab cd e f"),
        ("a b c d e f", dict.fromkeys("abcde", 0.1) | {"f": 5}, "ab cd e f"),
        ("a b c d e f", dict.fromkeys("abcdef", 60), "a b c d e f"),
        ("a b c d e f", dict.fromkeys("abcde", 0.1) | {"f": 60}, "f ab c d e"),
        ("ab c def", {}, "ab c def"),
        ("a b cdefghijklmnop", {}, "cdefghijklmnop a b"),
    ],
)
def test_workers_take_neighbours_in_order_unless_a_test_would_end_much_too_late(parts, durations_s, batches):
    cut = worker_batches(list(map(list, parts.split())), durations_s, 2)
    assert " ".join(map("".join, cut)) == batches


def test_a_rerun_puts_the_tests_of_a_failed_process_in_the_same_workers(attempts):
    tests = """
    import pytest
    state = []
    def test_a(): state.append(1)
    @pytest.mark.xdist_group("g")
    def test_b(): assert not state
    def test_c(): pass
    @pytest.mark.xdist_group("g")
    def test_d(): pass
    """
    job = Job(attempts, {"test_a.py": tests}, tests={"args": f"{XDIST} -n 2"})
    timeline = [
        ["test_a.py::test_c", 1, 50, 0],
        ["test_a.py::test_a", 2, 50, 0],
        ["test_a.py::test_b", 2, 51, 0],
    ]
    job.run(records.TestSpec(failed_timeline=job.blob(timeline)))
    assert job.statuses() == {"test_a": "passed", "test_b": "test", "test_c": "passed", "test_d": "passed"}
    assert job.outcomes()["test_d"].worker == 2  # with its group, though the timeline ends before it
    (spans,) = failed_processes(job.folder)
    assert [span.test[-1] for span in spans if span.worker == 2][:2] == ["a", "b"]


def test_behind_a_launcher_the_tests_stay_in_its_process_and_the_log_says_so(attempts):
    files = {"test_a.py": "def test_a(worker_id): assert worker_id == 'master'"}
    result, log = run(Job(attempts, files, tests={"args": f"{XDIST} -n 2", "launcher": "env"}))
    assert not result.failure and "without xdist's workers" in log


@pytest.mark.parametrize("args", ["-d --tx popen//chdir=other", "--dist each --tx popen --tx popen//env:A=1"])
def test_workers_that_sgate_cannot_stand_for_are_refused(attempts, args):
    failure = (
        Job(attempts, {"test_a.py": "def test_a(): pass"}, tests={"args": f"{XDIST} {args}"}).run().failure
    )
    assert failure.cause is Cause.CONFIG and "--tx" in failure.message
