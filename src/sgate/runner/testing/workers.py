"""Deals the tests of one process out to its workers, such as pytest-xdist's."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from sgate.protocol.testing.timeline import cut_to
from sgate.runner.testing.pending import CollectedSuite, Spread
from sgate.runner.testing.sharding.batches import unsplittable_groups
from sgate.runner.testing.sharding.splitting import WORTH_SAVING_S
from sgate.runner.testing.suite import ONE_SHARD, CollectedTest

BATCHES_A_SHARE = 4  # a batch has this part of a worker's share of what is left, as xdist's first ones have
SHORT_BATCH_S = 2  # is not cut for its time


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
        if any(span.worker > self._count for span in timeline):  # a base with fewer keeps to its own order
            timeline = tuple(sorted(timeline, key=lambda span: self._suite.position[span.test]))
        slot_of = {span.test: (span.worker - 1) % self._count for span in timeline}
        for span in timeline:
            self._fixed.setdefault(slot_of[span.test], []).append(span.test)
            self.start_s[span.test] = span.start_s
        if self._spread.in_order or self._count == 1:
            others = [test for test in tests if test not in slot_of]
            self._free.extend([others] if others else [])
            return
        parts = []
        for part in _parts(list(filter(None, map(self._suite.case, tests)))):
            slots = [slot_of[test] for test in part if test in slot_of]
            if slots:  # the timeline may end within a part
                self._fixed[slots[-1]] += [test for test in part if test not in slot_of]
            else:
                parts.append(part)
        self._free.extend(worker_batches(parts, self._spread.durations_s, self._count))


def _parts(cases: Sequence[CollectedTest]) -> list[list[str]]:
    """The tests in order, with those that must share a worker in one list."""
    cases = [
        replace(case, dependency_keys=tuple(key for key in case.dependency_keys if key != ONE_SHARD))
        for case in cases
    ]
    group_of = unsplittable_groups(cases)
    groups = ((case.test, group_of.get(case.test, [case.test])) for case in cases)
    return [tests for test, tests in groups if tests[0] == test]


def worker_batches(
    parts: Sequence[list[str]], durations_s: Mapping[str, float], count: int
) -> list[list[str]]:
    """Join parts into batches for `count` workers, in order, much as xdist's `load` does.

    So a test has the neighbours that it has in a plain run. Only what would end much too late goes first.
    """
    known = [durations_s[test] for tests in parts for test in tests if test in durations_s]
    usual_s = sum(known) / len(known) if known else 1
    timed = [(sum(durations_s.get(test, usual_s) for test in tests), tests) for tests in parts]
    left_s = after_s = sum(seconds for seconds, _ in timed)
    late: list[tuple[float, list[str]]] = []
    in_order: deque[tuple[float, list[str]]] = deque()
    for seconds, tests in timed:
        after_s -= seconds
        is_late = seconds - usual_s - after_s / (count - 1) >= WORTH_SAVING_S
        (late if is_late else in_order).append((seconds, list(tests)))
        left_s -= seconds * is_late
    batches = [tests for _, tests in sorted(late, key=lambda each: -each[0])]
    left, cuts = sum(len(tests) for _, tests in in_order), count * BATCHES_A_SHARE
    first_size = max(left // cuts, 2 if left >= 2 * count else 1)
    while in_order:
        size, most_s = first_size if len(batches) < count else left // cuts, max(left_s / cuts, SHORT_BATCH_S)
        batch_s, batch = in_order.popleft()
        while in_order and len(batch) + len(in_order[0][1]) <= size and batch_s + in_order[0][0] <= most_s:
            seconds, tests = in_order.popleft()
            batch_s += seconds
            batch += tests
        batches.append(batch)
        left, left_s = left - len(batch), left_s - batch_s
    return batches
