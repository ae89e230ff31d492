"""Sums an attempt's test results up, as a report for the engine and a sentence for the log."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import prevailing
from sgate.protocol.testing.records import TestReport, TestResult, TestStatus

NAMES_SHOWN = 3


def report_on(results: Sequence[TestResult]) -> TestReport:
    """Count the results. A test that ran several times counts once, and as failed if it ever failed."""
    by_test: dict[str, TestResult] = {}
    for result in results:
        by_test[result.test] = prevailing(by_test.get(result.test, result), result)
    statuses = {test: result.status for test, result in by_test.items() if test != PROCESS}
    counted = list(statuses.values())
    hung = (result.test for result in results if result.kind == "hang" and result.test != PROCESS)
    return TestReport(
        passed=counted.count(TestStatus.PASSED),
        skipped=counted.count(TestStatus.SKIPPED),
        failed=tuple(test for test, status in statuses.items() if status is TestStatus.FAILED),
        hung=tuple(dict.fromkeys(hung)),
        fault=next((result.message.partition("\n")[0] for result in results if result.test == PROCESS), None),
    )


def name_failures(report: TestReport) -> str:
    """A sentence such as "2 tests failed: a, b.", for a report that has failed tests."""
    tests = report.failed
    count = "1 test" if len(tests) == 1 else f"{len(tests)} tests"
    verb = "hung" if len(report.hung) == len(tests) else "failed"
    more = f" and {len(tests) - NAMES_SHOWN} more" if len(tests) > NAMES_SHOWN else ""
    return f"{count} {verb}: {', '.join(tests[:NAMES_SHOWN])}{more}."
