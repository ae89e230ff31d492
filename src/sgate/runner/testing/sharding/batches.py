"""Cuts the tests into batches that keep linked tests together and let shards end at the same time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sgate.runner.testing.suite import SERIAL, CollectedTest

PART_OF_SHARE_LEFT = 1 / 2
SMALLEST_PART_OF_SHARE = 1 / 25
SHORTEST_TEST_S = 0.001


def chains(cases: Sequence[CollectedTest]) -> dict[str, list[str]]:
    """For each test that depends on another, or that another depends on: all such tests, in order."""
    return _sets(cases, lambda case: case.links)


def parts(cases: Sequence[CollectedTest]) -> dict[str, list[str]]:
    """For each test that may not be parted from some other: all such tests, in order."""
    return _sets(cases, lambda case: filter(None, (case.group, *case.links, *case.locks)))


def _sets(
    cases: Sequence[CollectedTest], words: Callable[[CollectedTest], Iterable[str]]
) -> dict[str, list[str]]:
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while leaders.setdefault(name, name) != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for case in cases:
        for other in (*case.needs, *(f"\0{word}" for word in words(case))):
            leaders[leader(other)] = leader(case.test)
    sets: dict[str, list[str]] = {}
    for case in cases:
        if case.test in leaders:
            sets.setdefault(leader(case.test), []).append(case.test)
    return {test: tests for tests in sets.values() if len(tests) > 1 for test in tests}


@dataclass
class _Bundle:
    tests: list[str] = field(default_factory=list)
    seconds: float = 0

    def add(self, other: _Bundle) -> None:
        self.tests += other.tests
        self.seconds += other.seconds


@dataclass(eq=False)
class _Family:
    parts: deque[_Bundle] = field(default_factory=deque)  # that cannot be cut, and are in no batch yet
    seconds: float = 0

    def move(self, batch: _Bundle, size_s: float) -> None:
        """As many parts as fit, and at least one."""
        while self.parts and (not batch.tests or batch.seconds + self.parts[0].seconds <= size_s):
            self.seconds -= self.parts[0].seconds
            batch.add(self.parts.popleft())


def make_batches(
    cases: Sequence[CollectedTest],
    durations_s: Mapping[str, float],
    shards: int,
    isolated: Collection[str] = (),
) -> tuple[tuple[str, ...], ...]:
    """Isolated tests come first. The rest keep the framework's order, but for what would end too late."""
    known = [durations_s[case.test] for case in cases if case.test in durations_s]
    usual_s = sum(known) / len(known) if known else 1
    seconds = {case.test: max(durations_s.get(case.test, usual_s), SHORTEST_TEST_S) for case in cases}
    chained = chains(cases) if isolated else {}
    alone = {c.test: None for c in cases if c.test in isolated and c.test not in chained and not c.locks}
    others = [case for case in cases if case.test not in alone]
    if shards == 1:
        return ((*alone, *(case.test for case in others)),) if cases else ()
    part_of = parts(others)
    # It keeps the node's other shards waiting, so nothing is added to it.
    serial = next((part_of.get(case.test, [case.test]) for case in others if SERIAL in case.locks), [])
    apart = set(serial)
    bundles = _cut(_families([case for case in others if case.test not in apart], part_of, seconds), shards)
    position = {test: index for index, test in enumerate(seconds)}
    batches = (sorted(bundle.tests, key=position.__getitem__) for bundle in bundles)
    singles = ([test] for test in sorted(alone, key=lambda test: -seconds[test]))
    return tuple(tuple(batch) for batch in (serial, *singles, *batches) if batch)


def _families(
    cases: Sequence[CollectedTest], part_of: Mapping[str, list[str]], seconds: Mapping[str, float]
) -> list[_Family]:
    families: dict[str, _Family] = {}
    for case in cases:
        tests = part_of.get(case.test, [case.test])
        if tests[0] == case.test:
            family = families.setdefault(case.family, _Family())
            family.parts.append(_Bundle(tests, sum(seconds[test] for test in tests)))
            family.seconds += family.parts[-1].seconds
    return list(families.values())


def _cut(families: list[_Family], shards: int) -> list[_Bundle]:
    left_s = sum(family.seconds for family in families)
    smallest_s = left_s / shards * SMALLEST_PART_OF_SHARE
    in_order, by_length = deque(families), deque(sorted(families, key=lambda family: -family.seconds))
    batches: list[tuple[float, _Bundle]] = []
    while longest := _first(by_length):
        size_s = max(left_s / shards * PART_OF_SHARE_LEFT, smallest_s)
        next_size_s = max((left_s - size_s) / shards * PART_OF_SHARE_LEFT, smallest_s)
        # A family jumps the queue rather than be cut. Only one that is too long for any batch left is cut.
        waiting = by_length if longest.seconds > next_size_s else in_order
        batch = _Bundle()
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
