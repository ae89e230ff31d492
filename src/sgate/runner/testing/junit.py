"""The entry point for a job's `junit` key: judges the attempt by the XML files that its steps wrote."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from sgate.protocol.junit import read_results
from sgate.protocol.junit_stream import InvalidXml, JunitStream, NotJunit
from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.merge import why_none_passed
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestReport, TestResult, TestStatus
from sgate.protocol.testing.sizes import TooLarge
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.testing.failure_text import FailureText
from sgate.runner.testing.report import name_failures, report_on
from sgate.runner.testing.suite import MaskedNames
from sgate.runner.workspace.artifacts import stamp
from sgate.runner.workspace.globs import matches

TAG = "junit"
MOST_FILES = 100_000
Stamps = dict[Path, tuple[int, int, int]]


class _Unusable(Exception):
    """The JUnit files are missing, unreadable or empty. The message says which."""


def stamp_junit(session: Session) -> Stamps:
    """Note the files that match before the steps run, to tell them from those that the steps write."""
    files = (path for pattern in session.spec.work.junit for path in _files(session, pattern))
    return {path: stamp(path.stat()) for path in files}


def read_junit(session: Session, before: Stamps) -> None:
    """Read the files that the steps wrote into `session.tests` and the job's journal.

    Raises `Failed` if a file is missing or unusable, a test failed, or no test passed.
    """
    results: list[TestResult] = []
    error = too_large = None
    stream, text = JunitStream(), FailureText(session)
    try:
        for path in _written(session, before):
            results += _read(path, os.path.relpath(path, session.workspace), stream, text.cleaned)
        if not results:
            raise _Unusable("The JUnit files hold no test.")
    except TooLarge as refusal:
        error = f"{refusal}."
        too_large = Failure(Cause.CONFIG, TAG, error, fix=refusal.fix)
    except _Unusable as unusable:
        error = None if _is_idle_shard(session) else str(unusable)
    if not (error or session.spec.work.tests) and all(each.status is TestStatus.SKIPPED for each in results):
        error = why_none_passed(results)
    masked = MaskedNames((result.test for result in results), session.mask)
    results = [masked.public_result(result) for result in results]
    report = replace(report_on(results), fault=error)
    message = error or (name_failures(report) if report.failed else None)
    if session.spec.work.tests:  # their report stands; these files can only add a failure outside the tests
        own = session.tests or TestReport()
        session.tests = replace(own, fault=own.fault or message)
    else:
        session.tests = report
        if not (session.spec.tests and session.spec.tests.experiment):
            finished = map(text.located, results)
            Queue(session.folder.job).journal(session.spec.attempt).replace(finished)
    if message:
        raise Failed(too_large if too_large and not report.failed else Failure(Cause.TESTS, TAG, message))


def _is_idle_shard(session: Session) -> bool:
    """Whether the other shards took every test, so that this one had nothing to report."""
    tests = session.spec.work.tests
    return bool(tests and tests.shards > 1 and session.tests == TestReport())


def _written(session: Session, before: Stamps) -> Iterator[Path]:
    """The files that the steps wrote. A pattern that matches none is an error, once the others are read."""
    found = {pattern: _files(session, pattern) for pattern in session.spec.work.junit}
    files = (path for paths in found.values() for path in paths)
    fresh = {path: None for path in files if before.get(path) != stamp(path.stat())}
    if len(fresh) > MOST_FILES:
        problem = f"The steps wrote more than {MOST_FILES:,} JUnit files that match {', '.join(found)}"
        raise TooLarge(problem, "Narrow `junit`, or have the test runner write one file.")
    yield from fresh
    for pattern, paths in found.items():
        if fresh.keys().isdisjoint(paths):
            stale = " What matches came with the source or an artifact." if paths else ""
            raise _Unusable(f"The steps wrote no JUnit file that matches {pattern}.{stale}")


def _files(session: Session, pattern: str) -> list[Path]:
    found = matches(session.workspace, pattern)
    inside = [file for folder in found if folder.is_dir() for file in matches(folder, "**/*.xml")]
    return [path for path in found + inside if path.is_file()]


def _read(
    path: Path, name: str, stream: JunitStream, cut: Callable[[TestResult], TestResult]
) -> list[TestResult]:
    is_first = stream.is_unused
    try:
        return list(map(cut, read_results(path, name, _test_name, stream)))
    except TooLarge as error:
        others = "" if is_first else ", with those before it,"
        raise TooLarge(f"The JUnit file {name}{others} {error}", error.fix) from None
    except (InvalidXml, OSError) as error:
        raise _Unusable(f"Cannot read the JUnit file {name}: {error}.") from error
    except NotJunit as root:
        raise _Unusable(f"{name} is not a JUnit file: it begins with <{root}>.") from None


def _test_name(classname: str, name: str) -> str:
    return f"{classname}.{name}" if classname and classname != name else name
