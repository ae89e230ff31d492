"""A turn: one source set up afresh within an experiment's allocation, much as an attempt of its own."""

from __future__ import annotations

import contextlib
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from sgate.protocol.files import remove_tree
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Cause, Failure, Progress
from sgate.protocol.spec import Private, Spec
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import Series, TestResult, TestStatus, Trial
from sgate.runner.experiments import trials
from sgate.runner.experiments.contamination import ContaminationCheck
from sgate.runner.experiments.schedule import Contaminated, Obstacle, OutOfTime, Schedule
from sgate.runner.experiments.trials import TestTrials
from sgate.runner.failure import Failed
from sgate.runner.processes import descendants
from sgate.runner.session import Session
from sgate.runner.steps.job_runner import JobRunner
from sgate.runner.steps.recorder import StepRecorder

TAG = "trials"
# How a plain step can fail by itself. Any other end says nothing about it.
_OWN_CAUSES = (Cause.EXIT, Cause.STEP_TIMEOUT, Cause.SILENCE, Cause.TESTS, Cause.SERVICE)


class ExperimentRunner:
    """Trials of tests share a turn while their source stays. A whole trial, or a step's, has its own."""

    def __init__(self, session: Session, journal: StepRecorder, private: Private, progress: Progress) -> None:
        assert session.spec.tests
        self.prepared = False  # there is no workspace to hold for `sgate shell`
        self.artifacts: str | None = None  # these two are of a plain step's first whole trial that passed
        self.built_in = ""
        self.installed = None
        self.set_up_s = 0.0
        self._session = session
        self._journal = journal
        self._private = private
        self._progress = progress
        self._orders = orders = session.spec.tests
        self._deadline = self.now() + (math.inf if orders.budget_s is None else orders.budget_s)
        self._turns = 0
        self._turn: TrialSetup | None = None
        self._kept: TrialSetup | None = None
        self._at_base: bool | None = None  # of the latest turn
        self._tests: TestTrials
        self._witness: ContaminationCheck
        self._watched: set[tuple[str, tuple[str, ...]]] = set()  # since the source last changed
        # For each source, from when the other may have written where this one reads.
        self._exposed_since = {True: orders.change_since, False: orders.base_since}
        self._messages: set[str] = set()

    def run(self) -> None:
        self._journal.step(TAG, self._run, "ended after")

    def leave(self) -> None:
        if self._kept:
            self._kept.sequence.leave()

    def now(self) -> float:
        return time.monotonic()

    def trial(self, series: Series, judged: Sequence[str]) -> list[Trial]:
        if self.now() >= self._deadline:
            raise OutOfTime
        own_turn = series.whole or not self._session.spec.work.tests
        try:
            if own_turn or series.at_base != self._at_base:
                self._end_turn()
            turn = self._turn or self._begin_turn(series)
            subject = judged[0] if len(judged) == 1 else f"{len(judged)} tests"
            self._session.note(
                TAG, f"{'The base' if series.at_base else 'The change'}: {subject}, {series.setting}."
            )
            watched = (series.setting, series.judged) not in self._watched
            self._watched.add((series.setting, series.judged))
            with self._witness.watching() if watched else contextlib.nullcontext():
                outcomes = self._outcomes(turn, series, judged)
            left_behind = self._testimony(series, outcomes) if watched else ""
            if own_turn:
                outcomes += self._end_own_turn(turn, series, outcomes)
        except Failed as stop:
            self._end_turn()
            raise _stop_for(stop.failure) from None
        except Obstacle:
            self._end_turn()
            raise
        return [
            Trial(
                series.setting,
                each if left_behind else self._lean(each),
                series.at_base,
                left_behind=left_behind,
            )
            for each in outcomes
        ]

    def _run(self) -> None:
        schedule = Schedule(self, self._orders, random.Random())
        try:
            schedule.run()
        finally:
            self._session.tests = schedule.report()
            self._end_turn()

    def _begin_turn(self, series: Series) -> TrialSetup:
        started, at_base = self.now(), series.at_base
        spec = self._spec(series)
        private = self._private.base if at_base else self._private
        assert private
        if at_base != self._at_base:
            self._watched.clear()
        if at_base:
            self._exposed_since[False] = self._exposed_since[False] or time.time()
        self._at_base, self._turns = at_base, self._turns + 1
        turn = TrialSetup(self._session, self._progress, self._turns, spec, private)
        try:
            turn.sequence.prepare()
        finally:
            self._turn = turn
        _require_passing(turn)
        since = self._exposed_since[at_base] or self._orders.change_since or time.time()
        self._witness = ContaminationCheck(turn.session, since=since, other_source=spec.other_source)
        if spec.work.tests:
            turn.sequence.begin()
            _require_passing(turn)
            left_s = self._deadline - self.now() if self._orders.budget_s is not None else None
            self._tests = TestTrials(turn.session, whole=series.whole, left_s=left_s)
            self.set_up_s = self.now() - started
        return turn

    def _spec(self, series: Series) -> Spec:
        spec = self._session.spec.base if series.at_base else self._session.spec
        if not spec or bool(spec.work.tests) != bool(self._session.spec.work.tests):
            raise Obstacle("the base's job is of another kind")
        if spec.work.tests:
            return replace(spec, work=replace(spec.work, artifacts=(), junit=()), tests=self._orders)
        told = {} if series.whole or not _named(series) else {"SGATE_FAILED_TESTS": "\n".join(_named(series))}
        artifacts = spec.work.artifacts if self._may_deliver(series) else ()
        work = replace(spec.work, artifacts=artifacts)
        return replace(spec, work=work, variables={**spec.variables, **told}, tests=None)

    def _may_deliver(self, series: Series) -> bool:
        return series.whole and not series.at_base and not self._kept

    def _outcomes(self, turn: TrialSetup, series: Series, judged: Sequence[str]) -> list[TestResult]:
        if turn.session.spec.work.tests:
            return self._tests.run(series, judged)
        turn.sequence.begin()
        turn.sequence.end()
        if turn.failure and turn.failure.cause not in _OWN_CAUSES:
            raise Failed(turn.failure)
        return [trials.outcome_of(turn.session, judged[0], turn.failure, _named(series))]

    def _testimony(self, series: Series, outcomes: Sequence[TestResult]) -> str:
        """What a failure may have stumbled over. Raises Void if the trial did not run its own source."""
        may_be_mixed = series.at_base or self._exposed_since[False]
        if may_be_mixed and (path := self._witness.foreign_code()):
            raise Contaminated(
                f"the {'base' if series.at_base else 'change'} ran {path}, which is not its own"
            )
        messages = [each.message for each in outcomes if each.status is TestStatus.FAILED]
        return (self._witness.foreign_state(messages) or "") if messages else ""

    def _end_own_turn(
        self, turn: TrialSetup, series: Series, outcomes: Sequence[TestResult]
    ) -> list[TestResult]:
        """Returns what went wrong after the tests, such as a service that died."""
        if (
            not turn.session.spec.work.tests
            and self._may_deliver(series)
            and outcomes[0].status is TestStatus.PASSED
        ):
            self._kept, self.artifacts, self.built_in = turn, turn.sequence.artifacts, turn.sequence.built_in
            self._session.environment.outputs = turn.session.environment.outputs
        self._end_turn()
        if not (turn.session.spec.work.tests and turn.failure):
            return []
        if turn.failure.cause not in _OWN_CAUSES:
            raise Failed(turn.failure)
        return [TestResult(PROCESS, TestStatus.FAILED, message=turn.failure.message)]

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, None
        if not turn:
            return
        try:
            if turn.session.spec.work.tests and turn.sequence.prepared:
                turn.sequence.end()
        finally:
            turn.stop()
            if turn is not self._kept:
                turn.remove()
        if self._exposed_since[bool(self._at_base)]:
            self._exposed_since[bool(self._at_base)] = time.time()

    def _lean(self, outcome: TestResult) -> TestResult:
        """Hundreds of trials are stored, and one message of each manner is enough."""
        is_new = outcome.manner not in self._messages
        self._messages.add(outcome.manner)
        return outcome if is_new or outcome.test == PROCESS else replace(outcome, message="")


def _named(series: Series) -> tuple[str, ...]:
    return series.processes[0] if series.processes else ()


def _require_passing(turn: TrialSetup) -> None:
    if turn.failure:
        raise Failed(turn.failure)


def _stop_for(failure: Failure) -> Exception:
    if failure.cause is Cause.TIME_LIMIT:
        return OutOfTime()
    return Failed(failure) if failure.cause is Cause.TERMINATED else Obstacle(failure.message)


class TrialSetup:
    def __init__(
        self, attempt: Session, progress: Progress, number: int, spec: Spec, private: Private
    ) -> None:
        folder = AttemptDir(attempt.folder.root / f"turn-{number}")
        folder.root.mkdir(mode=0o700)
        self.session = Session(
            spec, private, folder, attempt.allocation, attempt.limits, attempt.log, attempt.supervisor
        )
        self._journal = StepRecorder(attempt.folder, progress, attempt.log)
        self.sequence = JobRunner(self.session, self._journal)
        remove_tree(Queue(folder.job).root)  # what an earlier turn read from JUnit files

    @property
    def failure(self) -> Failure | None:
        return self._journal.failure

    def stop(self) -> None:
        """Ends all that it started."""
        supervisor = self.session.supervisor
        supervisor.stop_commands()
        supervisor.stop_containers()
        supervisor.containers.clear()
        descendants.end(self.session.launcher.marker, grace_s=0)
        self.session.limits.may_use_margin = False
        remove_tree(self.session.exchange)

    def remove(self) -> None:
        remove_tree(self.session.folder.root)
