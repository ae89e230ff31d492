"""One trial in a workspace that is set up: of a job's tests, or of a job without `tests` as a whole."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from sgate.protocol.result import Failure
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import prevailing
from sgate.protocol.testing.records import Series, TestResult, TestStatus
from sgate.protocol.testing.timeline import TestSpan
from sgate.runner.experiments.schedule import CannotRunTrials
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.failure_text import junit_results
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.pending import BatchProvider, CollectedSuite, Spread
from sgate.runner.testing.run import framework_for
from sgate.runner.workspace.rewind import Leftovers


class TestTrials:
    """Runs trials of a job with `tests`, one after another, in the workspace that its steps made."""

    def __init__(self, session: Session, *, whole: bool, left_s: float | None) -> None:
        tests, test_spec = session.spec.work.tests, session.spec.tests
        assert tests and test_spec
        self._inputs = TestInputs(session, tests, test_spec)
        framework = framework_for(session, tests, rerun=not whole)
        self._executor = Executor(session, tests, framework, self._inputs.entries(), left_s)
        # A service's files cannot be told from a test's.
        self._leftovers = None if whole or session.spec.work.services else Leftovers(session.workspace)
        self._is_used = False

    def run(self, series: Series, judged: Sequence[str]) -> list[TestResult]:
        """Runs the series' test processes. Returns the results that were asked for, and any other failure."""
        if self._leftovers and self._is_used:
            self._leftovers.remove()
        self._is_used = True
        wanted = {*judged, *series.failed}
        results: dict[str, TestResult] = {}
        for index, tests in enumerate(series.processes if series.whole else series.up_to(judged)):
            timeline = series.timelines[index] if series.timelines else ()
            batch, failure = self._process(tests, timeline, series.at_base)
            if failure and series.whole:
                batch.append(failure)
            elif failure:
                spared = (TestStatus.FAILED, TestStatus.ABSENT, TestStatus.WAIVED)
                batch = [
                    result
                    if result.status in spared or result.test not in wanted
                    else replace(failure, test=result.test)
                    for result in batch
                ]
            # A test that two shards ran keeps its failure.
            failed = {test for test, result in results.items() if result.status is TestStatus.FAILED}
            results.update((result.test, result) for result in batch if result.test not in failed)
        amiss = (TestStatus.FAILED, TestStatus.UNRUN) if series.whole else (TestStatus.FAILED,)
        return [result for result in results.values() if result.test in wanted or result.status in amiss]

    def _process(
        self, tests: Sequence[str], timeline: Sequence[TestSpan], at_base: bool
    ) -> tuple[list[TestResult], TestResult | None]:
        """Runs `tests` as one batch. Returns each one's result, and any failure outside them."""
        provider = _OneBatch(tests, timeline, self._inputs if at_base else None)
        self._executor.drain(provider)
        failure = provider.results.pop(PROCESS, None)
        if self._executor.suite is None:
            raise CannotRunTrials(failure.message.partition("\n")[0] if failure else "no test was collected")
        return [provider.results.get(test, TestResult(test, TestStatus.UNRUN)) for test in tests], failure


def step_result(session: Session, name: str, failure: Failure | None, named: Sequence[str]) -> TestResult:
    """The result of a trial of a job without `tests`, which counts as one test called `name`.

    `named` are the tests that failed the job, by its JUnit files. Unless they pass, the trial has not passed.
    """
    statuses = {result.test: result.status for result in junit_results(session)}
    of_named = (statuses.get(test, TestStatus.ABSENT) for test in named)
    unproven = [status for status in of_named if status is not TestStatus.PASSED]
    none_failed = TestStatus.FAILED not in statuses.values()
    if unproven and none_failed and (not failure or TestStatus.SKIPPED in unproven):
        return TestResult(name, unproven[0])
    if failure:
        return TestResult(name, TestStatus.FAILED, message=failure.symptom, signature=failure.symptom)
    return TestResult(name, TestStatus.PASSED)


class _OneBatch(BatchProvider):
    """Gives the executor one fixed list of tests, and collects their results."""

    def __init__(
        self, tests: Sequence[str], timeline: Sequence[TestSpan], base_inputs: TestInputs | None
    ) -> None:
        self._tests = list(tests)
        self._timeline = timeline
        self._base_inputs = base_inputs
        self.results: dict[str, TestResult] = {}

    def begin(self, suite: CollectedSuite) -> Collection[str]:
        left_out = self._base_inputs.left_out(suite) if self._base_inputs else set()
        for test in self._tests:
            if not (case := suite.case(test)):
                self.results[test] = TestResult(test, TestStatus.ABSENT)
            elif case.skip is not None:
                self.results[test] = TestResult(test, TestStatus.SKIPPED)
            elif test in left_out:
                self.results[test] = TestResult(test, TestStatus.WAIVED)
        self._tests = [test for test in self._tests if test not in self.results]
        if self._timeline and not suite.workers:  # a base without workers runs its tests in its own order
            self._tests.sort(key=suite.position.__getitem__)
        return ()

    def take(self) -> Sequence[str]:
        tests, self._tests = self._tests, []
        return tests

    def spread(self) -> Spread:
        return Spread(self._timeline, in_order=True)

    def record(self, results: Sequence[TestResult]) -> None:
        for result in results:
            self.results[result.test] = prevailing(self.results.get(result.test, result), result)
