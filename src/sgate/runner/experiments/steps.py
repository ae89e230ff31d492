"""A job without `tests` as one test: the words of its failure, and the outcome of a trial of it."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.result import Failure
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.session import Session
from sgate.runner.testing.failure_text import FailureText, gist


def manner_of(session: Session, failure: Failure, last_words: bytes) -> str:
    """A line for each test that the JUnit files call failed; without any, one from the step's output."""
    if failed := [each for each in _junit_outcomes(session) if each.status is TestStatus.FAILED]:
        return "\n".join(sorted(f"{each.test}: {each.manner}" for each in failed))
    printed = session.mask(last_words.decode(errors="replace")).strip()
    return FailureText(session).signature(f"{failure.message} {gist(printed)}")


def outcome_of(session: Session, name: str, failure: Failure | None, named: Sequence[str]) -> TestResult:
    """`named` are the tests that failed the job. Unless they pass, the step has not."""
    statuses = {each.test: each.status for each in _junit_outcomes(session)}
    unproven = [
        statuses.get(test, TestStatus.ABSENT) for test in named if statuses.get(test) is not TestStatus.PASSED
    ]
    if (
        unproven
        and TestStatus.FAILED not in statuses.values()
        and (not failure or TestStatus.SKIPPED in unproven)
    ):
        return TestResult(name, unproven[0])
    if failure:
        return TestResult(name, TestStatus.FAILED, message=failure.manner, signature=failure.manner)
    return TestResult(name, TestStatus.PASSED)


def _junit_outcomes(session: Session) -> list[TestResult]:
    journal = Queue(session.folder.job).journal(session.spec.attempt)
    return journal.read() if session.spec.work.junit else []
