"""Sums outcomes up for the engine and for the log."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import weightier
from sgate.protocol.testing.records import TestReport, TestResult, TestStatus

NAMES_SHOWN = 3


def report_on(outcomes: Sequence[TestResult]) -> TestReport:
    by_test: dict[str, TestResult] = {}
    for outcome in outcomes:
        by_test[outcome.test] = weightier(by_test.get(outcome.test, outcome), outcome)
    statuses = {test: outcome.status for test, outcome in by_test.items() if test != PROCESS}
    counted = list(statuses.values())
    return TestReport(
        passed=counted.count(TestStatus.PASSED),
        skipped=counted.count(TestStatus.SKIPPED),
        failed=tuple(test for test, status in statuses.items() if status is TestStatus.FAILED),
        hung=tuple({each.test: None for each in outcomes if each.kind == "hang" and each.test != PROCESS}),
        fault=next((each.message.partition("\n")[0] for each in outcomes if each.test == PROCESS), None),
    )


def name_failures(report: TestReport) -> str:
    tests = report.failed
    count = "1 test" if len(tests) == 1 else f"{len(tests)} tests"
    verb = "hung" if len(report.hung) == len(tests) else "failed"
    more = f" and {len(tests) - NAMES_SHOWN} more" if len(tests) > NAMES_SHOWN else ""
    return f"{count} {verb}: {', '.join(tests[:NAMES_SHOWN])}{more}."
