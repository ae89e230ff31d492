"""A run as JUnit and Markdown."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sgate.model.run import TestRecord as Record
from sgate.report.run.junit import run_junit
from sgate.report.run.markdown import run_markdown
from sgate.store.store import Store
from tests.support.history import add_run, job, verdict

ALL_PASSED = b'<testsuites><testsuite><testcase name="a" time="2"/></testsuite></testsuites>'


def view_of(jobs, state):
    store = Store()
    return store.runs.view(add_run(store, jobs, state=state).id)


def cases(jobs, state, written=None, stored=()):
    root = ElementTree.fromstring(run_junit(view_of(jobs, state), lambda _: written, lambda _: stored))
    found = {case.get("name"): next((each.tag for each in case), None) for case in root.iter("testcase")}
    assert int(root.get("failures")) == list(found.values()).count("failure")
    return found


def test_a_job_without_tests_is_one_case():
    jobs = [
        job("a"),
        job("b", "failed", verdict=verdict("code", "\x00\x1b\udc80\uffff ]]>")),
        job("c", "error"),
        job("d", "cancelled"),
        job("e", "failed", for_base=True),
    ]
    assert cases(jobs, "failed") == {"a": None, "b": "failure", "c": "error", "d": "skipped"}


def test_a_job_that_failed_outside_its_tests_is_not_green():
    assert cases([job("unit", "failed")], "failed", ALL_PASSED) == {"a": None, "unit": "failure"}
    assert cases([job("unit")], "passed", ALL_PASSED) == {"a": None}


@pytest.mark.parametrize("state", ["cancelled", "running"])
def test_a_run_that_has_not_passed_is_not_green(state):
    assert cases([job("unit", state)], state) == {"unit": "skipped", "run": "error"}


@pytest.mark.parametrize("written", [None, b"<cut", b'<testcase time="soon"/>'])
def test_stored_results_stand_in_for_a_lost_file(written):
    stored = [Record(status, status, 1, False) for status in ("passed", "failed", "waived")]
    expected = {"passed": None, "failed": "failure", "waived": "skipped"}
    assert cases([job("unit", "failed")], "failed", written, stored) == expected


def test_users_text_stays_text_in_markdown():
    nasty = "a | <b>bold</b> | [link](x) `"
    jobs = [
        job("a", "skipped", note=nasty),
        job("b", "failed", verdict=verdict("code", nasty), warnings=(nasty,)),
    ]
    page = MarkdownIt().enable("table").render(run_markdown(view_of(jobs, "failed"), 0))
    assert page.count("&lt;b&gt;bold") == 3
    assert "<b>" not in page and "<a " not in page
