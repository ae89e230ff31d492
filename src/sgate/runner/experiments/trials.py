"""A job without `tests` as one test: the words of its failure, and the outcome of a trial of it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sgate.protocol.files import remove_tree
from sgate.protocol.result import Failure
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import Series, TestResult, TestStatus, up_to
from sgate.runner.experiments.schedule import Obstacle
from sgate.runner.session import Session
from sgate.runner.steps.signature import junit_results
from sgate.runner.testing.backlog import Found
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.run import framework_for

_SPARED = (".git", "__pycache__")


class TestTrials:
    def __init__(self, session: Session, *, whole: bool, left_s: float | None) -> None:
        tests, orders = session.spec.work.tests, session.spec.tests
        assert tests and orders
        self._sources = TestInputs(session, tests, orders)
        framework = framework_for(session, tests, rerun=not whole)
        self._executor = Executor(session, tests, framework, self._sources.entries(), left_s)
        # A service's files cannot be told from a test's.
        self._leftovers = None if whole or session.spec.work.services else Leftovers(session.workspace)
        self._is_used = False

    def run(self, series: Series, judged: Sequence[str]) -> list[TestResult]:
        if self._leftovers and self._is_used:
            self._leftovers.remove()
        self._is_used = True
        wanted = {*judged, *series.failed}
        results: dict[str, TestResult] = {}
        for tests in series.processes if series.whole else up_to(series.processes, set(judged)):
            outcomes, fault = self._process(tests, series.at_base)
            if fault and series.whole:
                outcomes.append(fault)
            elif fault:
                spared = (TestStatus.FAILED, TestStatus.ABSENT, TestStatus.WAIVED)
                outcomes = [
                    each
                    if each.status in spared or each.test not in wanted
                    else replace(fault, test=each.test)
                    for each in outcomes
                ]
            # A test that two shards ran keeps its failure.
            failed = {test for test, each in results.items() if each.status is TestStatus.FAILED}
            results.update((each.test, each) for each in outcomes if each.test not in failed)
        amiss = (TestStatus.FAILED, TestStatus.UNRUN) if series.whole else (TestStatus.FAILED,)
        return [each for each in results.values() if each.test in wanted or each.status in amiss]

    def _process(self, tests: Sequence[str], at_base: bool) -> tuple[list[TestResult], TestResult | None]:
        """Each test's outcome, and what went wrong outside them."""
        feed = _OneBatch(tests, self._sources if at_base else None)
        self._executor.drain(feed)
        fault = feed.results.pop(PROCESS, None)
        if self._executor.found is None:
            raise Obstacle(fault.message.partition("\n")[0] if fault else "no test was collected")
        return [feed.results.get(test, TestResult(test, TestStatus.UNRUN)) for test in tests], fault


class _OneBatch:
    def __init__(self, tests: Sequence[str], selection: TestInputs | None) -> None:
        self._tests = tests
        self._selection = selection
        self.results: dict[str, TestResult] = {}

    def begin(self, found: Found) -> Collection[str]:
        skips = {case.test: case.skip for case in found.cases}
        left_out = self._selection.left_out(found) if self._selection else set()
        for test in self._tests:
            if test not in skips:
                self.results[test] = TestResult(test, TestStatus.ABSENT)
            elif skips[test] is not None:
                self.results[test] = TestResult(test, TestStatus.SKIPPED)
            elif test in left_out:
                self.results[test] = TestResult(test, TestStatus.WAIVED)
        self._tests = [test for test in self._tests if test not in self.results]
        return ()

    def take(self) -> Sequence[str]:
        tests, self._tests = self._tests, ()
        return tests

    def record(self, outcomes: Sequence[TestResult]) -> None:
        self.results.update((outcome.test, outcome) for outcome in outcomes)


class Leftovers:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._original = {entry.path for entry in _walk(str(workspace))}

    def remove(self) -> None:
        for entry in _walk(str(self._workspace)):
            if entry.path in self._original:
                continue
            if entry.is_dir(follow_symlinks=False):
                remove_tree(Path(entry.path))
            else:
                with contextlib.suppress(OSError):
                    os.unlink(entry.path)


def _walk(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        entries = [entry for entry in os.scandir(folder) if entry.name not in _SPARED]
    except OSError:
        return
    for entry in entries:
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path)


def outcome_of(session: Session, name: str, failure: Failure | None, named: Sequence[str]) -> TestResult:
    """`named` are the tests that failed the job. Unless they pass, the step has not."""
    statuses = {each.test: each.status for each in junit_results(session)}
    unproven = [
        statuses.get(test, TestStatus.ABSENT) for test in named if statuses.get(test) is not TestStatus.PASSED
    ]
    if (
        unproven
        and TestStatus.FAILED not in statuses.values()
        and (not failure or TestStatus.SKIPPED in unproven)
    ):
        return TestResult(name, unproven[0])
    if failure:
        return TestResult(name, TestStatus.FAILED, message=failure.manner, signature=failure.manner)
    return TestResult(name, TestStatus.PASSED)
