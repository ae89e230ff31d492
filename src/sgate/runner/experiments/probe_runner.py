"""Runs an attempt that is a probe of a bisection: trials of one commit, one after another."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from sgate.protocol.files import remove_tree
from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import prevailing
from sgate.protocol.testing.patterns import matching, namesakes
from sgate.protocol.testing.records import (
    MOST_PROBED_TESTS,
    STEP_FAILURE,
    ProbeSpec,
    TestReport,
    TestResult,
    TestStatus,
    Trial,
)
from sgate.runner import clock
from sgate.runner.experiments.contamination import ContaminationCheck
from sgate.runner.experiments.experiment_runner import TAG, TrialSetup
from sgate.runner.experiments.schedule import has_hung
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.steps import installs
from sgate.runner.steps.job_runner import JobRunner
from sgate.runner.steps.recorder import StepRecorder
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.failure_text import junit_results
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.pending import BatchProvider, CollectedSuite
from sgate.runner.testing.run import framework_for
from sgate.runner.workspace.rewind import Leftovers

# How a commit can fail by itself. Any other failure ends the attempt, and the engine finds whose it is.
_OWN_CAUSES = (
    *(Cause.EXIT, Cause.STEP_TIMEOUT, Cause.SILENCE, Cause.TIME_LIMIT),
    *(Cause.TESTS, Cause.SERVICE, Cause.SETUP, Cause.CONFIG, Cause.METRICS),
)
_ROOM_FOR_A_TRIAL = 1.5  # times the longest so far
_OUT_OF_TIME = "ran until the job's time limit"


class ProbeRunner:
    """Takes the place of `JobRunner` in a probe.

    A trial reports each test that was asked for, and other failed ones. The result named `PROCESS` stands for
    the rest of the job. Trials of chosen tests share a workspace; any other gets its own.
    """

    prepared = False  # there is no workspace to hold for `sgate shell`, and no product
    artifacts = None
    built_in = ""

    def __init__(self, session: Session, recorder: StepRecorder, runner: type[JobRunner] = JobRunner) -> None:
        assert session.spec.tests and session.spec.tests.probe
        self.installed: str | None = None
        self._session, self._recorder, self._runner = session, recorder, runner
        self._probe, self._since = session.spec.tests.probe, session.spec.tests.change_since
        self._spec = _spec_of_trials(session.spec, self._probe)
        self._setup: TrialSetup | None = None
        self._tests: _Tests | None = None
        self._trials: list[Trial] = []
        self._symptoms: set[str] = set()
        self._error: str | None = None
        self._has_enough = False

    def run(self) -> None:
        self._recorder.step(TAG, self._run, "ended after")

    def retire(self) -> None:
        pass

    def clean_up(self) -> None:
        pass

    def _run(self) -> None:
        try:
            self._run_trials()
        finally:
            trials, error = tuple(self._trials), self._error
            self._session.tests = TestReport(trials=trials, trial_error=error, has_enough=self._has_enough)
            self._tear_down()

    def _run_trials(self) -> None:
        """Runs the trials that were asked for, as far as the job's time allows and they tell anything."""
        longest_s, limits = 0.0, self._session.limits
        until = clock.now() + (math.inf if self._probe.most_s is None else self._probe.most_s)
        for number in range(1, self._probe.times + 1):
            self._session.note(TAG, f"Trial {number} of {self._probe.times}.")
            started = clock.now()
            results = self._trial(number)
            seconds = clock.now() - started
            # Only the first trial has all the time that the job has.
            if self._error or (number > 1 and limits.left_s() <= 0 and not has_hung(seconds, longest_s)):
                return
            self._trials += [Trial("", self._brief(each, seconds), number=number) for each in results]
            longest_s = max(longest_s, seconds)
            self._has_enough = self._is_enough(results) or clock.now() >= until
            if self._has_enough or limits.left_s() < _ROOM_FOR_A_TRIAL * longest_s:
                return

    def _is_enough(self, results: Sequence[TestResult]) -> bool:
        """Whether the failure that was sought has shown, or the commit has no test for further trials."""
        failed = [each.test for each in results if each.status is TestStatus.FAILED]
        if failed and self._probe.until_failure:
            return True
        if set(failed) - {PROCESS}:  # it may be one of the tests, under an older name
            return False
        judged = [each for each in results if each.test in self._probe.tests or not self._probe.tests]
        return not any(each.status in (TestStatus.PASSED, TestStatus.FAILED) for each in judged)

    def _trial(self, number: int) -> list[TestResult]:
        """Runs one trial. The first is checked for code that is not this commit's."""
        if self._setup and self._tests:
            try:
                return self._tests.run()
            except Failed as stop:
                return [_failed_by(stop.failure, kind="crash")]
        self._setup = setup = TrialSetup(
            self._session, self._recorder.progress, number, self._spec, self._session.private, self._runner
        )
        if not setup.runner.prepare():
            assert setup.failure
            raise Failed(setup.failure)
        if number > 1:
            return self._in_new_workspace(setup, contextlib.nullcontext())
        started, other = time.time(), self._spec.other_source
        check = ContaminationCheck(setup.session, since=self._since or started, other_source=other)
        results = self._in_new_workspace(setup, check.watching(), keep=True)
        self.installed = installs.installed_file(setup.session, started)
        if path := check.contaminating_code():
            self._error = f"it ran {path}, which is not its own"
        if not self._tests:
            self._tear_down()
        return results

    def _in_new_workspace(
        self, setup: TrialSetup, watching: contextlib.AbstractContextManager[None], keep: bool = False
    ) -> list[TestResult]:
        """Runs the steps and tests. With `keep`, the workspace stays even if no further trial can use it."""
        if not self._spec.work.tests:
            with watching:
                setup.runner.before_tests()
                setup.runner.after_tests()
            results = self._of_steps(setup)
        else:
            setup.runner.before_tests()
            results = self._of_tests(setup, watching)
        if not (keep or self._tests):
            self._tear_down()
        return results

    def _of_steps(self, setup: TrialSetup) -> list[TestResult]:
        """The results of a job without `tests`: its steps', and those in its JUnit files."""
        whole = _failed_by(setup.failure) if setup.failure else TestResult(PROCESS, TestStatus.PASSED)
        found: dict[str, TestResult] = {}
        for result in junit_results(setup.session):
            found[result.test] = prevailing(found.get(result.test, result), result)
        if not found:
            return [whole]
        chosen = self._probe.tests or matching(list(found), self._probe.patterns)
        results = [found.get(test, TestResult(test, TestStatus.ABSENT)) for test in chosen]
        failed = [each for each in found.values() if each.status is TestStatus.FAILED]
        if self._probe.tests or not self._probe.patterns:
            results += [each for each in failed if each.test not in (*chosen, *self._probe.known)]
        elif not chosen:
            return [TestResult(PROCESS, TestStatus.ABSENT)]
        return [*_at_most(results, self._probe), TestResult(PROCESS, TestStatus.PASSED) if failed else whole]

    def _of_tests(
        self, setup: TrialSetup, watching: contextlib.AbstractContextManager[None]
    ) -> list[TestResult]:
        results = []
        if not setup.failure:
            try:
                tests = _Tests(setup.session, self._probe)
                with watching:
                    results = tests.run()
            except Failed as stop:
                return [_failed_by(stop.failure, kind="crash")]
            if self._probe.tests or self._probe.patterns:
                self._tests = tests
                return results
        setup.runner.after_tests()
        if not setup.failure:
            return results
        whole = _failed_by(setup.failure, kind="crash" if results else STEP_FAILURE)
        return [*(each for each in results if each.test != PROCESS), whole]

    def _tear_down(self) -> None:
        setup, tests, self._setup, self._tests = self._setup, self._tests, None, None
        if not setup:
            return
        try:
            if tests:
                setup.runner.after_tests()
        finally:
            setup.stop()
            remove_tree(setup.session.folder.root)
            setup.session.paths.aliases.remove()
            if setup.session.paths.scratch:
                setup.runner.clean_up()

    def _brief(self, result: TestResult, seconds: float) -> TestResult:
        """The result as it is stored: with its whole trial's time, and a message only if that is news."""
        is_new = result.symptom not in self._symptoms
        self._symptoms.add(result.symptom)
        return replace(result, message=result.message if is_new else "", nodes=(), seconds=seconds)


class _Tests(BatchProvider):
    """Runs the probe's tests as one batch, as often as asked, in the workspace that the steps made."""

    def __init__(self, session: Session, probe: ProbeSpec) -> None:
        tests, test_spec = session.spec.work.tests, session.spec.tests
        assert tests and test_spec
        self._probe, self._inputs = probe, TestInputs(session, tests, test_spec)
        framework = framework_for(session, tests, rerun=bool(probe.tests))
        self._executor = Executor(session, tests, framework, self._inputs.entries())
        # A service's files cannot be told from a test's.
        self._leftovers = None if session.spec.work.services else Leftovers(session.workspace)
        self._chosen: list[str] = []
        self._due: Sequence[str] = ()
        self._batch: Sequence[str] = ()
        self._results: dict[str, TestResult] = {}

    def run(self) -> list[TestResult]:
        if self._leftovers and self._results:
            self._leftovers.remove()
        self._results = {}
        try:
            self._executor.drain(self)
        except Failed as stop:
            if stop.failure.cause is not Cause.TIME_LIMIT:
                raise
            running = next((test for test in self._batch if test not in self._results), PROCESS)
            self.record([TestResult(running, TestStatus.FAILED, kind="hang", signature=_OUT_OF_TIME)])
        whole = self._results.get(PROCESS)
        results = [self._results.get(test, TestResult(test, TestStatus.UNRUN)) for test in self._chosen]
        if self._probe.tests and not self._probe.in_suite:
            others = (each for test, each in self._results.items() if test not in (PROCESS, *self._chosen))
            results += [each for each in others if each.status is TestStatus.FAILED]
        has_run = any(each.status in (TestStatus.PASSED, TestStatus.FAILED) for each in results)
        status = TestStatus.PASSED if has_run else TestStatus.SKIPPED if results else TestStatus.ABSENT
        return [*_at_most(results, self._probe), whole or TestResult(PROCESS, status)]

    def begin(self, suite: CollectedSuite) -> Collection[str]:
        probe, left_out = self._probe, self._inputs.left_out(suite)
        listed = [case.test for case in suite.cases if case.test in suite.listed.tests]
        runnable = [
            case.test for case in suite.cases if case.skip is None and case.test in suite.listed.tests
        ]
        runnable = [test for test in runnable if test not in left_out and test not in probe.known]
        if probe.tests or probe.patterns:
            self._chosen = list(probe.tests) or matching(listed, probe.patterns)
        else:
            size = -(-len(runnable) // probe.parts)
            self._chosen = runnable[probe.part * size :][:size]
        for test in set(self._chosen).difference(runnable):
            case = suite.case(test)
            status = TestStatus.WAIVED if case and case.skip is None else TestStatus.SKIPPED
            self._results[test] = TestResult(test, status if case else TestStatus.ABSENT)
        chosen = set(self._chosen)
        batch = [test for test in runnable if test in chosen]
        if probe.in_suite and batch:
            batch = runnable[: runnable.index(batch[-1]) + 1]
        elif probe.tests and not any(map(suite.case, probe.tests)):
            batch = namesakes(runnable, probe.tests)[:MOST_PROBED_TESTS]
        self._due = self._batch = batch
        return ()

    def take(self) -> Sequence[str]:
        tests, self._due = self._due, ()
        return tests

    def record(self, results: Sequence[TestResult]) -> None:
        for result in results:
            self._results[result.test] = prevailing(self._results.get(result.test, result), result)


def _spec_of_trials(spec: Spec, probe: ProbeSpec) -> Spec:
    """The job without the parts that a trial does not need."""
    if spec.work.tests:
        work = replace(spec.work, artifacts=(), junit=())
        if probe.steps_only:
            return replace(spec, work=replace(work, tests=None), tests=None)
        return replace(spec, work=work)
    if benchmark := spec.work.benchmark:
        spec = replace(spec, work=replace(spec.work, benchmark=replace(benchmark, metrics=probe.metrics)))
    named = {"SGATE_FAILED_TESTS": "\n".join(probe.tests)} if probe.tests and not probe.in_suite else {}
    return replace(spec, variables={**spec.variables, **named}, tests=None)


def _failed_by(failure: Failure, kind: str = STEP_FAILURE) -> TestResult:
    """The result of a job that failed outside its tests. Raises `Failed` for the cluster's faults."""
    if failure.cause not in _OWN_CAUSES:
        raise Failed(failure)
    if failure.cause is Cause.METRICS:  # its message quotes the output, whose numbers vary
        return TestResult(PROCESS, TestStatus.FAILED, kind=kind, signature=failure.message)
    printed = failure.symptom.removeprefix(failure.message).strip()
    return TestResult(PROCESS, TestStatus.FAILED, kind=kind, signature=printed, statement=failure.message)


def _at_most(results: Sequence[TestResult], probe: ProbeSpec) -> list[TestResult]:
    """The results to report: of the named tests, and of a few more, the failed ones first."""
    named = [each for each in results if each.test in probe.tests]
    others = [each for each in results if each.test not in probe.tests]
    failed = [each for each in others if each.status is TestStatus.FAILED]
    return named + (failed or (others if probe.patterns else []))[:MOST_PROBED_TESTS]
