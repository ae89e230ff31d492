"""Keeps count of one process's tests as its ranks start and end them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from sgate.protocol.testing.records import TestResult, TestStatus

# A launcher does not say how many ranks it starts. Those that come later than this can still fail a test.
RANKS_APPEAR_WITHIN_S = 10
_WORST_LAST = (TestStatus.SKIPPED, TestStatus.PASSED, TestStatus.FAILED)


class Tally:
    def __init__(self, *, several_ranks: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._several_ranks = several_ranks
        self._clock = clock
        self._ranks = 1
        self._first_start: float | None = None
        self._starts: Counter[str] = Counter()
        self._ends: Counter[str] = Counter()
        self._running: dict[str, float] = {}  # since when
        self._open: dict[str, TestResult] = {}  # ended on some rank, and not yet given out
        self.settled: dict[str, TestStatus] = {}

    def start(self, test: str) -> None:
        self._starts[test] += 1
        self._running[test] = self._clock()
        if self._first_start is None:
            self._first_start = self._clock()
        if self._several_ranks:
            self._ranks = max(self._ranks, self._starts[test])

    def restart(self, test: str) -> None:
        """The framework tries the test again, and the try so far does not count."""
        self._running[test] = self._clock()

    def end(self, outcome: TestResult) -> None:
        """An end without a start, such as a summary's line, is ignored."""
        test = outcome.test
        if test not in self._running:
            return
        self._ends[test] += 1
        if self._ends[test] == self._starts[test]:
            del self._running[test]
        earlier = self._open.get(test, outcome)
        worst = max(earlier, outcome, key=lambda each: _WORST_LAST.index(each.status))
        self._open[test] = replace(worst, seconds=max(earlier.seconds, outcome.seconds))

    def running_s(self) -> dict[str, float]:
        """How long each unfinished test has run."""
        now = self._clock()
        return {test: now - since for test, since in self._running.items()}

    def settle(self, *, ended: bool = False) -> list[TestResult]:
        """The results that are new and that every rank has given. Once `ended`, one failure is enough."""
        if self._first_start is None:
            return []
        if self._several_ranks and not ended and self._clock() < self._first_start + RANKS_APPEAR_WITHIN_S:
            return []
        news = []
        for test, outcome in list(self._open.items()):
            failed = outcome.status is TestStatus.FAILED
            if (self._ends[test] >= self._ranks and test not in self._running) or (ended and failed):
                del self._open[test]
                if test not in self.settled or (failed and self.settled[test] is not TestStatus.FAILED):
                    self.settled[test] = outcome.status
                    news.append(outcome)
        return news
