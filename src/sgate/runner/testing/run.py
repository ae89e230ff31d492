"""The entry point for a job's `tests` key: runs this attempt's share of the tests."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestReport, TestSettings, TestSpec
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor, Framework
from sgate.runner.testing.frameworks.automake import Automake
from sgate.runner.testing.frameworks.ctest import CTest
from sgate.runner.testing.frameworks.gtest import GTest
from sgate.runner.testing.frameworks.meson import Meson
from sgate.runner.testing.frameworks.pytest import Pytest
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.report import name_failures, report_on
from sgate.runner.testing.sharding.shard import Shard

_ADAPTERS: dict[str, Callable[[Session, TestSettings], Framework]] = {
    "gtest": GTest,
    "ctest": CTest,
    "meson": Meson,
    "automake": Automake,
}


def run_tests(session: Session) -> None:
    """Run tests from the job's queue until it is empty, and leave their report in `session.tests`.

    Raises `Failed` if a test failed, or a process failed outside any test.
    """
    settings, test_spec = session.spec.work.tests, session.spec.tests or TestSpec()
    assert settings
    session.tests = TestReport()
    if Queue(session.folder.job).state().drained:
        session.note(TESTS_TAG, "No test is left for this shard.")
        return
    inputs = TestInputs(session, settings, test_spec)
    framework = framework_for(session, settings, rerun=False)  # with a coverage threshold, all or none run
    executor = Executor(session, settings, framework, inputs.entries())
    _run_shard(session, executor, Shard(session, settings, inputs))
    if session.tests.fault or session.tests.failed:
        raise Failed(_failure(session, session.tests, executor.failure))


def _failure(session: Session, report: TestReport, last: Failure | None) -> Failure:
    """The attempt's failure for a bad report. `last` is that of the last process to end badly."""
    if report.fault and last and last.cause is Cause.SILENCE:
        return replace(last, message=report.fault)
    exit_code = (last.exit_code if last else None) or 1
    message = report.fault or name_failures(report)
    return Failure(Cause.TESTS, TESTS_TAG, message, exit_code, nodes=session.nodes)


def framework_for(session: Session, settings: TestSettings, *, rerun: bool) -> Framework:
    """The adapter for the job's framework. `rerun` says that only a part of the suite is run again."""
    if settings.runner == "pytest":
        return Pytest(session, settings, rerun=rerun)
    return _ADAPTERS[settings.runner](session, settings)


def _run_shard(session: Session, executor: Executor, shard: Shard) -> None:
    """Run the shard's tests and then its replays. The report is made even if the attempt is stopped."""
    stopped = None
    try:
        executor.drain(shard)
        if suite := executor.suite:
            with contextlib.closing(shard.replays()) as replays:
                for replay in replays:
                    executor.drain(replay, replay.without_isolation(suite))
    except Failed as stop:
        stopped = stop.failure.message
        raise
    finally:
        report = report_on(shard.results)
        session.tests = replace(report, fault=report.fault or stopped)
