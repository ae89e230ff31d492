"""The adapter for Meson: one `meson test` a batch, narrowed and followed by `meson_driver`."""

from __future__ import annotations

import json
import math
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any

from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner.failure import describe_exit
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.frameworks.events import EventFile
from sgate.runner.testing.frameworks.meson_driver import TESTS_FAILED
from sgate.runner.testing.frameworks.own_timeouts import OwnTimeouts
from sgate.runner.testing.frameworks.programs import failed_program, skipped_program
from sgate.runner.testing.frameworks.shell import in_folder, quoted, words
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.sharding.locks import hold_locks_of
from sgate.runner.testing.suite import SERIAL_LOCK, CollectedTest

BUILD_FAILED = 125
_DRIVER = "sgate_meson.py"


class Meson:
    """Has Meson build and list a build folder's tests, and runs each batch."""

    def __init__(self, session: Session, settings: TestSettings) -> None:
        self._session = session
        self._settings = settings
        self._timeouts = OwnTimeouts(session)
        self._locks: dict[str, tuple[str, ...]] = {}
        self._folder = session.exchange / "meson"
        self._folder.mkdir(exist_ok=True)
        (self._folder / _DRIVER).write_bytes(pkgutil.get_data(__package__, "meson_driver.py") or b"")

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        if executor.suite is None and not self._collect(process, executor):
            return
        process.tracker.numbers_workers = True
        process.may_stop_early = True  # --repeat
        if tests := executor.give(process, math.inf):
            self._timeouts.run(process, tests, lambda due: self._run_once(process, due), (TESTS_FAILED,))

    def _collect(self, process: FrameworkProcess, executor: Executor) -> bool:
        """List the tests for the executor. Returns whether that worked; if not, the process is closed."""
        (self._folder / "given").unlink(missing_ok=True)
        events = self._events()
        process.run(self._script(launcher=""))
        if process.exit_code == BUILD_FAILED:
            process.error = "could not build its tests"
        elif process.exit_code:
            needs = "a folder that `meson setup` made, and arguments of `meson test`"
            process.error = f"could not list its tests; `tests.meson` needs {needs}"
        if process.exit_code != 0:
            process.close()
            return False
        cases = list(_cases([test for line in events.new_lines() for test in json.loads(line)["tests"]]))
        self._locks = {case.test: case.locks for case in cases if case.locks}
        executor.collected(cases)
        return True

    def _run_once(self, process: FrameworkProcess, tests: list[str]) -> None:
        (self._folder / "given").write_text(json.dumps(tests))
        events = self._events()

        def poll() -> None:
            for event in map(json.loads, events.new_lines()):
                if event["event"] == "start":
                    process.tracker.start(event["test"])
                elif event["result"] != "INTERRUPT":  # that test was stopped with Meson, and has no result
                    result = _result(event)
                    if not self._timeouts.excuses(process, result):
                        process.tracker.end(result)

        with hold_locks_of(self._session, self._settings, self._locks, tests):
            process.run(self._script(words(self._settings.launcher)), poll=poll)

    def _events(self) -> EventFile:
        return EventFile(self._folder / "events", "Meson's list of tests")

    def _script(self, launcher: str) -> str:
        folder = quoted(self._session, self._folder)
        lines = [
            in_folder(self._settings.args),
            'export MESON_TESTTHREADS="${MESON_NUM_PROCESSES:-${MESON_TESTTHREADS:-$SGATE_CPUS}}"',
            f'{launcher} meson runpython {folder}/{_DRIVER} {folder} -C . --print-errorlogs "$@"',
        ]
        return "\n".join(lines)


def _cases(listed: Sequence[Any]) -> Iterator[CollectedTest]:
    """The listed tests, which come by falling priority.

    Meson has no fixtures. A test that runs alone and has a priority of its own stands in for one: it ends
    before any of a lower priority starts. Such a suite is never split.
    """
    has_phases = len({priority for *_, priority in listed}) > 1
    keys = ("phases",) if has_phases and not all(is_parallel for _, is_parallel, _ in listed) else ()
    set_up: tuple[str, ...] = ()  # the last such test of a higher priority
    last_serial, phase = set_up, None
    for test, is_parallel, priority in listed:
        if priority != phase:
            set_up, phase = last_serial, priority
        locks = () if is_parallel else (SERIAL_LOCK,)
        yield CollectedTest(test, test, dependency_keys=keys, needs=set_up, locks=locks)
        last_serial = last_serial if is_parallel else (test,)


def _result(event: dict[str, Any]) -> TestResult:
    test, seconds, code, output = event["test"], event["seconds"], event["code"], event["output"]
    if event["result"] == "SKIP":
        return skipped_program(test, seconds, output)
    if not event["is_bad"]:
        return TestResult(test, TestStatus.PASSED, seconds)
    if event["result"] == "TIMEOUT":
        return failed_program(test, seconds, "TIMEOUT", output, "hang")
    how = f"{event['result']}, {describe_exit(code if code > 0 else 128 - code)}" if code else event["result"]
    return failed_program(test, seconds, how, output, "crash" if code < 0 else "test")
