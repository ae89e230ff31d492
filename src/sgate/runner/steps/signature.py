"""A job without `tests` as one test: the words of its failure, and the outcome of a trial of it."""

from __future__ import annotations

from sgate.protocol.result import Failure
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.session import Session
from sgate.runner.testing.failure_text import FailureText, gist


def failure_signature(session: Session, failure: Failure, last_words: bytes) -> str:
    """A line for each test that the JUnit files call failed; without any, one from the step's output."""
    if failed := [each for each in junit_results(session) if each.status is TestStatus.FAILED]:
        return "\n".join(sorted(f"{each.test}: {each.manner}" for each in failed))
    printed = session.mask(last_words.decode(errors="replace")).strip()
    return FailureText(session).signature(f"{failure.message} {gist(printed)}")


def junit_results(session: Session) -> list[TestResult]:
    journal = Queue(session.folder.job).journal(session.spec.attempt)
    return journal.read() if session.spec.work.junit else []
