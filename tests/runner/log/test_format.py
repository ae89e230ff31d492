"""What the real runner writes is what protocol/log_format.py tells its readers to expect."""

import re

import pytest

from sgate.protocol import log_format
from sgate.protocol.work import Step
from tests.support.attempts import work

pytestmark = pytest.mark.slow


def lines_of(attempt):
    """Each line's tag and text."""
    return [
        re.fullmatch(f"{log_format.PREFIX_PATTERN}(.*)", line).groups()[1:]
        for line in attempt.log.splitlines()
    ]


def failure_notes(attempt):
    return [(tag, text) for tag, text in lines_of(attempt) if re.match(log_format.FAILURE_NOTE_PATTERN, text)]


def test_a_prefix_is_read_back():
    prefix = log_format.line_prefix(86400.25, "service:db")
    assert re.fullmatch(log_format.PREFIX_PATTERN, prefix).groups() == (
        "1970-01-02T00:00:00.250Z",
        "service:db",
    )
    assert log_format.prefix_of(f"{prefix}[1] text\n".encode()) == prefix.encode()


def test_a_passing_attempt_has_no_failure_note(attempts):
    assert failure_notes(attempts.run(work("echo 0 failed"))) == []


@pytest.mark.parametrize("script", ["exit 3", "kill -KILL $$"])
def test_the_failure_notes_name_the_step_that_the_result_names(attempts, script):
    attempt = attempts.run(work("true", script))
    assert [tag for tag, _ in failure_notes(attempt)] == [
        attempt.failure.step
    ] * 2  # why, and how long it took


def test_a_note_comes_before_a_step_is_stopped(attempts):
    attempt = attempts.run(work(Step("wait", "sleep 60", timeout_s=0.3)))
    tag, text = failure_notes(attempt)[0]
    assert tag == "wait" and log_format.ABOUT_TO_STOP in text
    assert log_format.DIAGNOSTICS_TAG in dict(lines_of(attempt))
