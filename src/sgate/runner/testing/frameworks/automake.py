"""The adapter for Automake: one `make -k check`, followed through `automake_hooks`. It needs no Python."""

from __future__ import annotations

import math
import os
import posixpath
from collections import Counter
from pathlib import Path

from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.records import TestSettings, TestStatus
from sgate.protocol.testing.sizes import OUTPUT_BYTES
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.frameworks.automake_hooks import FILES, HOOKS, MAKEFILE
from sgate.runner.testing.frameworks.automake_results import hook_result, program_result
from sgate.runner.testing.frameworks.events import EventFile
from sgate.runner.testing.frameworks.shell import in_folder, quoted, words
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.suite import CollectedTest

HUNG_BYTES = 20_000
HUNG_LINES = 30


class Automake:
    """Lists the tests of all folders by a dry run, and runs each batch in a `make check` of its own."""

    def __init__(self, session: Session, settings: TestSettings) -> None:
        self._session = session
        self._settings = settings
        self._names: dict[str, str] = {}  # by key
        self._listed: list[str] = []  # the keys, with any repeats
        self._hung: set[str] = set()  # those that ran only because another test needs them
        self._folder = session.exchange / "automake"
        self._folder.mkdir(exist_ok=True)
        for name, text in FILES.items():
            (self._folder / name).write_text(text)

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        if executor.suite is None and not self._collect(process, executor):
            return
        if not executor.give(process, math.inf):
            return
        unwanted = {key: test for key, test in self._names.items() if test not in process.given}
        barred = [key for key, test in unwanted.items() if executor.handed_out(test) or test in self._hung]
        names = [f"{key}\t{test}" for key, test in self._names.items()]
        files = {"unwanted": list(unwanted), "barred": barred, "listed": self._listed, "names": names}
        for name, lines in files.items():
            (self._folder / name).write_bytes(b"".join(os.fsencode(f"{line}\n") for line in lines))
        process.tracker.numbers_workers = True  # -j
        check = _Check(self._session, process, self._names, self._events())
        process.run(self._script(f"{words(self._settings.launcher)} make -k", "check"), poll=check.poll)
        self._hung.update(process.tracker.running_s().keys() - process.given.keys())
        process.error = check.finish()
        process.close()

    def _collect(self, process: FrameworkProcess, executor: Executor) -> bool:
        """List the tests for the executor. Returns whether that worked; if not, the process is closed."""
        (self._folder / "unwanted").unlink(missing_ok=True)
        events = self._events()
        # A dry run fails on a library that another folder has yet to build.
        build = 'test -e Makefile\npwd -P >"$SGATE_CHECK/top"\nmake "$@" all\nmake -n'
        process.run(self._script(build, "check >/dev/null"))
        if process.exit_code and not (self._folder / "top").exists():
            process.error = "found no Makefile; `tests.automake` needs a folder in which `configure` has run"
        if process.exit_code != 0:
            process.close()
            return False
        top = os.fsdecode((self._folder / "top").read_bytes()).removesuffix("\n")
        for line in events.new_lines():
            _, folder, target, test, _ = os.fsdecode(line).split("\t")
            name = posixpath.relpath(posixpath.join(folder, test), top)
            self._listed.append(key := f"{folder}\t{target}")
            self._names[key] = os.fsencode(name).decode(errors="replace")
        # They share files and count on their order, and nothing in a makefile need say so.
        tests = dict.fromkeys(self._names.values())
        executor.collected([CollectedTest(test, "make", dependency_keys=("make",)) for test in tests])
        return True

    def _events(self) -> EventFile:
        return EventFile(self._folder / "events", "Automake's list of tests")

    def _script(self, make: str, goal: str) -> str:
        lines = [
            in_folder(self._settings.args),
            f"export SGATE_CHECK={quoted(self._session, self._folder)}",
            f'export MAKEFILES="${{MAKEFILES:-}} {MAKEFILE}"',  # found by -I, since a path may have spaces
            f'{make} -I "$SGATE_CHECK" "$@" {goal}',
        ]
        return "\n".join(lines)


class _Check:
    """Turns the events of one `make check` into the starts and ends of tests."""

    def __init__(
        self, session: Session, process: FrameworkProcess, names: dict[str, str], events: EventFile
    ) -> None:
        self._session = session
        self._process = process
        self._names = names
        self._events = events
        self._logs: dict[str, Path] = {}  # of the running tests
        self._so_far: dict[str, str] = {}  # their output: a driver that is stopped deletes its log
        self._failed_folders: set[str] = set()
        self._error: str | None = None

    def poll(self) -> None:
        for line in self._events.new_lines():
            event, folder, target, first, second = os.fsdecode(line).split("\t")
            test = self._names.get(f"{folder}\t{target}")
            if event == "failed":
                if folder not in self._failed_folders and not self._logs:  # else a test is to blame
                    self._error = f"failed outside its tests, in the folder {posixpath.basename(folder)}"
            elif test is None:
                self._error = f"ran {target}, which `make -n check` does not list"
            elif event == "start":
                self._logs[test] = self._outside(first)
                self._process.tracker.start(test)
            else:
                self._end(test, folder, target, int(first), second.split())
        for test, log in self._logs.items():
            self._so_far[test] = _end_of(log, HUNG_BYTES) or self._so_far.get(test, "")

    def finish(self) -> str | None:
        """Show the output of the tests that were stopped. Returns what went wrong outside the tests."""
        for test in self._logs:
            for line in self._so_far[test].splitlines()[-HUNG_LINES:]:
                self._session.note(TESTS_TAG, f"{test}: {line}")
        return self._error

    def _end(self, test: str, folder: str, target: str, code: int, results: list[str]) -> None:
        if not (log := self._logs.pop(test, None)):
            return
        self._so_far.pop(test, None)
        seconds = self._process.tracker.running_s().get(test, 0)
        cases = Counter({word: int(count) for count, word in zip(results[::2], results[1::2])})
        if target in HOOKS:
            result = hook_result(test, seconds, code, _end_of(log, OUTPUT_BYTES), is_empty="SKIP" in cases)
        else:
            has_passed = not code and cases.keys() == {"PASS"}
            output = "" if has_passed else _end_of(log, OUTPUT_BYTES)
            result = program_result(test, seconds, code, cases, output)
        if result.status is TestStatus.FAILED:
            self._failed_folders.add(folder)
        self._process.tracker.end(result)

    def _outside(self, path: str) -> Path:
        """A path in the job's container, as the runner sees it."""
        for root in (self._session.exchange, self._session.workspace):
            if path.startswith(inside := f"{self._session.inside(root)}/"):
                return root / path.removeprefix(inside)
        return Path(path)


def _end_of(log: Path, most_bytes: int) -> str:
    try:
        with open(log, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - most_bytes, 0))
            return file.read(most_bytes).decode(errors="replace").strip()
    except OSError:
        return ""
