"""The order of an experiment's trials, and when each series or comparison has had enough of them."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from sgate.protocol.testing.rates import Rates
from sgate.protocol.testing.records import (
    BUDGET_SPENT,
    Comparison,
    Series,
    TestReport,
    TestResult,
    TestSpec,
    TestStatus,
    Trial,
)
from sgate.runner.failure import Failed

# A block's length is random, so that nothing periodic falls on one side alone.
_TRIALS_PER_BLOCK = (3, 7)
_WORK_PER_SET_UP = 3  # blocks are made longer, to keep set-ups to a quarter of the time
_LONGEST_BLOCK = 50
BESIDE = "in another test's trials"  # the setting of a side failure; no series has it
_HANG_FACTOR, _HANG_SLACK_S = 10, 10


class CannotRunTrials(Exception):
    """One side cannot run any more trials. The message is a phrase that says why."""


class Contaminated(CannotRunTrials):
    """One side ran code that is not its own, so its earlier trials do not count either."""


class OutOfTime(Exception):
    """The experiment's time budget, or the allocation's time, is spent."""


class CutShort(Failed):
    """A borrowed allocation is ending. It ends the attempt, and the engine asks for the rest again."""


class TrialRunner(Protocol):
    """What a `TrialSchedule` needs: a clock, and a way to run a trial on either side."""

    set_up_s: float  # how long the last set-up took, without the trial

    def now(self) -> float: ...

    def trial(self, series: Series, judged: Sequence[str]) -> list[Trial]:
        """Runs one trial of the tests `judged`. Raises `CannotRunTrials`, `OutOfTime` or `CutShort`."""


class TrialSchedule:
    """Runs an experiment's series in order, then its comparisons, and collects the trials.

    In a comparison the change and the base take turns, each with a block of trials. It does no I/O itself.
    """

    def __init__(self, runner: TrialRunner, spec: TestSpec, rng: random.Random) -> None:
        self._runner = runner
        self._spec = spec
        self._rng = rng
        self._trials: list[Trial] = []
        self._count = 0
        self._errors: dict[bool, str] = {}  # why a side can run no more trials, by `at_base`
        self._longest_s: dict[tuple[str, tuple[str, ...]], float] = {}  # by setting and tests
        self._side_failures = _SideFailures()

    def run(self) -> None:
        try:
            for series in self._spec.series:
                self._run_series(series)
            self._compare(self._spec.comparisons)
        except OutOfTime:
            self._errors = {False: BUDGET_SPENT, True: BUDGET_SPENT, **self._errors}

    def report(self) -> TestReport:
        trials, errors = (*self._trials, *self._side_failures.intermittent()), self._errors
        return TestReport(trials=trials, trial_error=errors.get(False), base_error=errors.get(True))

    def _run_series(self, series: Series) -> None:
        """Repeats a series until each test has passed or failed often enough."""
        on_this_side = [trial.outcome for trial in self._trials if trial.at_base == series.at_base]
        earlier = {(result.test, result.status) for result in on_this_side}
        judged = [
            test
            for test in series.judged
            if not (series.unless_failed and (test, TestStatus.FAILED) in earlier)
            if not (series.unless_passed and (test, TestStatus.PASSED) in earlier)
        ]
        counts: Counter[tuple[str, TestStatus]] = Counter()
        for _ in range(series.times):
            if not judged:
                return
            outcomes = [trial.outcome for trial in self._trial(series, judged)]
            counts.update((outcome.test, outcome.status) for outcome in outcomes)
            failed = {outcome.test for outcome in outcomes if outcome.status is TestStatus.FAILED}
            if series.until_clean and not (failed and failed.issubset(series.failed)):
                return
            judged = [
                outcome.test
                for outcome in outcomes
                if outcome.test in judged
                and outcome.status in (TestStatus.PASSED, TestStatus.FAILED)
                and counts[outcome.test, TestStatus.PASSED] < (series.enough_passes or math.inf)
                and counts[outcome.test, TestStatus.FAILED] < (series.enough_failures or math.inf)
            ]

    def _compare(self, comparisons: Sequence[Comparison]) -> None:
        """Runs blocks of trials until each test's rates are settled.

        All comparisons share each side's block, and the change goes first.
        """
        under_way = [(comparison, _rates_of(comparison)) for comparison in comparisons]
        started, trials, working_s = self._runner.now(), 0, 0.0
        while under_way and False not in self._errors:
            length = self._block_length(working_s / trials if trials else math.inf)
            for at_base in (False, True):
                for comparison, rates in under_way:
                    if comparison.with_base or not at_base:
                        series = replace(comparison.series, at_base=at_base)
                        working_s += self._run_block(series, rates, length)
                trials += length
            elapsed_s, base_works = self._runner.now() - started, True not in self._errors
            for comparison, rates in under_way:
                for test in list(rates):
                    if rates[test].is_over(comparison.with_base and base_works, elapsed_s):
                        del rates[test]
            under_way = [(comparison, rates) for comparison, rates in under_way if rates]

    def _block_length(self, trial_s: float) -> int:
        extra = _WORK_PER_SET_UP * self._runner.set_up_s / max(trial_s, 0.001)
        return min(self._rng.randint(*_TRIALS_PER_BLOCK) + int(extra), _LONGEST_BLOCK)

    def _run_block(self, series: Series, rates: dict[str, Rates], length: int) -> float:
        """Runs `length` trials on one side, and adds them to `rates`. Returns the seconds spent in trials."""
        started = self._runner.now()
        for _ in range(length):
            sides = {test: rate.base if series.at_base else rate.change for test, rate in rates.items()}
            judged = [test for test, side in sides.items() if not side.silent]
            for trial in self._trial(series, judged, compared=True) if judged else ():
                if trial.outcome.test in rates:
                    rates[trial.outcome.test].add(trial)
        return max(self._runner.now() - started - self._runner.set_up_s, 0)

    def _trial(self, series: Series, judged: Sequence[str], compared: bool = False) -> list[Trial]:
        """Runs and records one trial, unless its side cannot run any more."""
        if series.at_base in self._errors:
            return []
        self._count += 1
        started, key = self._runner.now(), (series.setting, series.judged)
        try:
            trials = self._runner.trial(series, judged)
        except CannotRunTrials as error:
            self._errors[series.at_base] = str(error)
            if isinstance(error, Contaminated):
                self._trials = [trial for trial in self._trials if trial.at_base != series.at_base]
            return []
        except (OutOfTime, CutShort) as stop:
            # Dropping a trial that had long been hanging would hide the very failure that is sought.
            seconds = self._runner.now() - started - self._runner.set_up_s
            if not series.at_base and has_hung(seconds, self._longest_s.get(key, math.inf)):
                words = f"hung until the {'allocation' if isinstance(stop, CutShort) else 'budget'} ended"
                hung = TestResult(judged[-1], TestStatus.FAILED, kind="hang", signature=words)
                self._trials.append(Trial(series.setting, hung, False, self._count, compared))
            raise
        trials = [replace(trial, number=self._count, compared=compared) for trial in trials]
        self._longest_s[key] = max(self._longest_s.get(key, 0), self._runner.now() - started)
        if not series.whole:
            trials = self._side_failures.take_from(series, judged, trials)
        self._trials += trials
        return trials


class _SideFailures:
    """Failures of the change's tests that a trial runs only because they come before the judged one.

    A test that fails there every time only lacks the tests before it. One that fails now and then must be
    explained too.
    """

    def __init__(self) -> None:
        self._seen: dict[Series, tuple[Counter[str], dict[str, list[Trial]]]] = {}  # runs and failures

    def take_from(self, series: Series, judged: Sequence[str], trials: Sequence[Trial]) -> list[Trial]:
        """Keeps the trials of such tests, and returns the others."""
        wanted = {*series.judged, *series.failed}
        if not series.at_base:
            runs, failures = self._seen.setdefault(series, (Counter(), {}))
            runs.update(test for process in series.up_to(judged) for test in process)
            for trial in trials:
                if trial.outcome.test not in wanted:
                    failures.setdefault(trial.outcome.test, []).append(trial)
        return [trial for trial in trials if trial.outcome.test in wanted]

    def intermittent(self) -> list[Trial]:
        """The first failure of each such test that did not fail every time."""
        return [
            replace(trials[0], setting=BESIDE, compared=False)
            for runs, failures in self._seen.values()
            for test, trials in failures.items()
            if len(trials) < runs[test]
        ]


def has_hung(seconds: float, longest_s: float) -> bool:
    """Whether a trial that was stopped had taken far longer than any like it."""
    return seconds > _HANG_FACTOR * longest_s + _HANG_SLACK_S


def _rates_of(comparison: Comparison) -> dict[str, Rates]:
    return {
        test: Rates(first, comparison.own.get(test, ()), comparison.outside.get(test, ()))
        for test, first in comparison.first.items()
    }
