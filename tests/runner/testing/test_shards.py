import signal

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.testing import records
from sgate.protocol.testing.queue import Queue
from tests.runner.testing.jobs import Job, module
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow

THIRTY = """
import pytest, time
mark("import")
@pytest.mark.parametrize("n", range(30))
def test_a(n):
    mark(n)
    time.sleep(600 if n == 10 and os.environ["SGATE_ATTEMPT"] == os.environ.get("STUCK") else 0.03)
"""
THREE = module("""
def test_a(): mark(f"a:{os.getpid()}")
def test_b(): mark(f"b:{os.getpid()}")
def test_c(): mark(f"c:{os.getpid()}")
""")


def test_shards_share_the_tests_and_import_once_each(attempts):
    job = Job(attempts, {"test_a.py": module(THIRTY)}, tests={"shards": 2})
    for shard in [job.make().start(), job.make().start()]:
        assert shard.finish().failure is None
    assert job.merged().passed
    marks = job.marked()
    assert sorted(int(mark) for mark in marks if mark != "import") == list(range(30))
    assert marks.count("import") <= 2
    assert job.run().failure is None
    assert job.marked() == marks, "a shard that finds nothing to do imports nothing"


def test_a_lost_shard_keeps_its_passes_and_gives_back_the_rest(attempts):
    job = Job(attempts, {"test_a.py": module(THIRTY)}, tests={}, env={"STUCK": "1"})
    lost = job.make().start().process
    wait_for(lambda: len(Queue(job.folder).outcomes(1)) == 10)
    lost.send_signal(signal.SIGTERM)
    lost.wait()
    assert not job.merged().complete
    Queue(job.folder).release(1, failures_too=False)
    assert job.run().tests.passed == 30  # the suite is short, so it also runs whole
    assert job.marked()[-30:] == list(map(str, range(30)))
    assert job.merged().passed


def test_shards_that_collect_different_tests_fail(attempts):
    tests = "import os, pytest\n@pytest.mark.parametrize('n', range(int(os.environ['SGATE_ATTEMPT'])))\n"
    job = Job(attempts, {"test_a.py": f"{tests}def test_a(n): assert False"}, tests={})
    job.run()
    Queue(job.folder).release(1, failures_too=True)
    assert "collected different tests" in job.run().tests.fault


def test_a_path_in_a_tests_name_is_the_same_in_every_workspace(attempts):
    tests = "import pytest\n@pytest.mark.parametrize('p', [1], ids=[__file__])\ndef test_a(p): 1 / 0"
    job = Job(attempts, {"test_a.py": tests}, tests={})
    job.run()
    Queue(job.folder).release(1, failures_too=True)
    assert job.run().tests.failed == ("test_a.py::test_a[test_a.py]",)


def test_lists_waives_and_reuse_decide_what_runs(attempts):
    files = {
        "test_a.py": THREE + "def test_d(): mark('d')\ndef test_e(): mark('e')\ndef test_f(): mark('f')",
        "waives": "full:H100/test_a.py::test_d SKIP (slow)\nfull:A100/test_a.py::test_a SKIP\ngone.py SKIP",
    }
    listing = "for x in a b c d e; do echo test_a.py::test_$x; done; echo test_a.py::test_b ISOLATION"
    job = Job(attempts, files, tests={"list_run": listing, "waives": "waives"})
    assert job.run(records.TestSpec(reused=job.blob(["test_a.py::test_e"])), gpu_type="h100").failure is None
    assert list(job.statuses().values()) == ["passed", "passed", "passed", "waived", "reused"]
    pids = dict(mark.split(":") for mark in job.marked())
    assert pids["a"] == pids["c"] != pids["b"]
    assert job.merged().unmatched == ("waives:3: the waive of gone.py matches no test.",)


def test_the_longest_tests_start_first(attempts):
    files = {"test_a.py": THREE, "times": '{"test_a.py::test_b": 50, "test_a.py::test_a": 99}'}
    job = Job(attempts, files, tests={"shards": 2, "durations": "times"})
    job.run(records.TestSpec(durations=job.blob({"test_a.py::test_a": 20, "test_a.py::test_c": 90})))
    assert [mark[0] for mark in job.marked()][:3] == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("key", "file"), [("waives", "gone"), ("list_file", "gone"), ("durations", "test_a.py")]
)
def test_a_file_that_cannot_be_used_is_the_pipelines_fault(attempts, key, file):
    failure = Job(attempts, {"test_a.py": THREE}, tests={key: file}).run().failure
    assert failure.cause is Cause.CONFIG
    assert file in failure.message


def test_a_listed_test_that_does_not_exist_fails_the_job(attempts):
    files = {"test_a.py": THREE, "list": "test_a.py::test_a\ntest_a.py::test_hunter2"}
    failure = Job(attempts, files, tests={"list_file": "list"}).run(secrets={"TOKEN": "hunter2"}).failure
    assert failure.cause is Cause.CONFIG
    assert failure.message == "list:2: the list entry test_a.py::test_*** matches no test."


def test_a_listed_test_in_a_file_that_skips_itself_is_skipped(attempts):
    files = {
        "test_a.py": THREE,
        "test_b.py": "import pytest; pytest.importorskip('nothing')",
        "list": "test_a.py::test_a\ntest_b.py::test_x[1]",
    }
    job = Job(attempts, files, tests={"list_file": "list"})
    assert job.run().failure is None
    assert job.statuses() == {"test_a": "passed", "test_b.py": "skipped"}
