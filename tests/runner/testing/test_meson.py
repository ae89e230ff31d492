import pytest

from sgate.protocol.spec import Input
from sgate.protocol.testing import records
from sgate.protocol.testing.queue import Queue
from sgate.protocol.work import Step
from tests.runner.testing.jobs import Job
from tests.support.tools import require

pytestmark = pytest.mark.slow

HEAD = "project('a sample')\nsh = find_program('sh')\n"
PROJECT = """
subproject('sub')
test('same', sh, args: ['-c', 'echo first >> $MARKS'])
test('same', sh, args: ['-c', 'echo second >> $MARKS'])
test('same', sh, args: ['-c', 'echo unit >> $MARKS'], suite: 'unit')
test('odd [1] *', sh, args: ['-c', 'test $MESON_TESTTHREADS = $SGATE_CPUS'])
test('a:b', sh, args: ['-c', 'true'])
test('negative', sh, args: ['-c', 'false'], should_fail: true)
test('skips', sh, args: ['-c', 'echo no GPU; exit 77'])
test('tap', sh, args: ['-c', 'echo 1..1; echo ok 1'], protocol: 'tap')
made = custom_target('made', output: 'made', command: ['echo', 'true'], capture: true)
test('built', sh, args: made)
test('fails', sh, args: ['-c', 'echo wrong answer; exit 1'], suite: 'bad')
test('crashes', sh, args: ['-c', 'kill -SEGV $$'], suite: 'bad')
test('hard', sh, args: ['-c', 'exit 99'], should_fail: true, suite: 'bad')
test('passes', sh, args: ['-c', 'true'], should_fail: true, suite: 'bad')
test('tap', sh, args: ['-c', 'echo 1..2; echo ok 1; echo not ok 2 sum'], protocol: 'tap', suite: 'bad')
test('hangs', sh, args: ['-c', 'sleep 600'], timeout: 1, suite: 'bad')
add_test_setup('quick', exclude_suites: 'bad', is_default: true)
add_test_setup('full')
"""
SUBPROJECT = """
project('sub')
test('same', find_program('sh'), args: ['-c', 'echo sub >> $MARKS'])
"""
PASSING = ["same", "same (2)", "unit/same", "sub:same", "odd [1] *", "a_b", "negative", "tap", "built"]
GOOD = dict.fromkeys(PASSING, "passed") | {"skips": "skipped"}
CONFIGURE = (Step("setup", "meson setup build"),)


def meson(attempts, project, args="build", files=None, steps=CONFIGURE, **tests):
    require("meson", "ninja")
    files = {"meson.build": HEAD + project, "subprojects/sub/meson.build": SUBPROJECT, **(files or {})}
    return Job(attempts, files, tests={"runner": "meson", "args": args, **tests}, steps=steps)


def test_each_test_gets_its_result(attempts):
    job = meson(attempts, PROJECT, "build --setup 'a sample:full' --maxfail 1")
    assert job.run().tests.fault is None
    bad = dict.fromkeys(["bad/fails", "bad/hard", "bad/passes", "bad/tap"], "test")
    assert job.statuses() == GOOD | bad | {"bad/crashes": "crash", "bad/hangs": "hang"}
    assert "wrong answer" in job.outcomes()["bad/fails"].signature
    assert "sum" in job.outcomes()["bad/tap"].signature
    assert job.outcomes()["skips"].message == "no GPU"


def test_a_waive_picks_one_of_several_tests_of_a_name_and_the_default_setup_holds(attempts):
    job = meson(attempts, PROJECT, files={"waives": "same SKIP\nunit SKIP"}, waives="waives")
    assert job.run().failure is None
    assert job.statuses() == GOOD | {"same": "waived", "unit/same": "waived"}
    assert set(job.marked()) == {"second", "sub"}


def test_a_test_that_outlasts_the_pipeline_s_timeout_fails_and_the_rest_go_on(attempts):
    project = "test('hangs', sh, args: ['-c', 'sleep 600'], timeout: 0, is_parallel: false)\n"
    project += "test('later', sh, args: ['-c', 'true'])"
    job = meson(attempts, project, files={"list": "hangs TIMEOUT (0.01)\nlater"}, list_file="list")
    assert job.run().tests.fault is None
    assert job.statuses() == {"hangs": "hang", "later": "passed"}


def test_a_suite_with_a_set_up_by_priority_is_not_split(attempts):
    project = """
test('one', sh, args: ['-c', 'test -f db'])
test('two', sh, args: ['-c', 'test -f db'])
test('start', sh, args: ['-c', 'touch db'], priority: 1, is_parallel: false)
"""
    job = meson(attempts, project, shards=3)
    assert job.run(job.split("one", "two", "start")).failure is None
    assert Queue(job.folder).plan().batches == (("start", "one", "two"),)


def test_tests_that_do_not_build_fail_the_job(attempts):
    project = "test('built', sh, args: custom_target('made', output: 'made', command: ['false']))"
    assert "could not build its tests" in meson(attempts, project).run().tests.fault


def test_a_build_folder_from_another_job_runs_this_workspace_s_tests(attempts):
    project, files = "test('where', find_program('where.sh'))", {"where.sh": 'pwd -P >> "$MARKS"'}
    files["where.sh"] = f"#!/bin/sh\n{files['where.sh']}"
    job = meson(attempts, project, files=files, steps=())
    built = Job(attempts, job.files, steps=CONFIGURE, artifacts=("build",)).run()
    result = job.run(records.TestSpec(), inputs=(Input("build", built.artifacts, "", built.workspace),))
    assert result.failure is None
    assert job.marks.read_text() == f"{result.workspace}/build\n"
