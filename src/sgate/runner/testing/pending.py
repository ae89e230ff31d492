"""The tests that an attempt has taken and not yet run, and the interface through which it takes them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from sgate.protocol.testing.records import TestResult
from sgate.protocol.testing.timeline import TestSpan
from sgate.runner.testing.lists import ListedTests
from sgate.runner.testing.suite import CollectedTest, NameIndex


@dataclass(frozen=True)
class CollectedSuite:
    """The suite as its framework collected it, with what the job's `list` says about it."""

    cases: Sequence[CollectedTest]
    names: NameIndex
    listed: ListedTests  # every test, if there is no list
    workers: int = 0  # how many a process has, which take its tests from a `Dealer`

    @cached_property
    def position(self) -> dict[str, int]:
        return {case.test: index for index, case in enumerate(self.cases)}

    def case(self, test: str) -> CollectedTest | None:
        return self.cases[self.position[test]] if test in self.position else None

    def needs(self, test: str, is_due: Callable[[str], bool]) -> list[str]:
        """The due tests that must run before this one, directly or through one another, in order."""
        tests, seen = [test], {test}
        for name in tests:  # grows meanwhile
            case = self.case(name)
            for need in case.needs if case else ():
                if need not in seen and is_due(need):
                    seen.add(need)
                    tests.append(need)
        return sorted(tests[1:], key=self.position.__getitem__)


@dataclass(frozen=True)
class Spread:
    """How a provider's tests are to be spread over the workers of a process, if it has any."""

    timeline: Sequence[TestSpan] = ()  # these run in the same workers and at the same times as before
    in_order: bool = False  # the others run in one worker, and not in whichever is free
    durations_s: Mapping[str, float] = field(default_factory=dict)


class BatchProvider(Protocol):
    """Supplies an executor with batches of tests, and takes their results: a shard, a replay or a trial."""

    def begin(self, suite: CollectedSuite) -> Collection[str]:
        """Called once, before the first `take`. Returns the tests that must not run."""

    def take(self) -> Sequence[str]:
        """The next batch; empty when there is none."""

    def record(self, results: Sequence[TestResult]) -> None:
        """Take results, also those of tests that ran only because the tests that were taken need them."""

    def ends_process(self) -> bool:
        """Whether the process must end after the last batch: a later test could undo what that leaves."""
        return False

    def spread(self) -> Spread:
        """May be called before `begin`."""
        return Spread()


class PendingTests:
    """Hands a provider's tests to one process after another.

    It puts a test's prerequisites before it, keeps isolated tests alone, and takes back what a process left
    unfinished.
    """

    def __init__(self, provider: BatchProvider, suite: CollectedSuite) -> None:
        self.suite = suite
        self._provider = provider
        self._isolated = suite.listed.isolated
        self._waiting: deque[str] = deque()
        self._excluded = set(provider.begin(suite))
        self._taken: dict[str, None] = {}  # from the provider, for the present process
        self._needed: set[str] = set()  # the tests that those need
        self.handed_out = set(self._excluded)  # given to a process, or excluded

    def waiting(self) -> int:
        """How many tests are left of the present batch, or else are in the next."""
        if not self._waiting:
            self._waiting.extend(self._provider.take())
        return len(self._waiting)

    def is_whole_suite_next(self) -> bool:
        runnable = [case.test for case in self.suite.cases if case.skip is None]
        return not self._isolated and self.waiting() == len(runnable) and list(self._waiting) == runnable

    def is_isolated_next(self) -> bool:
        return bool(self._waiting) and self._waiting[0] in self._isolated

    def give(self, most_chars: float, chars_of: Callable[[str], int] = len) -> list[str]:
        """More tests for the present process, each after those that it needs; none if it is to end."""
        is_batch_over = self._taken and not self._waiting
        if is_batch_over and self._provider.ends_process():
            return []
        if next(iter(self._taken), None) in self._isolated or not self.waiting():
            return []
        tests: list[str] = []
        while self._waiting and most_chars > 0 and not (self._taken and self._waiting[0] in self._isolated):
            test = self._waiting.popleft()
            if test not in self._needed:
                tests += [*self._needs(test), test]
            self._taken[test] = None
            most_chars = 0 if test in self._isolated else most_chars - chars_of(test) - 1
        self.handed_out.update(tests)
        return tests

    def end_process(self, unfinished: Collection[str], failed: Collection[str]) -> bool:
        """Take back the tests that the process did not finish, and return whether it made any progress."""
        back = [test for test in self._taken if test in unfinished]
        progressed = bool(failed) or len(back) < len(self._taken)
        self._waiting.extendleft(reversed(back))
        self._excluded.update(failed)  # what needs these skips itself, as in a plain run
        self._taken, self._needed = {}, set()
        return progressed

    def _needs(self, test: str) -> list[str]:
        """The tests that must run before this one and that the process has not had, in the suite's order."""
        had = (self._taken, self._needed, self._excluded)
        needs = self.suite.needs(test, lambda need: not any(need in tests for tests in had))
        self._needed.update(needs)
        return needs
