"""Holds back the skips that may be due to sharding, isolation, a crash or reuse, and plans their replay.

A test such as `if not connected: skip()` would else hide its failure whenever it is parted from another.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.testing.suite import CollectedTest

SHORT_SUITE_S = 30  # is replayed in full
LEAST_BUDGET_S = 10
BUDGET_OF_OWN_TIME = 1 / 5


class Skips:
    def __init__(
        self, plain: Sequence[CollectedTest], reused: Collection[str] = (), *, share_process: bool
    ) -> None:
        """`plain` is what a plain run would run. Under CTest, tests have only the workspace in common."""
        self._plain = plain
        self._share_process = share_process
        self._position = {case.test: index for index, case in enumerate(plain)}
        self._process = 0
        self._had: Counter[str] = Counter()  # how many of each family, in this process
        self._as_plain = 0  # how many tests have run as in a plain run, from its first on
        self._strayed = False
        self._reused = reused
        self._as_before = 0  # how many tests, from the first on, are reused or have skipped themselves
        self._place_in_family: dict[str, int] = {}
        sizes: Counter[str] = Counter()
        for case in plain:
            self._place_in_family[case.test] = sizes[case.family]
            sizes[case.family] += 1
        self._with_family: list[TestResult] = []  # the held skips that came after all their family's earlier
        self.held: dict[str, TestResult] = {}

    def note_taken(self, tests: Sequence[str]) -> None:
        if not self._share_process:  # its results may come in another order, under `-j` or DEPENDS
            for test in tests:
                self._follow(test)

    def holds_back(self, outcome: TestResult) -> bool:
        """Is told every outcome, in order."""
        test = outcome.test
        if test not in self._position:
            return False
        family = self._plain[self._position[test]].family
        if self._share_process:
            if outcome.process != self._process:
                self._process, self._had, self._as_plain, self._strayed = outcome.process, Counter(), 0, False
            self._follow(test)
        self._had[family] += 1
        self.held.pop(test, None)  # it has run again, for a test that needs it
        is_own_choice = outcome.status is TestStatus.SKIPPED and outcome.signature
        if self._is_as_before(outcome) or not is_own_choice or self._position[test] < self._as_plain:
            return False
        self.held[test] = outcome
        if self._had[family] > self._place_in_family[test]:
            self._with_family.append(outcome)
        return True

    def release(self) -> dict[str, TestResult]:
        """The held skips, which are then held no more."""
        held, self.held = self.held, {}
        return held

    def scene(
        self,
        known: Sequence[TestResult],
        durations_s: Mapping[str, float],
        own_s: float,
        isolated: Collection[str],
    ) -> list[str]:
        """The held tests and those to run with them, in order; nothing if a replay could tell nothing.

        `known` are all shards' results so far, and `own_s` is how long this one's tests took.
        """
        seconds = self._seconds(known, durations_s)
        fatal = {each.test for each in known if each.kind in ("crash", "hang")}
        plain = [case for case in self._plain if case.test not in fatal]
        if sum(seconds.values()) <= SHORT_SUITE_S:
            chosen = {case.test for case in plain}
        else:
            # Where one test is known to skip for a reason, the many that give the same are believed.
            honest = _reasons(
                [each for each in known if each.status is TestStatus.SKIPPED and each.signature]
            )
            doubted = [test for test, skip in self.held.items() if honest.isdisjoint(_reasons([skip]))]
            budget_s = max(LEAST_BUDGET_S, own_s * BUDGET_OF_OWN_TIME)
            shareable = [case for case in plain if case.test not in isolated or case.test in self.held]
            chosen = self._relatives(plain, doubted) | _nearest(shareable, set(doubted), seconds, budget_s)
        tests = [case.test for case in plain if case.test in chosen or case.test in self.held]
        return tests if chosen - self.held.keys() else []

    def _is_as_before(self, outcome: TestResult) -> bool:
        """Whether it is a skip that had its chance in the reused run, where all before it went as now.

        Had the test failed there, the engine would not take its skip for a pass.
        """
        position = self._position[outcome.test]
        while self._as_before < position and self._plain[self._as_before].test in self._reused:
            self._as_before += 1
        as_before = (
            bool(self._reused) and outcome.status is TestStatus.SKIPPED and position == self._as_before
        )
        self._as_before += as_before
        return as_before

    def _follow(self, test: str) -> None:
        self._strayed = self._strayed or self._position.get(test) != self._as_plain
        self._as_plain += not self._strayed

    def _seconds(self, known: Sequence[TestResult], durations_s: Mapping[str, float]) -> dict[str, float]:
        measured = {**durations_s, **{each.test: each.seconds for each in (*known, *self.held.values())}}
        own = [measured[test] for test in self._position if test in measured]
        usual_s = sum(own) / len(own)
        return {test: measured.get(test, usual_s) for test in self._position}

    def _relatives(self, plain: Sequence[CollectedTest], doubted: Sequence[str]) -> set[str]:
        """The earlier tests of their files or suites, whatever they cost, but for other parameters' cases."""
        honest = _reasons(self._with_family)
        parted = {test for test in doubted if honest.isdisjoint(_reasons([self.held[test]]))}
        later: dict[str, set[str]] = {}  # the parted tests' functions, by family
        relatives = set()
        for case in reversed(plain):
            function = _function(case.test)
            if later.get(case.family, {function}) != {function}:
                relatives.add(case.test)
            if case.test in parted:
                later.setdefault(case.family, set()).add(function)
        return relatives


def _nearest(
    plain: Sequence[CollectedTest], doubted: Collection[str], seconds: Mapping[str, float], budget_s: float
) -> set[str]:
    """As many as the budget allows of the tests that come shortly before a doubted one."""
    distances: dict[str, int] = {}
    distance = None
    for case in reversed(plain):
        if case.test in doubted:
            distance = 0
        elif distance is not None:
            distances[case.test] = distance = distance + 1
    nearest = set()
    for test in sorted(distances, key=distances.__getitem__):
        if seconds[test] <= budget_s:
            budget_s -= seconds[test]
            nearest.add(test)
    return nearest


def _reasons(skips: Sequence[TestResult]) -> set[str]:
    """Two skips have one reason if they have the same words or come from the same line."""
    return {reason for skip in skips for reason in (skip.signature, skip.location) if reason}


def _function(test: str) -> str:
    """Without pytest's parameters or gtest's number."""
    return re.sub(r"\[.*|/\d+$", "", test)
