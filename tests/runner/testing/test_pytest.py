import pytest

from sgate.protocol.result import Cause
from tests.runner.testing.jobs import Job, module
from tests.support.tools import require

pytestmark = pytest.mark.slow

EVERY_KIND = """
import pytest, unittest

def test_pass(): pass
def test_fail(): assert 1 + 1 == 3, os.environ["TOKEN"]
@pytest.mark.skip(reason="not here")
def test_skip(): pass
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.xfail(strict=True)
def test_strict(): pass
@pytest.fixture
def bad_end():
    yield
    raise OSError
def test_teardown(bad_end): pass
@pytest.mark.parametrize("text", ["a b", "$(x)"])
def test_each(text): pass
class Sub(unittest.TestCase):
    def test_sub(self):
        with self.subTest(1):
            self.fail()
"""


@pytest.mark.parametrize("args", ["", "-p xdist.plugin -n 2 --dist loadgroup"])
def test_each_test_gets_the_result_that_pytest_gives_it(attempts, args):
    files = {"test_a.py": module(EVERY_KIND), "test_b.py": "import pytest; pytest.importorskip('nothing')"}
    job = Job(attempts, files, tests={"args": args})
    result = job.run(secrets={"TOKEN": "hunter2-hunter2"})
    assert job.statuses() == {
        **dict.fromkeys(["test_pass", "test_each[a b]", "test_each[$(x)]"], "passed"),
        **dict.fromkeys(["test_skip", "test_xfail", "test_b.py"], "skipped"),
        **dict.fromkeys(["test_fail", "test_strict", "test_teardown", "test_sub"], "test"),
    }
    failure = job.outcomes()["test_fail"]
    assert failure.location == "test_a.py:11"
    assert failure.signature.startswith("AssertionError") and "hunter2" not in repr(failure)
    assert (result.failure.cause, result.tests.fault, len(result.tests.failed)) == (Cause.TESTS, None, 4)


def test_a_test_that_crashes_or_hangs_is_named_and_the_rest_go_on(attempts):
    tests = """
    import time
    def test_first(): mark("first")
    def test_crash(): os.abort()
    def test_quit(): os._exit(0)
    def test_hang(): time.sleep(600)
    def test_last(): mark("last")
    """
    listing = "test_a.py\ntest_a.py::test_hang TIMEOUT (0.01)"
    job = Job(attempts, {"test_a.py": module(tests), "list": listing}, tests={"list_file": "list"})
    assert job.run().tests.fault is None
    assert job.statuses() == {
        "test_first": "passed",
        "test_crash": "crash",
        "test_quit": "crash",
        "test_hang": "hang",
        "test_last": "passed",
    }
    assert job.marked() == ["first", "last"]
    assert "SIGABRT" in job.outcomes()["test_crash"].message


@pytest.mark.parametrize("also_fails", [False, True])
def test_a_crash_after_the_last_test_fails_the_job(attempts, also_fails):
    tests = f"""
    import atexit, os
    atexit.register(os._exit, 1)
    def test_a(): pass
    def test_b(): assert not {also_fails}
    """
    job = Job(attempts, {"test_a.py": tests}, tests={})
    assert "after its last test" in job.run().tests.fault
    assert not job.merged().complete
    assert "test_a.py::test_a" in job.merged().unreusable


@pytest.mark.parametrize(
    ("files", "args", "says"),
    [
        ({"test_a.py": ""}, "", "No test was collected"),
        ({"test_a.py": "def test_a(): pass"}, "-k nothing", "No test was collected"),
        ({"test_a.py": "def test_a(): pass", "test_b.py": "import nothing"}, "", "collect test_b.py"),
        (
            {"test_a.py": "def test_a(): pass", "test_b.py": "("},
            "--continue-on-collection-errors",
            "collect test_b.py",
        ),
        ({"test_a.py": "import os; os._exit(0)"}, "", "code 0 before"),
        ({"test_a.py": "def test_a(): pass"}, "--collect-only", "code 0 before"),
        ({"test_a.py": "def test_a(): pass"}, "missing.py", "code 4"),
    ],
)
def test_tests_that_did_not_run_never_pass(attempts, files, args, says):
    job = Job(attempts, files, tests={"args": args})
    assert says in job.run().tests.fault
    assert not job.merged().passed


def test_options_that_stop_early_are_set_aside(attempts):
    files = {
        "pytest.ini": "[pytest]\naddopts = -x --sw --sw-skip -n 2 -p xdist.plugin",
        "conftest.py": "import random\ndef pytest_collection_modifyitems(items): random.shuffle(items)",
        "test_a.py": module("mark('import')\ndef test_a(): 1 / 0\ndef test_b(): 1 / 0\ndef test_c(): pass"),
    }
    job = Job(attempts, files, tests={"shards": 2})
    job.run()
    assert job.statuses() == {"test_a": "test", "test_b": "test", "test_c": "passed"}
    assert job.marked() == ["import"] * 2  # once in each worker


def test_fixtures_are_set_up_once_however_the_batches_fall(attempts):
    conftest = """
    import pytest
    @pytest.fixture(scope="session", autouse=True)
    def whole():
        mark("session")
        yield
        mark("end")
    def pytest_runtest_teardown(item, nextitem):
        assert nextitem is None or nextitem.module
    """
    shared = """
    import pytest
    @pytest.fixture(scope="module")
    def server(): mark("module")
    @pytest.mark.parametrize("n", range(20))
    def test_a(server, n): pass
    """
    loose = "import pytest\n@pytest.mark.parametrize('n', range(20))\ndef test_b(n): pass"
    files = {"conftest.py": module(conftest), "test_a.py": module(shared), "test_b.py": loose}
    job = Job(attempts, files, tests={"shards": 4})
    assert job.run().tests.passed == 40
    assert job.marked() == ["session", "module", "end"]


def test_any_ranks_failure_fails_a_test(attempts):
    tests = """
    RANK = os.environ["SGATE_RANK"]
    def test_all(): mark(RANK)
    def test_one_fails(): assert RANK == "0"
    def test_one_dies(): RANK == "0" or os.abort()
    def test_after(): pass
    """
    job = Job(attempts, {"test_a.py": module(tests)}, tests={"ranks": "2"})
    job.run(cpus=2)
    assert job.statuses() == {
        "test_all": "passed",
        "test_one_fails": "test",
        "test_one_dies": "crash",
        "test_after": "passed",
    }
    assert sorted(job.marked()) == ["0", "1"]


def test_ranks_run_on_several_nodes(attempts, lab):
    tests = """
    def test_all(): mark(os.environ["SGATE_NODE"])
    def test_far(): assert os.environ["SGATE_NODE"] == "n1"
    """
    job = Job(attempts, {"test_a.py": module(tests)}, tests={"ranks": "per-node", "shards": 2})
    assert job.make(scheduler="slurm", nodes=2).submit(lab).finish().result.tests.fault is None
    assert job.statuses() == {"test_all": "passed", "test_far": "test"}
    assert sorted(job.marked()) == ["n1", "n2"]


def test_a_launcher_may_start_several_ranks(attempts):
    require("mpirun")
    tests = "import os\ndef test_a(): pass\ndef test_b(): assert os.environ['OMPI_COMM_WORLD_RANK'] == '0'"
    launcher = "mpirun --allow-run-as-root --oversubscribe -n 2"
    job = Job(attempts, {"test_a.py": tests}, tests={"launcher": launcher})
    assert job.run().tests.fault is None
    assert job.statuses() == {"test_a": "passed", "test_b": "test"}


def test_a_test_that_was_only_set_up_has_not_passed(attempts):
    job = Job(attempts, {"test_a.py": "def test_a(): pass"}, tests={"args": "--setup-only"})
    assert job.run().tests.failed == ("test_a.py::test_a",)


def test_an_empty_list_is_named_as_the_cause(attempts):
    job = Job(attempts, {"test_a.py": "def test_a(): pass", "list": "# none"}, tests={"list_file": "list"})
    assert "tests.list" in job.run().failure.fix


def test_failures_with_the_same_words_are_told_apart(attempts):
    tests = """
    import pytest
    @pytest.fixture
    def end(step):
        yield
        assert step != "teardown"
    @pytest.mark.parametrize("step", ["open", "read", "read", "teardown"])
    def test_it(step, end):
        opened, read = step != "open", False
        assert opened
        assert read
    """
    job = Job(attempts, {"test_a.py": tests}, tests={})
    job.run()
    at_open, at_read, at_read_again, at_teardown_too = (each.symptom for each in job.merged().outcomes)
    assert at_read == at_read_again
    assert len({at_open, at_read, at_teardown_too}) == 3


def test_a_comment_in_the_arguments_ends_with_its_line(attempts):
    files = dict.fromkeys(["test_a.py", "test #b.py", "test_c.py"], "def test_it(): pass")
    job = Job(attempts, files, tests={"args": "test_a.py  # it's quick, unlike test_c.py\n'test #b.py'\n"})
    assert job.run().failure is None
    assert [each.test for each in job.merged().outcomes] == ["test #b.py::test_it", "test_a.py::test_it"]


def test_a_file_that_cannot_be_collected_fails_the_job_whatever_the_exit_code(attempts):
    files = {
        "conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
        "test_a.py": "def test_a(): pass",
        "test_b.py": "import nothing",
    }
    job = Job(attempts, files, tests={"args": "--continue-on-collection-errors"})
    assert job.run().tests.fault == "The test process could not collect test_b.py."


def test_after_a_plugins_rerun_only_the_last_try_counts(attempts):
    conftest = """
    from _pytest.runner import runtestprotocol
    def pytest_runtest_protocol(item, nextitem):
        for report in runtestprotocol(item, log=False, nextitem=item):
            if report.when == "call":
                report.outcome = "rerun"
                item.ihook.pytest_runtest_logreport(report=report)
        item._initrequest()
        runtestprotocol(item, nextitem=nextitem)
        return True
    """
    tests = """
    import unittest
    tries = []
    class Sub(unittest.TestCase):
        def test_mends(self):
            tries.append(1)
            with self.subTest(1): assert len(tries) == 2
        def test_stays(self):
            with self.subTest(1): assert False
    """
    job = Job(attempts, {"conftest.py": conftest, "test_a.py": tests}, tests={})
    job.run()
    assert job.statuses() == {"test_mends": "passed", "test_stays": "test"}


@pytest.mark.parametrize("act", ["shouldfail = 'leak'", "shouldstop = 'leak'", "testsfailed += 1"])
def test_a_session_that_a_fixture_or_plugin_fails_is_a_fault_beside_a_failed_test(attempts, act):
    tests = f"def test_a(): 1 / 0\ndef test_b(request): request.session.{act}"
    assert "after its last test" in Job(attempts, {"test_a.py": tests}, tests={}).run().tests.fault


def test_a_plugin_that_stops_at_a_failed_test_makes_no_fault(attempts):
    tests = "def test_a(request):\n    request.session.shouldstop = 'failed'\n    1 / 0\ndef test_b(): pass"
    report = Job(attempts, {"test_a.py": tests}, tests={}).run().tests
    assert (report.fault, report.failed, report.passed) == (None, ("test_a.py::test_a",), 1)


def test_secrets_in_names_and_skips_are_kept_nowhere_and_lists_still_find_the_tests(attempts):
    tests = """
    import os, pytest, time
    @pytest.mark.parametrize("token", [os.environ["ONE"], os.environ["TWO"], "***"])
    def test_login(token): assert token != os.environ["TWO"]
    @pytest.mark.parametrize("token", [os.environ["ONE"], os.environ["TWO"]])
    def test_slow(token): token == os.environ["TWO"] or time.sleep(600)
    """
    files = {
        "test_a.py": tests,
        "test_b.py": "import os, pytest; pytest.skip(os.environ['ONE'], allow_module_level=True)",
    }
    listing = 'printf "%s\\n" "*.py*" "test_a.py::test_slow[$ONE] TIMEOUT (0.01)"'
    job = Job(attempts, files, tests={"list_run": listing})
    assert job.run(secrets={"ONE": "hunter2-one", "TWO": "hunter2-two"}).tests.fault is None
    assert job.statuses() == {
        "test_login[***]": "passed",
        "test_login[***] (2)": "passed",
        "test_login[***] (3)": "test",
        "test_slow[***]": "hang",
        "test_slow[***] (2)": "passed",
        "test_b.py": "skipped",
    }
    assert not [
        file for file in (job.folder / "tests").rglob("*") if file.is_file() and "hunter2" in file.read_text()
    ]


def test_a_message_that_no_encoding_holds_is_masked_like_any(attempts):
    job = Job(attempts, {"test_a.py": r"def test_a(): raise ValueError('\ud83d hunter2')"}, tests={})
    job.run(secrets={"TOKEN": "hunter2"})
    assert job.outcomes()["test_a"].signature == r"ValueError: \ud83d ***"


@pytest.mark.parametrize("text", ['{"a": 1' + "0" * 400 + "}", "[" * 100_000], ids=["huge", "deep"])
def test_durations_that_cannot_be_read_are_the_pipelines_fault(attempts, text):
    job = Job(attempts, {"times": text}, tests={"durations": "times"})
    assert job.run().failure.cause is Cause.CONFIG
