"""Holds back the skips that may be due to sharding, isolation, a crash or reuse, and plans their replay.

A test such as `if not connected: skip()` would otherwise hide its failure when it runs apart from another.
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
LEAST_BUDGET_WITH_WORKERS_S = 3


class HeldSkips:
    """Watches a shard's results, and holds each skip that a plain run might not have had."""

    def __init__(
        self,
        cases: Sequence[CollectedTest],
        reused: Collection[str] = (),
        *,
        share_process: bool,
        workers: int = 0,
    ) -> None:
        """`cases` are what a plain run would run, in order.

        `share_process` is false for tests that are programs, as CTest's, with only the workspace in common.
        With several `workers` a plain run keeps no order either, so only a file's earlier tests count.
        """
        self._cases = cases
        self._share_process = share_process
        self._position = {case.test: index for index, case in enumerate(cases)}
        self._process = 0
        self._seen: Counter[tuple[int, str]] = Counter()  # how many by worker and family, in this process
        self._as_plain = 0  # how many tests, from the first on, have run in the order of a plain run
        self._left_plain_order = False
        self._reused = reused
        self._as_before = 0  # how many tests, from the first on, are reused or have skipped themselves
        self._place_in_family: dict[str, int] = {}
        sizes: Counter[str] = Counter()
        for case in cases:
            self._place_in_family[case.test] = sizes[case.family]
            sizes[case.family] += 1
        self._with_family: list[TestResult] = []  # held skips that followed their family's earlier tests
        self._workers = workers
        self.held: dict[str, TestResult] = {}

    def note_taken(self, tests: Sequence[str]) -> None:
        if not self._share_process:  # its results may come in another order, under `-j` or DEPENDS
            for test in tests:
                self._track_order(test)

    def holds_back(self, result: TestResult) -> bool:
        """Whether this result is a skip to hold until a replay.

        It must be called for every result, in order.
        """
        test = result.test
        if test not in self._position or result.status is TestStatus.UNRUN:
            return False
        family = (result.worker * self._share_process, self._cases[self._position[test]].family)
        if self._share_process:
            if result.process != self._process:
                self._process, self._seen = result.process, Counter()
                self._as_plain, self._left_plain_order = 0, False
            self._track_order(test)
        self._seen[family] += 1
        self.held.pop(test, None)  # it has run again, for a test that needs it
        is_own_choice = result.status is TestStatus.SKIPPED and result.signature
        if self._is_as_before(result) or not is_own_choice:
            return False
        if self._position[test] < self._as_plain and self._workers < 2:
            return False
        is_with_family = self._seen[family] > self._place_in_family[test]
        if is_with_family and self._workers > 1:
            return False
        self.held[test] = result
        if is_with_family:
            self._with_family.append(result)
        return True

    def release(self) -> dict[str, TestResult]:
        """Return the held skips, and hold them no more."""
        held, self.held = self.held, {}
        return held

    def replay_order(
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
        fatal = {result.test for result in known if result.kind in ("crash", "hang")}
        cases = [case for case in self._cases if case.test not in fatal]
        if self._workers > 1:
            budget_s = max(LEAST_BUDGET_WITH_WORKERS_S, own_s / self._workers * BUDGET_OF_OWN_TIME)
            near = self._relatives(cases, list(self.held)).difference(isolated).union(self.held)
            chosen = _nearest([case for case in cases if case.test in near], self.held, seconds, budget_s)
        elif sum(seconds.values()) <= SHORT_SUITE_S:
            chosen = {case.test for case in cases}
        else:
            # Once a skip has been recorded with a reason, the many that give the same reason are trusted.
            trusted = _reasons([s for s in known if s.status is TestStatus.SKIPPED and s.signature])
            suspect = [test for test, skip in self.held.items() if trusted.isdisjoint(_reasons([skip]))]
            budget_s = max(LEAST_BUDGET_S, own_s * BUDGET_OF_OWN_TIME)
            shareable = [case for case in cases if case.test not in isolated or case.test in self.held]
            chosen = self._relatives(cases, suspect) | _nearest(shareable, set(suspect), seconds, budget_s)
        tests = [case.test for case in cases if case.test in chosen or case.test in self.held]
        return tests if chosen - self.held.keys() else []

    def _is_as_before(self, result: TestResult) -> bool:
        """Whether a result is a skip that the reused run had too: all tests before it are reused or skipped.

        Had the test failed there, the engine would not take its skip for a pass.
        """
        position = self._position[result.test]
        while self._as_before < position and self._cases[self._as_before].test in self._reused:
            self._as_before += 1
        as_before = bool(self._reused) and result.status is TestStatus.SKIPPED and position == self._as_before
        self._as_before += as_before
        return as_before

    def _track_order(self, test: str) -> None:
        self._left_plain_order = self._left_plain_order or self._position.get(test) != self._as_plain
        self._as_plain += not self._left_plain_order

    def _seconds(self, known: Sequence[TestResult], durations_s: Mapping[str, float]) -> dict[str, float]:
        measured = {**durations_s, **{each.test: each.seconds for each in (*known, *self.held.values())}}
        own = [measured[test] for test in self._position if test in measured]
        usual_s = sum(own) / len(own)
        return {test: measured.get(test, usual_s) for test in self._position}

    def _relatives(self, cases: Sequence[CollectedTest], suspect: Sequence[str]) -> set[str]:
        """The earlier tests in the suspect ones' files or suites, whatever they cost.

        Other parameters of the same function are left out.
        """
        trusted = _reasons(self._with_family)
        separated = {test for test in suspect if trusted.isdisjoint(_reasons([self.held[test]]))}
        later: dict[str, set[str]] = {}  # the separated tests' functions, by family
        relatives = set()
        for case in reversed(cases):
            function = _function(case.test)
            if later.get(case.family, {function}) != {function}:
                relatives.add(case.test)
            if case.test in separated:
                later.setdefault(case.family, set()).add(function)
        return relatives


def _nearest(
    cases: Sequence[CollectedTest], suspect: Collection[str], seconds: Mapping[str, float], budget_s: float
) -> set[str]:
    """As many as the budget allows of the tests that come shortly before a suspect one."""
    distances: dict[str, int] = {}
    distance = None
    for case in reversed(cases):
        if case.test in suspect:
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
    """The texts and locations of skips: two that share either have the same reason."""
    return {reason for skip in skips for reason in (skip.signature, skip.location) if reason}


def _function(test: str) -> str:
    """A test's name without pytest's parameters or gtest's number."""
    return re.sub(r"\[.*|/\d+$", "", test)
