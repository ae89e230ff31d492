"""The order of an experiment's trials, and when each series has told enough."""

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
    up_to,
)

# A turn has so many trials, at random, so that nothing periodic falls on one side alone.
_TRIALS_A_TURN = (3, 7)
_WORK_PER_SET_UP = 3  # but it is longer, if that keeps the steps to a quarter of the time
_LONGEST_TURN = 50
BESIDE = "in another test's trials"  # a setting that nobody asks for
_HANG_FACTOR, _HANG_SLACK_S = 10, 10


class Obstacle(Exception):
    """A source cannot be tried any further. Its text is a phrase that says why."""


class Contaminated(Obstacle):
    """Nor do its trials so far count."""


class OutOfTime(Exception):
    pass


class TrialRunner(Protocol):
    """Runs trials, and sets up the source that each needs."""

    set_up_s: float  # what it took last time, without the trial

    def now(self) -> float: ...

    def trial(self, series: Series, judged: Sequence[str]) -> list[Trial]:
        """Raises Obstacle or OutOfTime."""


class Schedule:
    def __init__(self, bench: TrialRunner, orders: TestSpec, chance: random.Random) -> None:
        self._bench = bench
        self._orders = orders
        self._chance = chance
        self._trials: list[Trial] = []
        self._count = 0
        self._obstacles: dict[bool, str] = {}  # by whether it is the base's
        self._longest_s: dict[tuple[str, tuple[str, ...]], float] = {}  # by setting and tests
        self._bystanders = _Bystanders()

    def run(self) -> None:
        try:
            for series in self._orders.series:
                self._run_series(series)
            self._compare(self._orders.comparisons)
        except OutOfTime:
            self._obstacles = {False: BUDGET_SPENT, True: BUDGET_SPENT, **self._obstacles}

    def report(self) -> TestReport:
        obstacles = self._obstacles
        return TestReport(
            trials=(*self._trials, *self._bystanders.unsteady()),
            obstacle=obstacles.get(False),
            base_obstacle=obstacles.get(True),
        )

    def _run_series(self, series: Series) -> None:
        earlier = {
            (each.outcome.test, each.outcome.status)
            for each in self._trials
            if each.at_base == series.at_base
        }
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
        """All of them share each turn, the change's first."""
        under_way = [(each, _rates_of(each)) for each in comparisons]
        started, trials, working_s = self._bench.now(), 0, 0.0
        while under_way and False not in self._obstacles:
            length = self._turn_length(working_s / trials if trials else math.inf)
            for at_base in (False, True):
                for comparison, rates in under_way:
                    if comparison.with_base or not at_base:
                        working_s += self._turn(replace(comparison.series, at_base=at_base), rates, length)
                trials += length
            elapsed_s, base_works = self._bench.now() - started, True not in self._obstacles
            for comparison, rates in under_way:
                for test in list(rates):
                    if rates[test].is_over(comparison.with_base and base_works, elapsed_s):
                        del rates[test]
            under_way = [each for each in under_way if each[1]]

    def _turn_length(self, trial_s: float) -> int:
        thrifty = _WORK_PER_SET_UP * self._bench.set_up_s / max(trial_s, 0.001)
        return min(self._chance.randint(*_TRIALS_A_TURN) + int(thrifty), _LONGEST_TURN)

    def _turn(self, series: Series, rates: dict[str, Rates], length: int) -> float:
        """Returns the seconds that it spent in trials."""
        started = self._bench.now()
        for _ in range(length):
            judged = [
                test
                for test, each in rates.items()
                if not (each.base if series.at_base else each.change).silent
            ]
            for trial in self._trial(series, judged, compared=True) if judged else ():
                if trial.outcome.test in rates:
                    rates[trial.outcome.test].add(trial)
        return max(self._bench.now() - started - self._bench.set_up_s, 0)

    def _trial(self, series: Series, judged: Sequence[str], compared: bool = False) -> list[Trial]:
        if series.at_base in self._obstacles:
            return []
        self._count += 1
        started, key = self._bench.now(), (series.setting, series.judged)
        try:
            trials = [
                replace(each, number=self._count, compared=compared)
                for each in self._bench.trial(series, judged)
            ]
        except Obstacle as obstacle:
            self._obstacles[series.at_base] = str(obstacle)
            if isinstance(obstacle, Contaminated):
                self._trials = [each for each in self._trials if each.at_base != series.at_base]
            return []
        except OutOfTime:
            # Dropping a trial that hung until the budget ended would hide the very failure that is sought.
            patience_s = _HANG_FACTOR * self._longest_s.get(key, math.inf) + _HANG_SLACK_S
            if not series.at_base and self._bench.now() - started - self._bench.set_up_s > patience_s:
                hung = TestResult(
                    judged[-1], TestStatus.FAILED, kind="hang", signature="hung until the budget ended"
                )
                self._trials.append(Trial(series.setting, hung, False, self._count, compared))
            raise
        self._longest_s[key] = max(self._longest_s.get(key, 0), self._bench.now() - started)
        if not series.whole:
            trials = self._bystanders.take_from(series, judged, trials)
        self._trials += trials
        return trials


class _Bystanders:
    """The change's tests that fail while they only set the scene for another.

    One that fails every time lacks the tests before it. One that comes and goes must be explained too.
    """

    def __init__(self) -> None:
        self._seen: dict[Series, tuple[Counter[str], dict[str, list[Trial]]]] = {}  # runs and failures

    def take_from(self, series: Series, judged: Sequence[str], trials: Sequence[Trial]) -> list[Trial]:
        """Returns the other trials."""
        wanted = {*series.judged, *series.failed}
        if not series.at_base:
            runs, failures = self._seen.setdefault(series, (Counter(), {}))
            runs.update(test for process in up_to(series.processes, set(judged)) for test in process)
            for trial in (each for each in trials if each.outcome.test not in wanted):
                failures.setdefault(trial.outcome.test, []).append(trial)
        return [each for each in trials if each.outcome.test in wanted]

    def unsteady(self) -> list[Trial]:
        """The first failure of each."""
        return [
            replace(trials[0], setting=BESIDE, compared=False)
            for runs, failures in self._seen.values()
            for test, trials in failures.items()
            if len(trials) < runs[test]
        ]


def _rates_of(comparison: Comparison) -> dict[str, Rates]:
    return {
        test: Rates(first, comparison.own.get(test, ()), comparison.outside.get(test, ()))
        for test, first in comparison.first.items()
    }
