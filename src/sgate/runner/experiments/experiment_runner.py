"""Runs an attempt that is an experiment: sets up the change or the base for each trial, and runs it."""

from __future__ import annotations

import contextlib
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from sgate.protocol.files import remove_tree
from sgate.protocol.result import Cause, Failure, Progress
from sgate.protocol.spec import Private, Spec
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import Series, TestResult, TestStatus, Trial
from sgate.runner import clock
from sgate.runner.experiments.contamination import ContaminationCheck
from sgate.runner.experiments.schedule import (
    CannotRunTrials,
    Contaminated,
    CutShort,
    OutOfTime,
    TrialSchedule,
)
from sgate.runner.experiments.trials import TestTrials, step_result
from sgate.runner.failure import Failed
from sgate.runner.processes import descendants
from sgate.runner.session import Session
from sgate.runner.steps.job_runner import JobRunner
from sgate.runner.steps.recorder import StepRecorder
from sgate.runner.workspace.paths import make_turn

TAG = "trials"
# How a plain step can fail by itself. Any other end says nothing about it.
_OWN_CAUSES = (Cause.EXIT, Cause.STEP_TIMEOUT, Cause.SILENCE, Cause.TESTS, Cause.SERVICE)


class ExperimentRunner:
    """Takes the place of `JobRunner` in an experiment, and is the `TrialRunner` of its schedule.

    Trials of tests share a `TrialSetup` until the side changes. A trial of the whole job, or of a job without
    `tests`, gets its own.
    """

    def __init__(self, session: Session, recorder: StepRecorder) -> None:
        assert session.spec.tests
        self.prepared = False  # there is no workspace to hold for `sgate shell`
        self.artifacts: str | None = None  # this and `built_in` come from the trial in `_kept`
        self.built_in = ""
        self.installed = None
        self.set_up_s = 0.0
        self._session = session
        self._recorder = recorder
        self._test_spec = test_spec = session.spec.tests
        self._deadline = self.now() + (math.inf if test_spec.budget_s is None else test_spec.budget_s)
        self._setup_count = 0
        self._setup: TrialSetup | None = None
        self._kept: TrialSetup | None = None  # the trial that passed and gives the attempt its product
        self._at_base: bool | None = None  # the side of the latest set-up
        self._tests: TestTrials
        self._contamination: ContaminationCheck
        self._watched: set[tuple[str, tuple[str, ...]]] = set()  # since the side last changed
        # By `at_base`: since when the other side may have written where this one reads.
        self._exposed_since = {True: test_spec.change_since, False: test_spec.base_since}
        self._symptoms: set[str] = set()

    def run(self) -> None:
        self._recorder.step(TAG, self._run, "ended after")

    def retire(self) -> None:
        if self._kept:
            self._kept.runner.retire()

    def clean_up(self) -> None:
        if self._kept:
            self._kept.runner.clean_up()

    def now(self) -> float:
        return clock.now()

    def trial(self, series: Series, judged: Sequence[str]) -> list[Trial]:
        """Runs one trial of `series`, and returns the result of each test that matters.

        The first trial of a setting after each change of side is checked for contamination.
        """
        if self.now() >= self._deadline:
            raise OutOfTime
        own_setup = series.whole or not self._session.spec.work.tests
        try:
            if own_setup or series.at_base != self._at_base:
                self._tear_down()
            setup = self._setup or self._set_up(series)
            subject = judged[0] if len(judged) == 1 else f"{len(judged)} tests"
            self._session.note(TAG, f"The {_side(series)}: {subject}, {series.setting}.")
            watched = (series.setting, series.judged) not in self._watched
            self._watched.add((series.setting, series.judged))
            with self._contamination.watching() if watched else contextlib.nullcontext():
                results = self._results(setup, series, judged)
            left_behind = self._check_contamination(series, results) if watched else ""
            if own_setup:
                results += self._end_own_setup(setup, series, results)
        except Failed as stop:
            self._tear_down()
            raise _exception_for(stop.failure) from None
        except CannotRunTrials:
            self._tear_down()
            raise
        if not left_behind:
            results = [self._without_repeated_message(result) for result in results]
        return [Trial(series.setting, result, series.at_base, left_behind=left_behind) for result in results]

    def _run(self) -> None:
        schedule = TrialSchedule(self, self._test_spec, random.Random())
        try:
            schedule.run()
        finally:
            self._session.tests = schedule.report()
            self._tear_down()

    def _set_up(self, series: Series) -> TrialSetup:
        """Checks out the series' side. For a job with `tests`, it also runs the steps before them."""
        started, at_base = self.now(), series.at_base
        spec = self._spec(series)
        private = self._session.private.base if at_base else self._session.private
        assert private
        if at_base != self._at_base:
            self._watched.clear()
        if at_base:
            self._exposed_since[False] = self._exposed_since[False] or time.time()
        self._at_base, self._setup_count = at_base, self._setup_count + 1
        setup = TrialSetup(self._session, self._recorder.progress, self._setup_count, spec, private)
        try:
            setup.runner.prepare()
        finally:
            self._setup = setup
        _require_passing(setup)
        since = self._exposed_since[at_base] or self._test_spec.change_since or time.time()
        self._contamination = ContaminationCheck(setup.session, since=since, other_source=spec.other_source)
        if spec.work.tests:
            setup.runner.before_tests()
            _require_passing(setup)
            left_s = self._deadline - self.now() if self._test_spec.budget_s is not None else None
            self._tests = TestTrials(setup.session, whole=series.whole, left_s=left_s)
            self.set_up_s = self.now() - started
        return setup

    def _spec(self, series: Series) -> Spec:
        """The spec of the series' side, without the parts that a trial does not need."""
        spec = self._session.spec.base if series.at_base else self._session.spec
        if not spec or bool(spec.work.tests) != bool(self._session.spec.work.tests):
            raise CannotRunTrials("the base's job is of another kind")
        if spec.work.benchmark:  # a pass would excuse the job, though nothing was compared
            raise CannotRunTrials("a trial does not run the benchmark")
        if spec.work.tests:
            return replace(spec, work=replace(spec.work, artifacts=(), junit=()), tests=self._test_spec)
        env = {} if series.whole or not _named(series) else {"SGATE_FAILED_TESTS": "\n".join(_named(series))}
        artifacts = spec.work.artifacts if self._may_deliver(series) else ()
        work = replace(spec.work, artifacts=artifacts)
        return replace(spec, work=work, variables={**spec.variables, **env}, tests=None)

    def _may_deliver(self, series: Series) -> bool:
        """Whether this trial's artifacts and outputs become the attempt's, if it passes."""
        return series.whole and not series.at_base and not self._kept

    def _results(self, setup: TrialSetup, series: Series, judged: Sequence[str]) -> list[TestResult]:
        if setup.session.spec.work.tests:
            return self._tests.run(series, judged)
        setup.runner.before_tests()
        setup.runner.after_tests()
        if setup.failure and setup.failure.cause not in _OWN_CAUSES:
            raise Failed(setup.failure)
        return [step_result(setup.session, judged[0], setup.failure, _named(series))]

    def _check_contamination(self, series: Series, results: Sequence[TestResult]) -> str:
        """A path that the other side left and that may explain a failure, or "".

        Raises `Contaminated` if the trial ran code that is not its own side's.
        """
        may_be_mixed = series.at_base or self._exposed_since[False]
        if may_be_mixed and (path := self._contamination.contaminating_code()):
            raise Contaminated(f"the {_side(series)} ran {path}, which is not its own")
        messages = [result.message for result in results if result.status is TestStatus.FAILED]
        return (self._contamination.contaminating_state(messages) or "") if messages else ""

    def _end_own_setup(
        self, setup: TrialSetup, series: Series, results: Sequence[TestResult]
    ) -> list[TestResult]:
        """Tears down a single trial's set-up. Returns any failure after the tests, such as a service's."""
        has_tests = setup.session.spec.work.tests
        if not has_tests and self._may_deliver(series) and results[0].status is TestStatus.PASSED:
            self._kept, self.artifacts, self.built_in = setup, setup.runner.artifacts, setup.runner.built_in
            self._session.environment.outputs = setup.session.environment.outputs
        self._tear_down()
        if not (has_tests and setup.failure):
            return []
        if setup.failure.cause not in _OWN_CAUSES:
            raise Failed(setup.failure)
        return [TestResult(PROCESS, TestStatus.FAILED, message=setup.failure.message)]

    def _tear_down(self) -> None:
        setup, self._setup = self._setup, None
        if not setup:
            return
        try:
            if setup.session.spec.work.tests and setup.runner.prepared:
                setup.runner.after_tests()
        finally:
            setup.stop()
            if setup is not self._kept:
                remove_tree(setup.session.folder.root)
                setup.session.paths.aliases.remove()
            if setup.session.paths.scratch:
                setup.runner.clean_up()
        if self._exposed_since[bool(self._at_base)]:
            self._exposed_since[bool(self._at_base)] = time.time()

    def _without_repeated_message(self, result: TestResult) -> TestResult:
        """Drops the message if a failure like it has one already: hundreds of trials are stored."""
        is_new = result.symptom not in self._symptoms
        self._symptoms.add(result.symptom)
        return result if is_new or result.test == PROCESS else replace(result, message="")


class TrialSetup:
    """A fresh workspace for one side, with its own session, much like an attempt within the attempt."""

    def __init__(
        self,
        attempt: Session,
        progress: Progress,
        number: int,
        spec: Spec,
        private: Private,
        runner: type[JobRunner] = JobRunner,
    ) -> None:
        folder = make_turn(attempt.folder, number)
        self.session = Session(spec, private, folder, attempt.allocation, attempt.log, attempt.supervisor)
        self._recorder = StepRecorder(attempt.folder, progress, attempt.log)
        self.runner = runner(self.session, self._recorder)
        remove_tree(Queue(folder.job).root)  # what an earlier set-up read from JUnit files

    @property
    def failure(self) -> Failure | None:
        return self._recorder.failure

    def stop(self) -> None:
        """Ends all the processes and containers that it started."""
        self.session.supervisor.stop_all()
        self.session.supervisor.containers.clear()
        descendants.end(self.session.launcher.marker, grace_s=0)
        self.session.limits.may_use_margin = False
        remove_tree(self.session.exchange)


def _side(series: Series) -> str:
    return "base" if series.at_base else "change"


def _named(series: Series) -> tuple[str, ...]:
    """The failed tests that a trial of a job without `tests` is about."""
    return series.processes[0] if series.processes else ()


def _require_passing(setup: TrialSetup) -> None:
    if setup.failure:
        raise Failed(setup.failure)


def _exception_for(failure: Failure) -> Exception:
    """What the schedule is told about a failure that is not a trial's result."""
    if failure.cause is Cause.TIME_LIMIT:
        return OutOfTime()
    if failure.cause is Cause.CUT_SHORT:
        return CutShort(failure)
    return Failed(failure) if failure.cause is Cause.TERMINATED else CannotRunTrials(failure.message)
