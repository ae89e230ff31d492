import shlex

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.work import Step
from tests.runner.testing.jobs import Job

pytestmark = pytest.mark.slow

PASS = """<testsuite>
<testcase classname="s" name="a" time="1.5"/><testcase name="b"><skipped/></testcase>
</testsuite>"""


def writing(attempts, xml, files=None, junit=("out/*.xml",), then="true"):
    script = (
        f"mkdir -p out; printf %s {shlex.quote(xml)} > out/new.xml; {then}" if xml is not None else "true"
    )
    return Job(attempts, files or {}, steps=(Step("check", script),), junit=junit)


def test_results_are_counted_and_kept(attempts):
    job = writing(attempts, PASS, {"out/old.xml": "<testsuite failures='1'/>"})
    result = job.run()
    assert (result.failure, result.tests.passed, result.tests.skipped) == (None, 1, 1)
    assert job.outcomes()["s.a"].seconds == 1.5


@pytest.mark.parametrize(
    ("xml", "says"),
    [
        (
            '<testsuites><testsuite><testcase name="a"><failure/></testcase></testsuite></testsuites>',
            "failed: a",
        ),
        ('<testsuite xmlns="urn:x"><testcase name="a"><error/></testcase></testsuite>', "failed: a"),
        ('<testsuite><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>', "failed: a"),
        ('<testsuite name="s" errors="1"><testcase name="a"/></testsuite>', "failed: s"),
        (
            '<testcase name="a" status="notrun"><skipped message="Unable to find executable"/></testcase>',
            "failed: a",
        ),
        ("<testsuite/>", "hold no test"),
        ('<testcase name="a"><skipped message="no GPU"/></testcase>', '1 skipped, with the reason "no GPU"'),
        ('<testcase name="a" status="run" result="skipped"/>', "No test passed: 1 skipped."),
        ("<html/>", "not a JUnit file"),
        (PASS[:40], "Cannot read the JUnit file out/new.xml"),
        ("", "Cannot read"),
        (None, "no JUnit file"),
    ],
)
def test_a_step_that_exits_with_0_still_fails(attempts, xml, says):
    failure = writing(attempts, xml).run().failure
    assert failure.cause is Cause.TESTS
    assert says in failure.message


def test_a_file_from_the_source_counts_only_if_it_is_written_again(attempts):
    assert "came with the source" in writing(attempts, None, {"out/new.xml": PASS}).run().failure.message
    assert writing(attempts, PASS, {"out/new.xml": PASS}).run().failure is None


def test_every_glob_must_match(attempts):
    assert "other/*.xml" in writing(attempts, PASS, junit=("out", "other/*.xml")).run().failure.message


def test_a_failed_steps_tests_are_named(attempts):
    result = writing(
        attempts, '<testsuite><testcase name="a"><failure/></testcase></testsuite>', then="exit 7"
    ).run()
    assert (result.failure.exit_code, result.tests.failed) == (7, ("a",))


def test_a_secret_in_a_name_is_masked(attempts):
    job = writing(attempts, '<testcase name="login hunter2"/>')
    job.run(secrets={"TOKEN": "hunter2"})
    assert job.statuses() == {"login ***": "passed"}
