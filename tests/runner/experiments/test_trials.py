import pytest

from sgate.protocol import codec
from sgate.protocol.result import Cause
from sgate.protocol.testing import records
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import Series
from sgate.protocol.testing.timeline import TestSpan
from sgate.protocol.work import Step
from sgate.runner.grant import Grant
from tests.runner.testing.jobs import Job, module

pytestmark = pytest.mark.slow

SUITE = """
import os
STATE = []
def test_dirties():
    STATE.append(1)
    open("litter", "x")
def test_memory(): assert not STATE
def test_disk(): assert not os.path.exists("litter")
def test_crash(): os.abort()
"""
DIRTIES, MEMORY, DISK, CRASH, NEW = (
    f"test_a.py::test_{x}" for x in ("dirties", "memory", "disk", "crash", "new")
)


def trials(attempts, *series, files=None, args=""):
    job = Job(attempts, files or {"test_a.py": SUITE}, tests={"args": args})
    result = job.run(records.TestSpec(experiment=True, series=series))
    assert not job.merged().outcomes
    return [(each.setting, each.outcome.test, each.outcome.status.value) for each in result.tests.trials]


@pytest.mark.parametrize("args", ["", "-p xdist.plugin -n 1"])
def test_a_base_with_fewer_workers_keeps_its_own_order_and_so_is_not_blamed_for_theirs(attempts, args):
    files = {"test_a.py": "STATE = []\ndef test_dirties(): STATE.append(1)\ndef test_memory(): assert STATE"}
    timeline = (TestSpan(MEMORY, 2, 0), TestSpan(DIRTIES, 1, 0.01))
    series = Series("replay", (MEMORY,), ((MEMORY, DIRTIES),), whole=True, timelines=(timeline,))
    assert trials(attempts, series, files=files, args=args) == [("replay", MEMORY, "passed")]


def test_each_trial_has_a_fresh_process_and_workspace(attempts):
    assert trials(
        attempts,
        Series("one", (MEMORY, DISK), ((DIRTIES, MEMORY, DISK),)),
        Series("two", (MEMORY, DISK), ((DIRTIES,), (MEMORY, DISK))),
        Series("alone", (DISK,), ((DISK,),)),
    ) == [
        ("one", MEMORY, "failed"),
        ("one", DISK, "failed"),
        ("two", MEMORY, "passed"),
        ("two", DISK, "failed"),
        ("alone", DISK, "passed"),
    ]


def test_a_series_stops_when_it_has_told_enough(attempts):
    assert trials(
        attempts,
        Series("a", (CRASH,), ((CRASH,),), times=5, enough_failures=2),
        Series("b", (CRASH, DISK), ((DISK, CRASH),), times=5, enough_passes=1, unless_failed=True),
        Series("c", (NEW,), ((NEW,),), times=5),
    ) == [("a", CRASH, "failed"), ("a", CRASH, "failed"), ("b", DISK, "passed"), ("c", NEW, "absent")]


def test_a_whole_trial_runs_to_the_end_and_tells_every_failure(attempts):
    whole = Series("all", (DISK,), ((DISK, DIRTIES, MEMORY),), whole=True, failed=(DISK,))
    assert trials(attempts, whole) == [("all", DISK, "passed"), ("all", MEMORY, "failed")]


def test_a_whole_trial_tells_a_bad_exit_after_the_last_test(attempts):
    suite = "import atexit, os\ndef test_disk(): pass\ndef test_dirties(): atexit.register(os._exit, 1)"
    whole = Series("all", (DISK,), ((DISK, DIRTIES),), whole=True, failed=(DISK,))
    seen = trials(attempts, whole, files={"test_a.py": suite})
    assert seen == [("all", DISK, "passed"), ("all", PROCESS, "failed")]


def test_a_source_that_cannot_be_imported_gives_no_trial(attempts):
    assert trials(attempts, Series("a", (DISK,), ((DISK,),), times=5), files={"test_a.py": "("}) == []


def test_the_budget_ends_a_trial_without_a_result(attempts):
    job = Job(attempts, {"test_a.py": "import time\ndef test_disk(): time.sleep(600)"}, tests={})
    result = job.run(
        records.TestSpec(experiment=True, series=(Series("a", (DISK,), ((DISK,),)),), budget_s=1)
    )
    assert "budget" in result.tests.trial_error
    assert result.tests.trials == ()


@pytest.mark.parametrize(
    "work", [{"tests": {}}, {"steps": (Step("check", "python -c 'import test_a; test_a.test_disk()'"),)}]
)
def test_the_end_of_a_borrowed_allocation_keeps_the_finished_trials(attempts, work):
    suite = module("""
        def test_disk():
            mark("trial")
            if len(open(os.environ["MARKS"]).readlines()) > 1:
                __import__("time").sleep(600)
    """)
    job = Job(attempts, {"test_a.py": suite}, **work)
    series = Series("a", (DISK,), ((DISK,) * ("tests" in work),), times=3)
    attempt = job.make(records.TestSpec(experiment=True, series=(series,)), limit_s=600, margin_s=30)
    with_grant = ("sh", "-c", 'exec "$@" "$0"', codec.dumps(Grant(8, borrowed=True)))
    result = attempt.start(wrapper=with_grant).finish().result
    assert result.failure.cause is Cause.CUT_SHORT
    assert [each.outcome.status.value for each in result.tests.trials] == ["passed"]
    assert result.tests.trial_error is None
