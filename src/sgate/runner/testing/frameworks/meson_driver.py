"""Runs `meson test` inside the job, on the tests that the runner chooses, and writes down what happens.

Meson's command line cannot pick one of two tests of a name, and it tells a test's start to nobody. So this
wraps some methods of Meson's harness, under `meson runpython`. It imports nothing from sgate.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

TESTS_FAILED = 8  # Meson's own code is a count in some releases, and 1 is also that of its errors
OUTPUT_CHARS = 8 << 20  # as much as is read of any runner's test


class Driver:
    """Appends to `events` in a folder. If there is no file `given` there, it builds and lists the tests."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[int, str] = {}  # by the identity of Meson's record
        self.any_failed = False

    def wrap(self, harness_class: Any) -> None:
        wrappers = {
            "get_tests": self._limit_build,
            "run_tests": self._run_tests,
            "log_start_test": self._start,
            "process_test_result": self._end,
        }
        for name, wrapper in wrappers.items():
            setattr(harness_class, name, _around(getattr(harness_class, name), wrapper))

    def _limit_build(self, own: Any, harness: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(harness, "ninja", None):  # it would start a compiler for each of the node's CPUs
            harness.ninja = [*harness.ninja, "-j", os.environ["SGATE_CPUS"]]
        return own(harness, *args, **kwargs)

    def _run_tests(self, own: Any, harness: Any, runners: list[Any]) -> None:
        """Narrow the tests only now, when Meson has built all that a plain run would."""
        self._names = _names(harness.tests, harness.build_data.project_name)
        if not (self._folder / "given").exists():
            tests = {self._names[id(runner.test)]: runner.test for runner in runners}
            listed = [[name, test.is_parallel, test.priority] for name, test in tests.items()]
            self._write(event="collected", tests=listed)
            return
        given = set(json.loads((self._folder / "given").read_bytes()))
        runners = [runner for runner in runners if self._names[id(runner.test)] in given]
        for runner in runners:  # so that the log calls a test as its result does
            runner.runobj.name = self._names[id(runner.test)]
        harness.test_count = len(runners)
        harness.options.maxfail = 0
        own(harness, runners)

    def _start(self, own: Any, harness: Any, run: Any) -> None:
        self._write(event="start", test=self._names[id(run.test)])
        own(harness, run)

    def _end(self, own: Any, harness: Any, run: Any) -> None:
        own(harness, run)
        sys.stdout.flush()
        is_bad = run.res.is_bad()
        self.any_failed = self.any_failed or is_bad
        parts = (run.stdo, run.stde, getattr(run, "additional_error", ""))
        cases = [case for case in run.results if case.result.is_bad()]  # of TAP
        lines = [f"Failed case: {case.name or case.number}" for case in cases]
        lines += [part.strip()[-OUTPUT_CHARS:] for part in parts if part and part.strip()]
        self._write(
            event="end",
            test=self._names[id(run.test)],
            result=run.res.value,
            is_bad=is_bad,
            seconds=run.duration or 0,
            code=run.returncode or 0,
            output="\n".join(lines) if is_bad or run.res.value == "SKIP" else "",
        )

    def _write(self, **event: Any) -> None:
        with open(self._folder / "events", "ab", buffering=0) as file:
            file.write(json.dumps(event).encode() + b"\n")


def _around(own: Any, wrapper: Any) -> Any:
    return lambda *args, **kwargs: wrapper(own, *args, **kwargs)


def _names(tests: list[Any], main_project: str) -> dict[int, str]:
    """`SUBPROJECT:SUITE/NAME` for each test, less the parts that it lacks, and numbered if that is taken."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    copies: Counter[str] = Counter()
    for test in tests:
        project = "" if test.project_name == main_project else f"{test.project_name}:"
        suites = "+".join(filter(None, (suite.partition(":")[2] for suite in test.suite)))
        name = plain = f"{project}{suites}/{test.name}" if suites else project + test.name
        while name in taken:
            copies[plain] += 1
            name = f"{plain} ({copies[plain] + 1})"
        taken.add(name)
        names[id(test)] = name
    return names


def main(folder: str, *args: str) -> int:
    mtest, mesonlib = (importlib.import_module(f"mesonbuild.{name}") for name in ("mtest", "mesonlib"))
    driver = Driver(Path(folder))
    driver.wrap(mtest.TestHarness)
    try:
        code = mtest.run_with_args(list(args))
    except mesonlib.MesonException as error:
        print(f"ERROR: {error}")
        return 1
    return TESTS_FAILED if driver.any_failed else int(bool(code))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
