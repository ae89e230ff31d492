"""Cuts the tests into batches that keep dependent tests together and let shards end at the same time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sgate.runner.testing.suite import SERIAL_LOCK, CollectedTest

# A shard's share is its part of the tests' time. Batches shrink as the queue empties, but only so far.
PART_OF_SHARE_LEFT = 1 / 2
SMALLEST_PART_OF_SHARE = 1 / 25
SHORTEST_TEST_S = 0.001


def dependency_groups(cases: Sequence[CollectedTest]) -> dict[str, list[str]]:
    """For each test that depends on another, or that another depends on: all such tests, in order."""
    return _connected(cases, lambda case: case.dependency_keys)


def unsplittable_groups(cases: Sequence[CollectedTest]) -> dict[str, list[str]]:
    """For each test that must share a batch with some other: all such tests, in order."""
    return _connected(cases, lambda case: filter(None, (case.group, *case.dependency_keys, *case.locks)))


def _connected(
    cases: Sequence[CollectedTest], keys: Callable[[CollectedTest], Iterable[str]]
) -> dict[str, list[str]]:
    """For each test, those that `needs` or a shared key connect it to, by union-find. Loners are left out."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while leaders.setdefault(name, name) != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for case in cases:
        for other in (*case.needs, *(f"\0{key}" for key in keys(case))):
            leaders[leader(other)] = leader(case.test)
    groups: dict[str, list[str]] = {}
    for case in cases:
        if case.test in leaders:
            groups.setdefault(leader(case.test), []).append(case.test)
    return {test: tests for tests in groups.values() if len(tests) > 1 for test in tests}


@dataclass
class _TimedTests:
    tests: list[str] = field(default_factory=list)
    seconds: float = 0

    def add(self, other: _TimedTests) -> None:
        self.tests += other.tests
        self.seconds += other.seconds


@dataclass(eq=False)
class _Family:
    """The tests of one file or suite, which stay in one batch unless they are too long for it."""

    parts: deque[_TimedTests] = field(default_factory=deque)  # that cannot be cut, and are in no batch yet
    seconds: float = 0

    def move(self, batch: _TimedTests, size_s: float) -> None:
        """Move as many parts into the batch as fit in `size_s`, and at least one if it is empty."""
        while self.parts and (not batch.tests or batch.seconds + self.parts[0].seconds <= size_s):
            self.seconds -= self.parts[0].seconds
            batch.add(self.parts.popleft())


def make_batches(
    cases: Sequence[CollectedTest],
    durations_s: Mapping[str, float],
    shards: int,
    isolated: Collection[str] = (),
) -> tuple[tuple[str, ...], ...]:
    """Cut the tests into batches, in the order in which shards are to take them.

    Isolated tests come first. The rest keep the framework's order, but for what would end too late.
    """
    known = [durations_s[case.test] for case in cases if case.test in durations_s]
    usual_s = sum(known) / len(known) if known else 1
    seconds = {case.test: max(durations_s.get(case.test, usual_s), SHORTEST_TEST_S) for case in cases}
    dependent = dependency_groups(cases) if isolated else {}
    alone = {c.test: None for c in cases if c.test in isolated and c.test not in dependent and not c.locks}
    others = [case for case in cases if case.test not in alone]
    if shards == 1:
        return ((*alone, *(case.test for case in others)),) if cases else ()
    group_of = unsplittable_groups(others)
    # The batch of serial tests keeps the node's other shards waiting, so nothing is added to it.
    serial = next((group_of.get(case.test, [case.test]) for case in others if SERIAL_LOCK in case.locks), [])
    apart = set(serial)
    cut = _cut(_families([case for case in others if case.test not in apart], group_of, seconds), shards)
    position = {test: index for index, test in enumerate(seconds)}
    batches = (sorted(batch.tests, key=position.__getitem__) for batch in cut)
    singles = ([test] for test in sorted(alone, key=lambda test: -seconds[test]))
    return tuple(tuple(batch) for batch in (serial, *singles, *batches) if batch)


def _families(
    cases: Sequence[CollectedTest], group_of: Mapping[str, list[str]], seconds: Mapping[str, float]
) -> list[_Family]:
    families: dict[str, _Family] = {}
    for case in cases:
        tests = group_of.get(case.test, [case.test])
        if tests[0] == case.test:
            family = families.setdefault(case.family, _Family())
            family.parts.append(_TimedTests(tests, sum(seconds[test] for test in tests)))
            family.seconds += family.parts[-1].seconds
    return list(families.values())


def _cut(families: list[_Family], shards: int) -> list[_TimedTests]:
    """Pack the families into batches of falling size, the longest first."""
    left_s = sum(family.seconds for family in families)
    smallest_s = left_s / shards * SMALLEST_PART_OF_SHARE
    in_order, by_length = deque(families), deque(sorted(families, key=lambda family: -family.seconds))
    batches: list[tuple[float, _TimedTests]] = []
    while longest := _first(by_length):
        size_s = max(left_s / shards * PART_OF_SHARE_LEFT, smallest_s)
        next_size_s = max((left_s - size_s) / shards * PART_OF_SHARE_LEFT, smallest_s)
        # A family jumps the queue rather than be cut. Only one that is too long for any batch left is cut.
        waiting = by_length if longest.seconds > next_size_s else in_order
        batch = _TimedTests()
        while (family := _first(waiting)) and (not batch.tests or batch.seconds + family.seconds <= size_s):
            family.move(batch, size_s)
            if family.parts:
                break
        batches.append((max(size_s, batch.seconds), batch))
        left_s -= batch.seconds
    return [batch for _, batch in sorted(batches, key=lambda each: -each[0])]


def _first(families: deque[_Family]) -> _Family | None:
    while families and not families[0].parts:
        families.popleft()
    return families[0] if families else None
