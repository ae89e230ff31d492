"""`BenchmarkRunner`: runs a job with a benchmark, and measures its base beside it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Callable

from sgate.protocol.benchmarks.pairs import Pairs, gates, metrics_of
from sgate.protocol.benchmarks.records import BENCHMARK_TAG, BenchmarkReport, MetricOutcome
from sgate.protocol.durations import format_duration
from sgate.protocol.result import Cause, Failure
from sgate.runner import clock
from sgate.runner.benchmarks import hardware, outcome
from sgate.runner.benchmarks.base import BaseFailed, BaseSide, scripts_of
from sgate.runner.benchmarks.isolation import Isolation
from sgate.runner.benchmarks.side import Measured, Side
from sgate.runner.commands.command import Command
from sgate.runner.experiments.schedule import has_hung
from sgate.runner.failure import Failed, config_error
from sgate.runner.session import Session
from sgate.runner.steps.recorder import StepRecorder

_PROGRESS_S = 10
_ROOM_FOR_A_PAIR = 1.5  # times the usual one


class _OutOfTime(Exception):
    """The attempt's time limit has stopped a run that the change is not to blame for."""


class BenchmarkRunner(Side):
    """The change's side, which is the job itself. The step `benchmark` holds all that the base does.

    The change runs its steps and its warm-up before the base is touched, so its own failure comes first.
    Only steps and warm-ups are traced, never a pair.
    """

    def __init__(self, session: Session, recorder: StepRecorder) -> None:
        super().__init__(session, recorder)
        assert self._work.benchmark
        self._benchmark = self._work.benchmark
        self._pairs = Pairs(self._benchmark.threshold, self._benchmark.metrics)
        self._no_base = "" if session.spec.base else session.spec.no_base or "there is no base"
        self._base: BaseSide | None = None
        self._isolation = Isolation(session)
        self._given: dict[str, set[str]] = {}  # these two are for `BaseSide.lacks`
        self._built: dict[str, set[str]] = {}
        self._change_warm_up: Measured | None = None
        self._base_warm_up: Measured | None = None
        self._spent_s = self._warm_up_s = self._longest_s = 0.0

    def prepare(self) -> bool:
        if super().prepare():
            self._given = self._named_by_base(os.path.exists)
        return self.prepared

    def before_tests(self) -> None:
        with contextlib.nullcontext() if self._no_base else self._isolation.watching_steps():
            super().before_tests()
        if not self._recorder.failure:
            self._step(BENCHMARK_TAG, self._run_benchmark)

    def clean_up(self) -> None:
        super().clean_up()
        if self._base:
            self._base.clean_up()

    def _run_benchmark(self) -> None:
        session, benchmark = self._session, self._benchmark
        try:
            ended_by = self._measure_all()
        finally:
            if self._base:
                self._base.finish()
            if self._change_warm_up is not None:
                session.benchmark = self._report()
            shell = Command(BENCHMARK_TAG, "", benchmark.env, benchmark.image)
            session.failed_command = session.failed_command or shell
        assert session.benchmark
        for line in (outcome.summary(session.benchmark), *outcome.evidence(session.benchmark)):
            session.note(BENCHMARK_TAG, line)
        if failure := outcome.failure_of(session.benchmark, ended_by, self._warm_up_s):
            raise Failed(failure)
        session.failed_command = None

    def _measure_all(self) -> str:
        """Warms up, and takes the pairs. Returns the key that ended them early, if any."""
        self._warm_up_change()
        try:
            if not self._no_base:
                self._warm_up_base()
            self._check_globs()
            return self._take_pairs()
        except BaseFailed as stop:
            if self._report().gating(MetricOutcome.SLOWER):
                return ""
            self._go_on_alone(stop.failure)
            self._check_globs()
            return self._take_pairs()
        except _OutOfTime:
            if self._base_warm_up is not None:
                return "time"
            self._no_base = "the job's time ended first"
            message = "The job's time ended before the base had run its steps and the benchmark once."
            fix = "Raise the stage's `time`: it must hold the steps of both sides, and the `budget`."
            raise Failed(Failure(Cause.UNDECIDED, BENCHMARK_TAG, message, fix=fix)) from None

    def _warm_up_change(self) -> None:
        self._built = self._named_by_base(lambda path: os.path.isfile(path) and os.access(path, os.X_OK))
        with contextlib.nullcontext() if self._no_base else self._isolation.watching_warm_up():
            self._change_warm_up = self._timed(self)
        self._warm_up_s = self._spent_s

    def _warm_up_base(self) -> None:
        self._session.note(BENCHMARK_TAG, "The change has run once. Now the base is set up.")
        self._base = base = BaseSide(self._session, self._recorder.progress)
        try:
            with self._blameless_time_limit():
                check = base.set_up(self._isolation.change_since)
            with check.watching():
                self._base_warm_up = self._timed(base)
        except BaseFailed:
            self._isolation.judge(base.check)
            raise
        self._warm_up_s = self._spent_s
        self._isolation.judge(check)

    def _check_globs(self) -> None:
        printed = {**(self._change_warm_up or {}), **(self._base_warm_up or {})}
        names = list(metrics_of(printed, self._benchmark.metrics))
        for glob in self._benchmark.metrics:
            if not any(gates(name, [glob]) for name in names):
                message = f"'{glob}' in the benchmark's `metrics` matches no metric."
                fix = f"Correct it. The names are such as {', '.join(names[:5])}."
                raise config_error(BENCHMARK_TAG, message, self._session.mask(fix))

    def _go_on_alone(self, failure: Failure) -> None:
        """Does without the base that has failed, where that is allowed. Else it fails the attempt."""
        assert self._base
        lacked = None if self._base_warm_up else self._base.lacks(self._given, self._built)
        why = f"the base lacks {lacked}" if lacked else self._session.spec.base_may_fail
        so_far = self._report()
        looks_slower = any(each.gates and (each.loss or 0) > so_far.threshold for each in so_far.metrics)
        if self._base_warm_up is None:
            self._no_base = why or "the base failed"
        if not why or looks_slower or so_far.vanished:
            message = f"The base failed, so nothing was decided: {failure.message}"
            raise Failed(Failure(Cause.BASE, failure.step, message))
        self._no_base, self._pairs = why, Pairs(self._benchmark.threshold, self._benchmark.metrics)

    def _take_pairs(self) -> str:
        session, pairs, budget_s = self._session, self._pairs, self._benchmark.budget_s
        base, noted = None if self._no_base else self._base, clock.now()
        while not pairs.done:
            if self._spent_s + self._pair_s() > budget_s:
                return "budget"
            if not session.limits.has_room(_ROOM_FOR_A_PAIR * self._pair_s()):
                return "time"
            sides = ([base, self] if pairs.base_first else [self, base]) if base else [self]
            measured = {side: self._timed(side) for side in sides}
            if base:
                pairs.add(measured[base], measured[self], self._spent_s / budget_s)
            else:
                pairs.add(None, measured[self])
            if clock.now() - noted >= _PROGRESS_S and not pairs.done:
                used = f"{format_duration(self._spent_s)} of {format_duration(budget_s)}"
                session.note(BENCHMARK_TAG, f"{outcome.summary(self._report())} That took {used}.")
                noted = clock.now()
        return ""

    def _timed(self, side: Side) -> Measured:
        """One measurement, which the budget pays for."""
        started, longest_s = clock.now(), self._longest_s
        is_first = self._change_warm_up is None

        def hangs() -> bool:
            return has_hung(clock.now() - started, longest_s)

        def overdue() -> bool:  # so that a hang does not hold the nodes until the job's time is up
            return not is_first and hangs() and clock.now() - started > self._benchmark.budget_s

        may_be_hang = side is self and not (is_first or self._no_base)
        with self._blameless_time_limit(unless=hangs if may_be_hang else lambda: side is self):
            measured = side.measure(overdue)
        self._spent_s += clock.now() - started
        self._longest_s = max(longest_s, clock.now() - started)
        return measured

    @contextlib.contextmanager
    def _blameless_time_limit(self, unless: Callable[[], object] = bool) -> Iterator[None]:
        try:
            yield
        except Failed as stop:
            if stop.failure.cause is not Cause.TIME_LIMIT or unless():
                raise
            raise _OutOfTime from None

    def _pair_s(self) -> float:
        count = self._pairs.count
        return (self._spent_s - self._warm_up_s) / count if count else self._warm_up_s

    def _report(self) -> BenchmarkReport:
        """What the pairs show so far. If there was no time for any, the warm-up is all there is to show."""
        pairs, benchmark = self._pairs, self._benchmark
        if not pairs.count:
            pairs = Pairs(benchmark.threshold, benchmark.metrics)
            pairs.add(None if self._no_base else self._base_warm_up, self._change_warm_up or {})
        where = hardware.describe(self._session.allocation)
        return BenchmarkReport(
            pairs.results(),
            benchmark.threshold,
            where,
            pairs.count,
            self._pair_s(),
            pairs.vanished(),
            self._no_base,
        )

    def _named_by_base(self, counts: Callable[[str], bool]) -> dict[str, set[str]]:
        """The change's files that each of the base's commands names, as far as they count."""
        base, workspace = self._session.spec.base, self._session.workspace
        return {
            tag: {name for name in self.files_named(script) if counts(f"{workspace}/{name}")}
            for tag, script in (scripts_of(base.work) if base else {}).items()
        }
