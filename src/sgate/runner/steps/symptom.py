"""Describes how a job without `tests` failed, so that two of its failures can be compared."""

from __future__ import annotations

from sgate.protocol.result import Failure
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.session import Session
from sgate.runner.testing.failure_text import FailureText, gist


def failure_signature(session: Session, failure: Failure, output_tail: bytes) -> str:
    """A line for each test that the JUnit files call failed; without any, one from the step's output."""
    if failed := [result for result in junit_results(session) if result.status is TestStatus.FAILED]:
        return "\n".join(sorted(f"{result.test}: {result.symptom}" for result in failed))
    printed = session.mask(output_tail.decode(errors="replace")).strip()
    return FailureText(session).signature(f"{failure.message} {gist(printed)}")


def junit_results(session: Session) -> list[TestResult]:
    """The results that were read from this attempt's JUnit files."""
    journal = Queue(session.folder.job).journal(session.spec.attempt)
    return journal.read() if session.spec.work.junit else []
