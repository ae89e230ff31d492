"""Deals the tests of one process out to its workers, such as pytest-xdist's."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from sgate.protocol.testing.timeline import cut_to
from sgate.runner.testing.pending import CollectedSuite, Spread
from sgate.runner.testing.sharding.batches import make_batches
from sgate.runner.testing.suite import ONE_SHARD

# Batches are cut as for twice as many shards, since a worker's next one costs next to nothing.
FINER = 2


class Dealer:
    """Cuts what a process is given into smaller batches, which its workers take as they become free.

    Workers have slots, from 0, and a crashed worker's replacement has its slot. `count` is how many a whole
    run has, and `take` returns the process's next tests.
    """

    def __init__(
        self, suite: CollectedSuite, spread: Spread, count: int, take: Callable[[], Sequence[str]]
    ) -> None:
        self._suite = suite
        self._spread = spread
        self._count = count
        self._take = take
        self._free: deque[Sequence[str]] = deque()  # for any worker
        self._fixed: dict[int, list[str]] = {}  # by slot
        self._dealt: dict[int, dict[str, None]] = {}  # by slot, to its present worker
        self._given: set[str] = set()
        self._failed: Collection[str] = ()
        self.start_s: dict[str, float] = {}  # of the tests that keep to a timeline

    def deal(self, slot: int) -> list[str]:
        """A worker's next tests, each after those that it needs; none if it is to end."""
        while not (self._free or slot in self._fixed) and (tests := self._take()):
            self._cut(tests)
        batch = self._fixed.pop(slot, None) or (self._free.popleft() if self._free else ())
        dealt = self._dealt.setdefault(slot, {})
        before = len(dealt)
        for test in batch:
            needs = self._suite.needs(test, lambda need: need in self._given and need not in dealt)
            dealt.update(dict.fromkeys([*(need for need in needs if need not in self._failed), test]))
        return list(dealt)[before:]

    def take_back(self, slot: int, finished: Collection[str], failed: Collection[str]) -> None:
        """Keep what a lost worker has left undone for the next that asks."""
        self._failed = failed  # what needs these skips itself, as in a plain run
        if left := [test for test in self._dealt.pop(slot, ()) if test not in finished]:
            self._free.appendleft(left)
            for test in left:
                self.start_s.pop(test, None)

    def _cut(self, tests: Sequence[str]) -> None:
        self._given.update(tests)
        timeline = cut_to(self._spread.timeline, set(tests))
        for span in timeline:
            self._fixed.setdefault((span.worker - 1) % self._count, []).append(span.test)
            self.start_s[span.test] = span.start_s
        others = [test for test in tests if test not in self.start_s]
        if self._spread.in_order or self._count == 1:
            self._free.extend([others] if others else [])
            return
        cases = [
            replace(case, dependency_keys=tuple(key for key in case.dependency_keys if key != ONE_SHARD))
            for case in filter(None, map(self._suite.case, others))
        ]
        self._free.extend(make_batches(cases, self._spread.durations_s, self._count * FINER))
