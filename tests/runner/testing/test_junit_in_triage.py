"""A job's `junit` key and `sgate triage --junit` find the same failures in the same report."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from sgate.cli.support.triage_inputs import read_failed_tests
from sgate.protocol.work import Step
from tests.runner.testing.jobs import Job

pytestmark = pytest.mark.slow

PYTEST = """<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">
<testsuite name="pytest" errors="1" failures="1" skipped="1" tests="4" time="0.03">
<testcase classname="tests.test_ring" name="test_max" time="0.001" />
<testcase classname="tests.test_ring" name="test_sum[fp16]" time="0.001">
<failure message="assert 3 == 4">E assert 3 == 4</failure></testcase>
<testcase classname="tests.test_ring" name="test_gpu" time="0.000">
<skipped type="pytest.skip" message="no GPU">tests/test_ring.py:9: no GPU</skipped></testcase>
<testcase classname="" name="tests.test_load" time="0.000">
<error message="collection failure">ImportError</error></testcase>
</testsuite></testsuites>"""
GTEST = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="3" failures="1" disabled="1" errors="0" time="0" name="AllTests">
<testsuite name="Ring" tests="3" failures="1" disabled="1" skipped="0" errors="0" time="0">
<testcase name="Max" file="ring.cc" line="3" status="run" result="completed" time="0" classname="Ring" />
<testcase name="Sum" file="ring.cc" line="4" status="run" result="completed" time="0" classname="Ring">
<failure message="ring.cc:4&#x0A;Expected equality" type=""><![CDATA[ring.cc:4]]></failure></testcase>
<testcase name="DISABLED_Min" status="notrun" result="suppressed" time="0" classname="Ring" />
</testsuite></testsuites>"""
CTEST = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="Linux-c++" tests="3" failures="1" disabled="0" skipped="1" hostname="" time="0">
<testcase name="max" classname="max" time="0.002" status="run"><system-out></system-out></testcase>
<testcase name="sweep" classname="sweep" time="0.002" status="fail"><failure message="Failed"/></testcase>
<testcase name="gpu" classname="gpu" time="0.002" status="notrun">
<skipped message="SKIP_RETURN_CODE=77"/></testcase>
</testsuite>"""
NO_EXECUTABLE = """<testsuite><testcase name="a" classname="a" status="notrun">
<skipped message="Unable to find executable"/></testcase></testsuite>"""
FAILED_SET_UP = """<testsuites name="all" errors="1">
<testsuite name="s" errors="1"><testcase name="a"/></testsuite><testsuite name="t"/></testsuites>"""
REPORTS = {
    "pytest": (PYTEST, ["tests.test_ring.test_sum[fp16]", "tests.test_load"]),
    "gtest": (GTEST, ["Ring.Sum"]),
    "ctest": (CTEST, ["sweep"]),
    "passed": ('<testsuite><testcase name="a"/></testsuite>', []),
    "status": ('<testsuite><testcase name="a" status="fail"/></testsuite>', ["a"]),
    "no executable": (NO_EXECUTABLE, ["a"]),
    "namespace": ('<testsuite xmlns="urn:x"><testcase name="a"><failure/></testcase></testsuite>', ["a"]),
    "failed set-up": (FAILED_SET_UP, ["s"]),
}


def in_a_job(attempts, xml):
    return Job(attempts, {"given": xml}, steps=(Step("check", "cp given r.xml"),), junit=("r.xml",)).run()


def in_triage(folder, xml):
    (folder / "r.xml").write_text(xml)
    command = [Path(sys.executable).with_name("sgate"), "triage", "--json", "--junit", "r.xml", "-"]
    return subprocess.run(command, cwd=folder, input="running\n", capture_output=True, text=True)


@pytest.mark.parametrize(("xml", "failed"), REPORTS.values(), ids=REPORTS)
def test_both_find_the_same_failed_tests(attempts, tmp_path, xml, failed):
    result = in_a_job(attempts, xml)
    assert (list(result.tests.failed), bool(result.failure)) == (failed, bool(failed))
    verdict = json.loads(in_triage(tmp_path, xml).stdout)
    assert (verdict["failed_tests"], verdict["category"]) == (failed, "code" if failed else "none")


def test_each_keeps_its_name_for_a_case_that_has_only_a_class(attempts, tmp_path):
    xml = '<testsuite><testcase classname="Ring"><error/></testcase></testsuite>'
    assert in_a_job(attempts, xml).tests.failed == ("Ring.",)
    assert json.loads(in_triage(tmp_path, xml).stdout)["failed_tests"] == ["Ring"]


def test_neither_loads_an_external_entity(attempts, tmp_path):
    (tmp_path / "other").write_text("<failure/>")
    xml = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{tmp_path}/other">]><testcase name="a">&e;</testcase>'
    assert "The JUnit file r.xml declares entities" in in_a_job(attempts, xml).failure.message
    done = in_triage(tmp_path, xml)
    assert (done.returncode, "r.xml: this JUnit report declares entities" in done.stderr) == (2, True)


def test_a_large_report_is_not_held_in_memory(tmp_path):
    case = f'<testcase name="a"><failure>{"x" * 100_000}</failure></testcase>'
    (tmp_path / "r.xml").write_text(f"<testsuite>{case * 200}</testsuite>")
    tracemalloc.start()
    try:
        assert len(read_failed_tests(tmp_path / "r.xml")) == 200
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
