"""The `tests` key: runs this attempt's part of the tests."""

from __future__ import annotations

from dataclasses import replace

from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestReport, TestSettings, TestSpec
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor, Framework
from sgate.runner.testing.frameworks.ctest import CTest
from sgate.runner.testing.frameworks.gtest import GTest
from sgate.runner.testing.frameworks.pytest import Pytest
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.report import name_failures, report_on
from sgate.runner.testing.sharding.shard import Shard
from sgate.runner.testing.suite import TAG


def run_tests(session: Session) -> None:
    tests, orders = session.spec.work.tests, session.spec.tests or TestSpec()
    assert tests
    session.tests = TestReport()
    if Queue(session.folder.job).state().drained:
        session.note(TAG, "No test is left for this shard.")
        return
    sources = TestInputs(session, tests, orders)
    framework = framework_for(session, tests, rerun=False)  # under a coverage threshold, reuse is all or none
    executor = Executor(session, tests, framework, sources.entries())
    _run_shard(session, executor, Shard(session, tests, sources))
    if session.tests.fault or session.tests.failed:
        raise Failed(_failure(session, session.tests, executor.failure))


def _failure(session: Session, report: TestReport, ending: Failure | None) -> Failure:
    """`ending` is that of the last process to end badly."""
    if report.fault and ending and ending.cause is Cause.SILENCE:
        return replace(ending, message=report.fault)
    exit_code = (ending.exit_code if ending else None) or 1
    return Failure(Cause.TESTS, TAG, report.fault or name_failures(report), exit_code, nodes=session.nodes)


def framework_for(session: Session, tests: TestSettings, *, rerun: bool) -> Framework:
    if tests.runner == "pytest":
        return Pytest(session, tests, rerun=rerun)
    return GTest(session, tests) if tests.runner == "gtest" else CTest(session, tests)


def _run_shard(session: Session, executor: Executor, shard: Shard) -> None:
    fault = None
    try:
        executor.drain(shard)
    except Failed as stop:
        fault = stop.failure.message
        raise
    finally:
        report = report_on(shard.outcomes)
        session.tests = replace(report, fault=report.fault or fault)
