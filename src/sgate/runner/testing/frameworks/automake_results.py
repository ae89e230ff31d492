"""Makes one result of what an Automake test or hook reports, with the counts of a plain `make check`."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from sgate.protocol.colours import without_colours
from sgate.protocol.testing.records import CaseCounts, TestResult, TestStatus
from sgate.runner.failure import describe_exit
from sgate.runner.testing.frameworks.programs import failed_program, skipped_program

_BAD = ("ERROR", "FAIL", "XPASS")
# How a test's output ends: in the driver's line, or in the serial harness's line and its summary.
_TRAILER = re.compile(
    r"(?:X?PASS|X?FAIL|SKIP|ERROR)"
    r"(?: \S+ \(exit status: (?P<code>\d+)\)|: \S+\n=+\n(?:.*\n){1,3}=+(?:\n.*)?)$"
)
# `test-suite.log` has these counts too, but after an empty line.
_AUTOMAKE_SUMMARY = re.compile(r"=\n# TOTAL: +\d+((?:\n# [A-Z]+: +\d+)+)")
_AUTOTEST_SUMMARY = re.compile(r"Test results\. ##\n.*\n\n(?:ERROR: )?(?:All )?(\d+) (test.*(?:\n\d+ .*)*)")
_AUTOTEST_COUNT = re.compile(r"(\d+|one) (failed|passed|did not behave|expected failure|tests? \w+ skipped)")


def program_result(test: str, seconds: float, code: int, cases: Counter[str], output: str) -> TestResult:
    """The result of one of `TESTS`. `cases` counts Automake's words, such as PASS; under TAP it has many."""
    trailer = _TRAILER.search(output)
    printed = output[: trailer.start()].strip() if trailer else output
    status = int((trailer and trailer["code"]) or 0)
    if how := next((word for word in _BAD if cases[word]), "FAIL" if code else ""):
        bad = sum(cases[word] for word in _BAD)
        how += f" in {bad} cases" if bad > 1 else ""  # so that one more than at the base is another failure
        how += f", {describe_exit(status)}" if status else ""
        result = failed_program(test, seconds, how, printed, "crash" if status > 128 else "test")
    elif cases["PASS"] or cases["XFAIL"]:
        result = TestResult(test, TestStatus.PASSED, seconds)
    else:
        result = skipped_program(test, seconds, printed)
    return result if sum(cases.values()) == 1 else replace(result, cases=_counts(cases))


def hook_result(test: str, seconds: float, code: int, output: str, *, is_empty: bool) -> TestResult:
    """The result of a hook, which is no test itself. It counts as those that its output sums up."""
    cases = _summed_up(output)
    counts = _counts(cases)
    if code:
        return replace(program_result(test, seconds, code, cases, output), cases=counts)
    if is_empty or (counts.skipped and not counts.passed):
        reason = f"{test} has nothing to do" if is_empty else f"{test} skipped all its tests"
        return TestResult(test, TestStatus.SKIPPED, seconds, reason, cases=counts)
    return TestResult(test, TestStatus.PASSED, seconds, cases=counts)


def _summed_up(output: str) -> Counter[str]:
    """The cases in the summaries of Autotest and Automake within a hook's output, by Automake's words."""
    output = without_colours(output)
    cases: Counter[str] = Counter()
    for summary in _AUTOMAKE_SUMMARY.findall(output):
        cases.update({word: int(count) for word, count in re.findall(r"(\w+): +(\d+)", summary)})
    for run, summary in _AUTOTEST_SUMMARY.findall(output):
        cases["PASS"] += int(run)
        for number, what in _AUTOTEST_COUNT.findall(summary):
            count = 1 if number == "one" else int(number)
            if what.endswith("skipped"):
                cases["SKIP"] += count
            else:
                bad = -count if what == "expected failure" else count  # these are among the failed
                cases.update(FAIL=bad, PASS=-bad)
    return cases


def _counts(cases: Counter[str]) -> CaseCounts:
    return CaseCounts(cases["PASS"] + cases["XFAIL"], cases["SKIP"])
