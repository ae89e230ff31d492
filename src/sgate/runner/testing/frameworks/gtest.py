"""The adapter for GoogleTest: one process a batch, followed through its output. The job needs no Python."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.failure_text import Printed
from sgate.runner.testing.frameworks.shell import last_command, quoted
from sgate.runner.testing.listing import read_listing
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.suite import CollectedTest

FILTER_CHARS = 250_000  # before 1.12, gtest compares every test with every name in the filter
FAILURE_CODES = (1,)
# These would hide results, leave tests out, or give an order that cannot be replayed.
_TURNED_OFF = ("brief", "fail_fast", "shuffle")
_STATUSES = {"OK": TestStatus.PASSED, "FAILED": TestStatus.FAILED, "SKIPPED": TestStatus.SKIPPED}
_MARK = re.compile(r"\[ +(?P<mark>RUN|OK|FAILED|SKIPPED) +\] (?P<test>[^\s,]+)(?:.*\((?P<ms>\d+) ms\))?")
_SUITE = re.compile(r"\[-{10}\] \d+ tests? from (?P<suite>[^\s,]+)(?:, where .*)?$")
_SUMMARY = re.compile(r"\[={10}\] (?P<to_come>Running )?\d+ tests? from ")
_ASSERTION = re.compile(
    r"^(?:(?P<location>.+\.[A-Za-z+]+:\d+)|unknown file)(?:: Failure)?\n(?P<text>(?s:.*))", re.MULTILINE
)
# The record of a failure outside any test. With one, the report of 1.12 is not valid JSON.
_NAMELESS = re.compile(r'^ +"name": "",$', re.MULTILINE)
_DISABLED = re.compile(r"(?:^|[./])DISABLED_")
_ALSO_DISABLED = "gtest_also_run_disabled_tests"
# These exit with the code that failed tests give, and so could hide behind one.
_LATE_FAILURE = re.compile(r": Failure$|^SUMMARY: \w+Sanitizer")
# So can the summary of a leak check, Valgrind or compute-sanitizer, whatever printer the binary has.
_CHECKER_FAILED = re.compile(r"SUMMARY: \w+Sanitizer: \d+ byte\(s\) leaked|= ERROR SUMMARY: [1-9]")
_SKIP = re.compile(r"^(?P<location>.+:\d+): Skipped$", re.MULTILINE)
_NEVER = ("1970-01-01", "1969-12-31")  # the start of a test that did not run, in any time zone


class GTest:
    """Lists a binary's tests, and runs each batch through `--gtest_filter`.

    Results come from the printed output, and from gtest's JSON report if the binary has a printer of its own.
    """

    def __init__(self, session: Session, settings: TestSettings) -> None:
        self._session = session
        self._settings = settings
        self._flags = session.exchange / "gtest-flags"
        self._json = session.exchange / "gtest.json"

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        if executor.suite is None and not self._collect(process, executor):
            return
        whole = executor.is_whole_suite_next()
        tests = executor.give(process, math.inf if whole else FILTER_CHARS)
        if not tests:
            return
        self._flags.write_text(f"--gtest_filter={':'.join(tests)}\n", "utf-8")
        output = _Output(process)
        flags = "" if whole else f"--gtest_flagfile={quoted(self._session, self._flags)}"
        json_too = "gtest_output" not in self._settings.args
        process.run(self._script(flags, json_too=json_too), output.read)
        if not output.recognised:  # the binary has a printer of its own
            self._read_report(process, tuple(TestStatus))
            if _NAMELESS.search(self._report_text()):
                process.error = "failed outside its tests, in a set-up or tear-down"
        elif not process.several_ranks:  # a test, or a child that it forked, may have printed an OK
            self._read_report(process, (TestStatus.FAILED,))
        if process.exit_code in FAILURE_CODES and not process.error:
            process.error = output.hidden_error()
        process.close(FAILURE_CODES)

    def _read_report(self, process: FrameworkProcess, statuses: Collection[TestStatus]) -> None:
        """Take the results that have one of `statuses` from gtest's JSON report."""
        for test, record in self._records():
            result = _result_of_record(test, record)
            if test in process.given and result.status in statuses:
                if test not in process.tracker.running_s():
                    process.tracker.start(test)
                process.tracker.end(result)

    def _collect(self, process: FrameworkProcess, executor: Executor) -> bool:
        """List the tests for the executor. Returns whether that worked; if not, the process is closed."""
        process.run(self._script("--gtest_list_tests >/dev/null", json_too=True))
        if process.exit_code == 0 and not self._json.exists():
            process.error = "listed no tests; `tests.gtest` needs a binary of GoogleTest 1.8.1 or later"
        if process.exit_code != 0 or process.error:
            process.close()
            return False
        executor.collected([self._case(test) for test, _ in self._records()])
        return True

    def _case(self, test: str) -> CollectedTest:
        by_variable = self._session.spec.work.env.get(_ALSO_DISABLED.upper()) not in (None, "0")
        disabled = _DISABLED.search(test) and not (by_variable or _ALSO_DISABLED in self._settings.args)
        return CollectedTest(test, family=test.partition(".")[0], skip="Disabled." if disabled else None)

    def _script(self, flags: str, *, json_too: bool) -> str:
        self._json.unlink(missing_ok=True)
        # An older gtest refuses a flag that it does not know, so only those that were given are undone.
        undone = [f"--gtest_{name}=0" for name in _TURNED_OFF if f"gtest_{name}" in self._settings.args]
        if json_too:
            flags += f" --gtest_output=json:{quoted(self._session, self._json)}"
        launcher, args = self._settings.launcher, self._settings.args
        unset = " ".join(f"GTEST_{name.upper()}" for name in (*_TURNED_OFF, "total_shards", "shard_index"))
        command = last_command(launcher, args, "--gtest_color=no", *undone, flags)
        return f"unset {unset}\n{command}"

    def _report_text(self) -> str:
        try:
            return read_listing(self._json, "GoogleTest's JSON report").decode(errors="replace")
        except OSError:
            return ""

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        try:
            report = json.loads(self._report_text(), strict=False)
        except ValueError:
            return
        for suite in report.get("testsuites", ()):
            for record in suite.get("testsuite", ()):
                yield f"{suite['name']}.{record.get('name', '')}", record


class _Output:
    """Parses what gtest's default printer writes, line by line, into the starts and ends of tests."""

    def __init__(self, process: FrameworkProcess) -> None:
        self._process = process
        self._first_of_suite = {test.partition(".")[0]: test for test in reversed(process.given)}
        self._printed: dict[int, Printed] = defaultdict(Printed)  # by each rank, since its test began
        self._tests_ended: set[int] = set()  # the ranks that are past their last test
        self._setting_up = True  # until the first suite
        self._awaits_summary = False
        self._checker_line: str | None = None  # since the last test ended
        self.recognised = False

    def read(self, rank: int, line: str) -> None:
        printed = self._printed[rank]
        mark = _MARK.search(line)
        if _CHECKER_FAILED.search(line):
            self._checker_line = line
        if summary := _SUMMARY.search(line):
            self._awaits_summary = bool(summary["to_come"])
        if mark and mark["test"] in self._process.given:
            self._take_mark(rank, mark, printed.take())
        elif suite := _SUITE.search(line):
            self._process.in_set_up = self._first_of_suite.pop(suite["suite"], None)
            self._setting_up = False
        elif self._setting_up and self.recognised and line.endswith(": Failure"):
            self._process.error = f"failed before its first test: {line}"
        elif mark and line.endswith("SetUpTestSuite or TearDownTestSuite"):
            self._process.error = f"failed to set up or tear down the suite {mark['test'].rstrip(':')}"
        elif line.endswith("Global test environment tear-down"):
            self._tests_ended.add(rank)
            if self._setting_up and not self._process.error:
                self._skip_all(printed.take())
        elif rank in self._tests_ended and _LATE_FAILURE.search(line):
            self._process.error = f"failed after its last test: {line}"
        else:
            printed.append(line)
        self.recognised = self.recognised or bool(mark) or "Global test environment set-up" in line

    def hidden_error(self) -> str | None:
        """What else went wrong in a process whose exit code says only that tests failed."""
        if self._process.tracker.running_s() or self._process.in_set_up:  # that test is blamed
            return None
        if self._checker_line:
            return f"failed after its last test: {self._checker_line}"
        if self._awaits_summary:
            return "exited outside any test, before its tear-down was over"
        return None

    def _take_mark(self, rank: int, mark: re.Match[str], printed: str) -> None:
        self._checker_line = None
        if mark["mark"] == "RUN":
            self._process.tracker.start(mark["test"])
            self._process.in_set_up = None
            self._setting_up = False
            self._tests_ended.discard(rank)
        else:
            seconds = int(mark["ms"] or 0) / 1000
            self._process.tracker.end(_result(mark["test"], _STATUSES[mark["mark"]], seconds, printed))

    def _skip_all(self, printed: str) -> None:
        """Record every test as skipped, after a skip in a global environment.

        gtest then runs no test, yet counts them all as passed.
        """
        skip = _SKIP.search(printed)
        reason = printed[skip.end() :] if skip else printed.rpartition("environment set-up.")[2]
        lines = dict.fromkeys(filter(None, reason.split("\n")))
        message = " ".join(["Skipped by a global environment:", *lines]).rstrip(":")
        for test in self._process.given:
            self._process.tracker.start(test)
            self._process.tracker.end(TestResult(test, TestStatus.SKIPPED, message=message))


def _result_of_record(test: str, record: dict[str, Any]) -> TestResult:
    failures = "\n".join(failure["failure"] for failure in record.get("failures", ()))
    ran = record.get("status") == "RUN" and record.get("result") != "SKIPPED"
    ran = ran and not record.get("timestamp", "").startswith(_NEVER)
    status = TestStatus.FAILED if failures else TestStatus.PASSED if ran else TestStatus.SKIPPED
    return _result(test, status, float(record.get("time", "0").rstrip("s")), failures)


def _result(test: str, status: TestStatus, seconds: float, printed: str) -> TestResult:
    if status is TestStatus.SKIPPED:
        skip = _SKIP.search(printed)
        reason = (printed[skip.end() :] if skip else printed).strip()
        location = skip["location"] if skip else None
        signature = reason or f"{test} skipped itself"
        return TestResult(test, status, seconds, reason, signature=signature, location=location)
    if status is TestStatus.PASSED:
        return TestResult(test, status, seconds)
    assertion = _ASSERTION.search(printed)
    signature, location = (assertion["text"], assertion["location"]) if assertion else ("", None)
    return TestResult(test, status, seconds, printed, "test", signature, location)
