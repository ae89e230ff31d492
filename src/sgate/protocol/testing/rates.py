"""A sequential statistical test: does the change make a test fail more often than the base does?

The runner asks it when to stop the trials, and the engine what they have shown.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sgate.protocol.testing.records import TestStatus, Trial
from sgate.protocol.testing.similarity import accounted_for, resembles

WORSE_ODDS = 3  # "clearly more often": the odds of a failure are so many times the base's
# These four are likelihood ratios of "clearly more often" to "as often".
PROVEN_WORSE = 100
SUSPECT = 2  # from here on there is no excuse, however the trials ended
UNDECIDED = 1 / 10  # from here on, more trials are worth their time
PROVEN_ALIKE = 1 / 100
RARE = 0.05  # a race that fails less often than this is not hunted for
FEWEST_PASSES = 3  # one lucky pass proves nothing
ENOUGH_FAILURES = 3  # of a test that has no trials at the base to excuse it
# An open question is given up after so many trials of each side and so many seconds, whichever pair comes
# first. Three times as much is spent on a flake that the change may have made worse.
_ENOUGH = ((400, 0), (60, 90), (10, 1200))
_DOUBT_FACTOR = 3


@dataclass
class Side:
    """The counts of one test's trials on one side of a comparison: the change or the base."""

    passed: int = 0
    failed: int = 0
    failed_alike: int = 0  # those of `failed` that resemble the failure of the job
    silent: TestStatus | None = None  # it was skipped or is absent, so that more trials would tell nothing

    @property
    def total(self) -> int:
        return self.passed + self.failed


class Rates:
    """One test's trials with the change and at the base, and what they prove so far."""

    def __init__(self, first: str, own: Iterable[str] = (), outside: Iterable[str] = ()) -> None:
        """`first` is the text of the failure that failed the job.

        `own` are the texts of its other failures with the change, and `outside` of those known without it.
        """
        self.change, self.base = Side(), Side()
        self.own = {first, *own}
        self._after_own_pass: set[str] = set()  # the texts of the base's failures that followed a pass there
        self._at_first_try: set[str] = set()  # and of its first trial, right after the change's
        self._first = first
        self._outside = set(outside)
        self._base_just_passed = False

    def add(self, trial: Trial) -> None:
        side, outcome = self.base if trial.at_base else self.change, trial.outcome
        if outcome.status is TestStatus.PASSED:
            side.passed += 1
        elif outcome.status is TestStatus.FAILED:
            if not trial.at_base:
                self.own.add(outcome.symptom)
            elif self._base_just_passed:
                self._after_own_pass.add(outcome.symptom)
            elif self.change.total and not (side.total or trial.left_behind):
                self._at_first_try.add(outcome.symptom)
            side.failed += 1
            side.failed_alike += resembles(outcome.symptom, self._first)
        else:
            side.silent = outcome.status
        self._base_just_passed = trial.at_base and outcome.status is TestStatus.PASSED

    @property
    def at_base(self) -> set[str]:
        """The texts of the failures that have come and gone at the base by themselves.

        Right after the change, the base may fail on what that left on the node. But the change's own trials
        would have failed on it too.
        """
        first_try_counts = self.base.passed and not self.change.failed
        return self._after_own_pass | (self._at_first_try if first_try_counts else set())

    @property
    def accounted_for(self) -> bool:
        """Whether every way in which it fails with the change has come and gone outside the change."""
        return accounted_for(self.own, self._outside | self.at_base)

    @property
    def worse(self) -> float:
        """The likelihood ratio that the change fails clearly more often than the base.

        It is also taken for the failures that resemble the job's: others at the base must not hide a rise in
        these.
        """
        change, base = self.change, self.base
        return max(
            likelihood_ratio(change.failed, change.total, base.failed, base.total),
            likelihood_ratio(change.failed_alike, change.total, base.failed_alike, base.total),
        )

    @property
    def excusable(self) -> bool:
        """Whether the failure may count as a flake that the change neither caused nor made more frequent."""
        if not self.accounted_for or self.change.passed < FEWEST_PASSES or self.change.silent:
            return False
        if not self.base.failed_alike:  # only history speaks for it, and that tells no rate
            return not self.change.failed or self._is_rare
        return self.worse < SUSPECT

    @property
    def is_no_worse(self) -> bool:
        """Whether the trials speak against a clear rise, and do not merely fail to show one."""
        return self.worse <= UNDECIDED or self._is_rare

    def is_over(self, with_base: bool, elapsed_s: float) -> bool:
        """Whether to stop the trials."""
        with_base = with_base and not self.base.silent
        if self.change.silent or self.worse >= PROVEN_WORSE:
            return True
        if not with_base and self.change.failed >= ENOUGH_FAILURES:
            return True
        if self.excusable and (self.worse <= PROVEN_ALIKE or self._is_rare):
            return True
        trials = min(self.change.total, self.base.total) if with_base else self.change.total
        if self.base.failed_alike:
            in_doubt = self.worse > UNDECIDED or not self.accounted_for
        else:
            in_doubt = self.accounted_for
        factor = _DOUBT_FACTOR if in_doubt else 1
        return any(trials >= factor * least and elapsed_s >= factor * least_s for least, least_s in _ENOUGH)

    @property
    def _is_rare(self) -> bool:
        return at_most(self.change.failed, self.change.total, RARE) < 0.01


def likelihood_ratio(change_failed: int, change_total: int, base_failed: int, base_total: int) -> float:
    """The likelihood ratio of `WORSE_ODDS` to equal odds.

    It is conditional on the sum of the failures, so that the base's rate need not be known.
    """
    weights = _splits(change_total, base_total, change_failed + base_failed)
    tilted = [weight + (own - change_failed) * math.log(WORSE_ODDS) for own, weight in weights.items()]
    return math.exp(min(log_sum(list(weights.values())) - log_sum(tilted), 700))


def chance_of_excess(change: Side, base: Side) -> float:
    """The chance that a change that is no worse has this many of the failures, or more (Fisher's test)."""
    weights = _splits(change.total, base.total, change.failed + base.failed)
    as_many = [weight for own, weight in weights.items() if own >= change.failed]
    return math.exp(log_sum(as_many) - log_sum(list(weights.values())))


def at_most(failed: int, total: int, rate: float) -> float:
    """The chance of so few failures at this rate, which lies strictly between 0 and 1."""
    return sum(
        math.exp(_log_comb(total, count) + count * math.log(rate) + (total - count) * math.log1p(-rate))
        for count in range(failed + 1)
    )


def highest_rate(side: Side) -> float:
    """The rate of failure above which the trials rule it out with 95% confidence (Clopper and Pearson)."""
    low, high = 0.0, 0.9999
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if at_most(side.failed, side.total, middle) > 0.05 else (low, middle)
    return high


def _splits(change_total: int, base_total: int, failures: int) -> dict[int, float]:
    """For each share of the failures that the change could have, the logarithm of the number of ways."""
    shares = range(max(0, failures - base_total), min(failures, change_total) + 1)
    return {own: _log_comb(change_total, own) + _log_comb(base_total, failures - own) for own in shares}


def _log_comb(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def log_sum(logarithms: list[float]) -> float:
    """The logarithm of the sum of the numbers with these logarithms."""
    largest = max(logarithms)
    return largest + math.log(sum(math.exp(each - largest) for each in logarithms))
