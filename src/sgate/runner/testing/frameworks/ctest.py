"""The adapter for CTest: one `ctest -R` a batch, followed through its output. The job needs no Python."""

from __future__ import annotations

import json
import math
import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.failure_text import Printed
from sgate.runner.testing.frameworks.own_timeouts import OwnTimeouts
from sgate.runner.testing.frameworks.programs import failed_program
from sgate.runner.testing.frameworks.shell import in_folder, quoted, words
from sgate.runner.testing.listing import read_listing
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.sharding.locks import hold_locks_of
from sgate.runner.testing.suite import SERIAL_LOCK, CollectedTest

PATTERN_CHARS = 8000  # CMake refuses a regular expression that compiles to over 32 KB
FAILURE_CODES = (8,)
TIMEOUT_SLACK_S = 3  # lets ctest stop a test itself, and so go on to its fixtures' clean-up
TESTS_A_JOB = 2  # of `-j`, at least, in each `ctest`
_NO_TIMEOUT_S = 10_000_000
_FIXTURES = ("FIXTURES_SETUP", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP")
_START = re.compile(r"\bStart +(?P<number>\d+): (?P<test>.*?)(?: \(run \d+/\d+\))?$")
_END = re.compile(r"\bTest +#(?P<number>\d+): (?P<rest>.*?)(?: +(?P<seconds>[\d.]+) sec)?$")
_RELAYED = re.compile(r"\d+: ")  # a test's output under -V, which may be that of another ctest
_SUMMARY = re.compile(r"\d+% tests passed")


class CTest:
    """Lists a build folder's tests with their fixtures, dependencies and locks, and runs each batch."""

    def __init__(self, session: Session, settings: TestSettings) -> None:
        self._session = session
        self._settings = settings
        self._depends: dict[str, list[str]] = {}
        self._locks: dict[str, tuple[str, ...]] = {}
        self._timeouts = OwnTimeouts(session)
        jobs = _jobs(settings.args, session.variables())
        self._least_tests = TESTS_A_JOB * jobs if jobs > 1 else 1

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        if executor.suite is None and not self._collect(process, executor):
            return
        whole = executor.is_whole_suite_next()
        tests = executor.give(process, math.inf if whole else PATTERN_CHARS)
        if not tests:
            return
        # Each `ctest` ends with its slowest test, so under `-j` a small batch would leave CPUs idle.
        while not whole and len(tests) < self._least_tests:
            if not (more := executor.give(process, PATTERN_CHARS - len("|".join(tests)))):
                break
            tests += more
        for test in tests:  # grows: a prerequisite that passed elsewhere has left nothing in this workspace
            needed = [other for other in self._depends.get(test, ()) if other in self._depends]
            tests += [other for other in needed if not executor.handed_out(other) and other not in tests]
        process.tracker.numbers_workers = True  # -j
        process.may_stop_early = True  # --stop-on-failure
        self._timeouts.run(
            process, tests, lambda due: self._run_once(process, due, whole and due is tests), FAILURE_CODES
        )

    def _run_once(self, process: FrameworkProcess, tests: list[str], whole: bool) -> None:
        names = "|".join(re.sub(r"[][\\^$.|?*+()]", r"\\\g<0>", test) for test in tests)
        flags = "--output-on-failure" + ("" if whole else f" -R {shlex.quote(f'^({names})$')}")
        timeout_s = max(process.timeout_s(test) or math.inf for test in tests)
        if timeout_s < math.inf:
            # In a job that gets suspended, the runner's own clock is the better judge.
            flags += f" --timeout {_NO_TIMEOUT_S}" if self._timeouts.reruns else f" --timeout {timeout_s:g}"
        output = _Output(process, self._depends, self._timeouts)
        with hold_locks_of(self._session, self._settings, self._locks, tests):
            process.run(self._script(flags), output.read, slack_s=TIMEOUT_SLACK_S)
        output.flush()

    def _collect(self, process: FrameworkProcess, executor: Executor) -> bool:
        """List the tests for the executor. Returns whether that worked; if not, the process is closed."""
        listing = self._session.exchange / "ctest.json"
        script = self._script(f"--show-only=json-v1 >{quoted(self._session, listing)}", launched=False)
        process.run(f'[ "${{SGATE_RANK:-0}}" = 0 ] || exit 0\n{script}')
        if process.exit_code == 0:
            text = read_listing(listing, "CTest's list of tests").decode(errors="replace")
            try:  # a script that discovers tests may print before it
                records = json.loads(text[max(text.find('{\n  "backtraceGraph"'), 0) :])["tests"]
            except (ValueError, KeyError):
                process.error = "listed no tests; `tests.ctest` needs a build folder and CMake 3.14 or later"
        if process.exit_code != 0 or process.error:
            process.close()
            return False
        properties = {
            record["name"]: {item["name"]: item["value"] for item in record.get("properties", ())}
            for record in records
        }
        self._depends = {test: list(own.get("DEPENDS", ())) for test, own in properties.items()}
        cases = [_case(test, own) for test, own in properties.items()]
        self._locks = {case.test: case.locks for case in cases if case.locks}
        executor.collected(cases)
        return True

    def _script(self, flags: str, *, launched: bool = True) -> str:
        launcher = words(self._settings.launcher) if launched else ""
        return f'{in_folder(self._settings.args)}\n{launcher} ctest "$@" {flags}'


def _jobs(args: str, variables: Mapping[str, str]) -> int:
    """How many tests ctest runs at once, as far as that shows. A variable is taken for the job's CPUs."""
    option = re.search(r"(?<!\S)(?:-j|--parallel)[= ]*[\"']?(\d*)", words(args))
    count = option[1] or variables.get("SGATE_CPUS") if option else variables.get("CTEST_PARALLEL_LEVEL")
    return int(count) if count and count.isdecimal() else 1


def _case(test: str, own: dict[str, Any]) -> CollectedTest:
    keys = [f"fixture {fixture}" for key in _FIXTURES for fixture in own.get(key, ())]
    keys += [f"test {name}" for name in (test, *own.get("DEPENDS", ()))]
    locks = [f"lock {resource}" for resource in own.get("RESOURCE_LOCK", ())]
    locks += [SERIAL_LOCK] if own.get("RUN_SERIAL") else []
    skip = "Disabled." if own.get("DISABLED") else None
    return CollectedTest(test, test, skip=skip, dependency_keys=tuple(keys), locks=tuple(locks))


class _FailedTest(NamedTuple):
    """A failed test whose output, which ctest prints after the result, is still being read."""

    number: str
    result: TestResult
    printed: Printed


class _Output:
    """Parses what ctest prints, line by line, into the starts and ends of tests."""

    def __init__(self, process: FrameworkProcess, tests: Collection[str], timeouts: OwnTimeouts) -> None:
        self._timeouts = timeouts
        self._process = process
        self._tests = tests
        self._names: dict[str, str] = {}  # by ctest's number
        self._failed: dict[int, _FailedTest] = {}  # by rank: the output follows the result

    def read(self, rank: int, line: str) -> None:
        start, end = (None, None) if _RELAYED.match(line) else (_START.search(line), _END.search(line))
        if start and rank in self._failed and self._failed[rank].number == start["number"]:
            # `--repeat until-pass` or `after-timeout`. With `until-fail` no try follows a failure.
            self._process.tracker.restart(self._failed.pop(rank).result.test)
            return
        if start or end or _SUMMARY.match(line):
            self._end_failed(rank)
        elif rank in self._failed:
            self._failed[rank].printed.append(line)
        if start and start["test"] in self._tests:
            self._names[start["number"]] = start["test"]
            if start["test"] in self._process.given:
                self._process.tracker.start(start["test"])
        elif end and end["number"] in self._names:
            test = self._names[end["number"]]
            result = _result(test, end["rest"].removeprefix(test).lstrip(" .*"), float(end["seconds"] or 0))
            if self._timeouts.excuses(self._process, result):
                return
            if result.status is TestStatus.FAILED:
                self._failed[rank] = _FailedTest(end["number"], result, Printed())
            else:
                self._process.tracker.end(result)

    def flush(self) -> None:
        for rank in list(self._failed):
            self._end_failed(rank)

    def _end_failed(self, rank: int) -> None:
        if rank in self._failed:
            _, result, printed = self._failed.pop(rank)
            if result.test not in self._process.given:  # ctest runs a fixture whether or not it is asked to
                self._process.error = f"failed in {result.test}, which its tests need"
            # The result's line goes on in the next when it quotes a regular expression.
            text = re.sub(r"^\] +[\d.]+ sec", "", printed.take()).strip()
            failure = failed_program(result.test, result.seconds, result.signature, text, result.kind)
            self._process.tracker.end(failure)


def _result(test: str, printed: str, seconds: float) -> TestResult:
    if printed == "Passed":
        return TestResult(test, TestStatus.PASSED, seconds)
    if printed.startswith(("Skipped", "Not Run (Disabled)")):
        return TestResult(test, TestStatus.SKIPPED, seconds, printed, signature=f"{test} skipped itself")
    kind = "hang" if printed.startswith("Timeout") else "crash" if "Exception" in printed else "test"
    return TestResult(test, TestStatus.FAILED, seconds, kind=kind, signature=printed)
