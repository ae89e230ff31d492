import os

import pytest

from sgate.protocol.spec import Input
from sgate.protocol.testing import records
from sgate.protocol.testing.queue import Queue
from sgate.protocol.work import Step
from tests.runner.testing.jobs import Job
from tests.support.tools import require

pytestmark = pytest.mark.slow

PROJECT = """
cmake_minimum_required(VERSION 3.19)
project(sample NONE)
enable_testing()
add_test(NAME start COMMAND touch ${CMAKE_BINARY_DIR}/db)
add_test(NAME query COMMAND test -f db)
add_test(NAME stop COMMAND rm db)
set_tests_properties(start PROPERTIES FIXTURES_SETUP db)
set_tests_properties(query PROPERTIES FIXTURES_REQUIRED db)
set_tests_properties(stop PROPERTIES FIXTURES_CLEANUP db)
add_test(NAME read COMMAND test -f data)
add_test(NAME write COMMAND touch data)
set_tests_properties(read PROPERTIES DEPENDS write)
add_test(NAME "odd (name) [1]+" COMMAND ${CMAKE_SOURCE_DIR}/where.sh)
add_test(NAME bad.fails COMMAND sh -c "echo wrong answer; exit 1")
add_test(NAME bad.crashes COMMAND sh -c "kill -SEGV $$")
add_test(NAME bad.missing COMMAND no-such-program)
add_test(NAME bad.hangs COMMAND sleep 600)
add_test(NAME bad.aborts COMMAND sh -c "kill -ABRT $$")
add_test(NAME bad.says COMMAND echo no)
set_tests_properties(bad.says PROPERTIES PASS_REGULAR_EXPRESSION yes)
add_test(NAME says COMMAND echo yes)
set_tests_properties(says PROPERTIES PASS_REGULAR_EXPRESSION yes)
add_test(NAME skips COMMAND sh -c "exit 77")
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME off COMMAND false)
set_tests_properties(off PROPERTIES DISABLED ON)
"""
FILES = {"CMakeLists.txt": PROJECT, "where.sh": '#!/bin/sh\necho "$0" "$PWD" >> "$MARKS"'}
GOOD = dict.fromkeys(["start", "query", "stop", "read", "write", "says", "odd (name) [1]+"], "passed")
GOOD |= {"skips": "skipped", "off": "skipped"}


@pytest.fixture
def ctest(attempts):
    """Runs the tests of a build folder that another job made, in a workspace that is gone."""
    require("cmake", "ctest")
    built = Job(attempts, FILES, steps=(Step("cmake", "cmake -B build"),), artifacts=("build",)).run()
    assert not os.path.exists(built.workspace)

    def run(args, into="", reused=(), **tests):
        job = Job(attempts, FILES, tests={"runner": "ctest", "args": args, **tests})
        spec = records.TestSpec(reused=job.blob(reused))
        assert (
            job.run(spec, inputs=(Input("build", built.artifacts, into, built.workspace),)).tests.fault
            is None
        )
        return job

    return run


@pytest.mark.parametrize("flags", ["", "-j 4 --stop-on-failure"])
def test_each_test_gets_its_result(ctest, flags):
    job = ctest(f"build {flags}", timeout_s=2)
    bad = {"bad.fails": "test", "bad.crashes": "crash", "bad.missing": "test", "bad.hangs": "hang"}
    assert job.statuses() == GOOD | bad | {"bad.aborts": "crash", "bad.says": "test"}
    assert "sec" not in job.outcomes()["bad.says"].signature
    assert "wrong answer" in job.outcomes()["bad.fails"].message


@pytest.mark.parametrize(("args", "env"), [("-j 2", {}), ("", {"CTEST_PARALLEL_LEVEL": "2"})])
def test_tests_run_side_by_side_as_asked_though_each_is_a_batch(attempts, args, env):
    require("ctest")
    meet = 'add_test({} sh -c "touch {}; until test -e {}; do sleep 0.01; done")\n'
    files = {"CTestTestfile.cmake": meet.format("a", "a", "b") + meet.format("b", "b", "a")}
    job = Job(attempts, files, {"runner": "ctest", "args": f". {args}", "shards": 2, "timeout_s": 20}, env)
    assert not job.run(job.split("a", "b")).failure
    assert job.batches() == [["b"], ["a"]]
    assert {each.worker for each in job.merged().outcomes} == {1, 2}


def test_paths_lead_into_this_workspace_and_linked_tests_stay_together(ctest):
    job = ctest("moved/build -E bad", into="moved", shards=4)
    assert job.statuses() == GOOD
    workspace = job.attempts.made[-1].result.workspace
    assert job.marks.read_text() == f"{workspace}/where.sh {workspace}/moved/build\n"
    batches = [set(batch) for batch in Queue(job.folder).plan().batches]
    assert {"start", "query", "stop"} in batches
    assert {"read", "write"} in batches


def test_what_a_test_needs_runs_even_if_it_passed_before(ctest):
    job = ctest("build -R 'query|read|write'", reused=["start", "stop", "write"])
    assert job.statuses() == dict.fromkeys(["query", "read", "start", "stop", "write"], "passed")


def test_failures_that_end_in_the_same_line_are_told_apart(attempts, gtest_binary):
    require("cmake", "ctest")
    project = f"""
    add_test(a {gtest_binary} --gtest_filter=Small*)
    add_test(b {gtest_binary} --gtest_filter=Small*)
    add_test(c env SGATE_RANK=1 {gtest_binary} --gtest_filter=Ranks*)
    """
    job = Job(attempts, {"CTestTestfile.cmake": project}, tests={"runner": "ctest", "args": "."})
    job.run()
    a, b, c = (each.signature for each in job.merged().outcomes)
    assert a == b != c


def test_a_test_that_runs_ctest_itself_gets_its_own_result(attempts):
    require("ctest")
    files = {
        "CTestTestfile.cmake": 'add_test(outer sh -c "cd in && ctest")',
        "in/CTestTestfile.cmake": "add_test(inner true)",
    }
    job = Job(attempts, files, tests={"runner": "ctest", "args": ". -V"})
    job.run()
    assert job.statuses() == {"outer": "passed"}


@pytest.mark.parametrize(
    ("repeat", "mended"),
    [("until-pass:2 -j 2", {"fails": "passed", "hangs": "passed"}), ("after-timeout:2", {"hangs": "passed"})],
)
def test_a_test_that_ctest_tries_again_is_judged_by_its_last_try(attempts, repeat, mended):
    require("ctest")
    project = """
    add_test(fails sh -c "! mkdir failed")
    add_test(hangs sh -c "! mkdir hung || exec sleep 600")
    add_test(stays false)
    set_tests_properties(hangs PROPERTIES TIMEOUT 1)
    """
    job = Job(
        attempts, {"CTestTestfile.cmake": project}, tests={"runner": "ctest", "args": f". --repeat {repeat}"}
    )
    assert job.run().tests.fault is None
    assert job.statuses() == {"fails": "test", "stays": "test"} | mended


def test_repeating_until_a_failure_fails_the_test(attempts):
    require("ctest")
    files = {"CTestTestfile.cmake": "add_test(once mkdir made)"}
    job = Job(attempts, files, tests={"runner": "ctest", "args": ". --repeat until-fail:3"})
    assert job.run().tests.failed == ("once",)


def test_a_failed_test_hides_no_failure_of_a_fixture_that_ctest_adds(attempts):
    require("ctest")
    project = """
    add_test(query false)
    add_test(stop false)
    set_tests_properties(query PROPERTIES FIXTURES_REQUIRED db)
    set_tests_properties(stop PROPERTIES FIXTURES_CLEANUP db)
    """
    files = {"CTestTestfile.cmake": project, "list": "query"}
    job = Job(attempts, files, tests={"runner": "ctest", "args": ".", "list_file": "list"})
    assert "failed in stop" in job.run().tests.fault


def test_what_ran_beside_a_silent_test_is_kept_for_its_trials(attempts):
    require("ctest")
    project = """
    add_test(hang sleep 600)
    add_test(beside sh -c "test -e started || { touch started; sleep 600; }")
    """
    tests = {"runner": "ctest", "args": ". -j 2"}
    job = Job(attempts, {"CTestTestfile.cmake": project}, tests=tests, silence_timeout_s=2)
    job.run()
    assert [len(timeline) for timeline in job.merged().run_orders[0].timelines] == [2]
