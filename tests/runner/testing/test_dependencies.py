"""Tests that say what they depend on, with the real plugins and the real CTest."""

import pytest

from sgate.protocol.testing import records
from tests.runner.testing.jobs import Job, module
from tests.support.tools import require

pytestmark = pytest.mark.slow

PLUGINS = "-p pytest_dependency -p pytest_order.plugin"
DECLARED = {
    "test_a.py": """
    import pytest
    from pytest_dependency import depends
    needs = pytest.mark.dependency

    @needs()
    def test_plain(): pass
    @needs(name="built")
    def test_named(): pass
    @pytest.mark.parametrize("n", [pytest.param(1, marks=needs()), 2])
    def test_each(n): pass
    @needs()
    def test_far(): pass
    @needs(depends=["test_plain"])
    def test_after_plain(): pass
    @needs(depends=["built"])
    def test_after_named(): pass
    @needs(depends=["test_each[1]"])
    def test_after_each(): pass
    class TestIn:
        @needs()
        def test_inner(self): pass
        @needs(depends=["test_inner"], scope="class")
        def test_after_inner(self): pass
    """,
    "test_b.py": """
    import pytest, pytest_dependency
    @pytest.mark.dependency(depends=["test_a.py::test_far"], scope="session")
    def test_after_far(): pass
    """,
    "test_c.py": """
    import pytest, pytest_dependency
    def require(request): pytest_dependency.depends(request, ["test_late"])
    @pytest.fixture
    def late(request): require(request)
    @pytest.mark.dependency()
    def test_late(): pass
    def test_after_late(late): pass
    def test_free(): pass
    """,
    "test_d.py": """
    import pytest
    @pytest.mark.order(after="test_e.py::test_write")
    def test_read(): pass
    """,
    "test_e.py": "def test_write(): pass\ndef test_loose(): pass",
    "test_f.py": "import pytest\n@pytest.mark.order(-1)\ndef test_close(): pass\ndef test_use(): pass",
    "test_g.py": "import pytest\n@pytest.mark.order('first')\ndef test_open(): pass",
    "test_h.py": "import pytest\n@pytest.mark.run(order=1)\ndef test_old(): pass",
}
CHAIN = module("""
import pytest
@pytest.mark.dependency()
def test_build(): mark("build")
def test_between(): os.environ.get("CRASH") and os.abort()
@pytest.mark.dependency(depends=["test_build"])
def test_run(): mark("run"); assert False
""")
BUILD, BETWEEN, RUN = (f"test_a.py::test_{name}" for name in ("build", "between", "run"))


def test_what_depends_on_each_other_is_in_one_batch_and_nothing_else(attempts):
    job = Job(attempts, DECLARED, tests={"args": PLUGINS, "shards": 50})
    assert job.run().failure is None
    assert set(job.statuses().values()) == {"passed"}
    assert sorted(" ".join(batch).replace("test_", "") for batch in job.batches() if batch[1:]) == [
        "each[1] after_each",
        "far after_far",
        "inner after_inner",
        "late after_late",
        "named after_named",
        "open use old close",
        "plain after_plain",
        "write read",
    ]


@pytest.mark.parametrize(
    ("listed", "reused", "env", "marks"),
    [
        (f"test_a.py\n{RUN} ISOLATION", [], {}, ["build", "build", "run"]),
        (f"test_a.py\n{BUILD} ISOLATION", [], {}, ["build", "build", "run"]),
        ("test_a.py", [], {"CRASH": "1"}, ["build", "build", "run"]),
        ("test_a.py", [BUILD, BETWEEN], {}, ["build", "run"]),
        (RUN, [], {}, ["build", "run"]),
    ],
    ids=["isolated", "its need is isolated", "after a crash", "its need is reused", "its need is not listed"],
)
def test_a_test_runs_after_what_it_needs_in_whatever_process(attempts, listed, reused, env, marks):
    job = Job(attempts, {"test_a.py": CHAIN, "list": listed}, {"args": PLUGINS, "list_file": "list"}, env)
    assert RUN in job.run(records.TestSpec(reused=job.blob(reused))).tests.failed
    assert job.marked() == marks


def test_a_need_that_crashed_or_is_waived_is_not_run_for_another_tests_sake(attempts):
    tests = CHAIN + "@pytest.mark.dependency()\ndef test_dies(): mark('dies'); os.abort()\n"
    tests += "@pytest.mark.dependency(depends=['test_dies'])\ndef test_last(): pass"
    job = Job(
        attempts, {"test_a.py": tests, "waives": f"{BUILD} SKIP"}, {"args": PLUGINS, "waives": "waives"}
    )
    assert job.run().tests.skipped == 2
    assert job.marked() == ["dies"]


def test_ordered_tests_are_reused_together_or_not_at_all(attempts):
    tests = """
    import pytest
    state = []
    @pytest.mark.order(after="test_build")
    def test_run(): assert not state
    def test_build(): state.append(1)
    def test_between(): pass
    """
    job = Job(attempts, {"test_a.py": tests}, tests={"args": PLUGINS})
    job.run(records.TestSpec(reused=job.blob([BUILD, BETWEEN])))
    assert job.statuses() == {"test_build": "passed", "test_between": "reused", "test_run": "test"}


def test_ctests_locks_hold_between_shards_on_one_node(attempts):
    require("ctest")
    names = ["a", "port1", "b", "alone1", "c", "port2", "d", "alone2"]
    files = {
        "span": '#!/bin/sh\necho "+$1" >>"$MARKS"; sleep 0.4; echo "-$1" >>"$MARKS"',
        "CTestTestfile.cmake": "".join(f"add_test({name} ./span {name})\n" for name in names)
        + "set_tests_properties(port1 port2 PROPERTIES RESOURCE_LOCK port)\n"
        + "set_tests_properties(alone1 alone2 PROPERTIES RUN_SERIAL ON)",
    }
    job = Job(attempts, files, tests={"runner": "ctest", "args": ".", "shards": 3})
    shards = [job.make(job.split(*names)) for _ in range(3)]
    for shard in [shard.start() for shard in shards]:
        assert shard.finish().failure is None
    assert ["port1", "port2"] in job.batches() and ["alone1", "alone2"] in job.batches()
    running = set()
    for mark in job.marked():
        running ^= {mark[1:]}
        assert len(running) < 2 or running.isdisjoint({"alone1", "alone2"})
    assert len(job.marked()) == 4 * len(names)  # it proves short, and runs once more


def test_a_coverage_threshold_is_for_all_tests_together(attempts):
    conftest = """
    import types
    class Coverage:  # as pytest-cov registers itself
        options = types.SimpleNamespace(cov_fail_under=90)
        def pytest_unconfigure(self): mark(self.options.cov_fail_under)
    def pytest_addoption(pluginmanager): pluginmanager.register(Coverage(), "_cov")
    """
    tests = "def test_build(): pass\ndef test_between(): pass\ndef test_run(): pass"
    job = Job(attempts, {"conftest.py": module(conftest), "test_a.py": tests}, tests={"shards": 2})
    job.run(job.split(BUILD, BETWEEN, RUN, reused=job.blob([BUILD])))
    assert job.batches() == [["test_build", "test_between", "test_run"]]
    assert job.marked() == ["90"]
