"""The tests that this attempt has taken on and not yet run."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

from sgate.protocol.testing.records import TestResult
from sgate.runner.testing.lists import Listed
from sgate.runner.testing.suite import CollectedTest, NameIndex


@dataclass(frozen=True)
class Found:
    cases: Sequence[CollectedTest]
    names: NameIndex
    listed: Listed  # every test, if there is no list

    @cached_property
    def position(self) -> dict[str, int]:
        return {case.test: index for index, case in enumerate(self.cases)}

    def case(self, test: str) -> CollectedTest | None:
        return self.cases[self.position[test]] if test in self.position else None


class Feed(Protocol):
    """Where tests come from and results go: the job's queue, or one trial."""

    def begin(self, found: Found) -> Collection[str]:
        """Called once, before the first `take`. Returns the tests that must not run."""

    def take(self) -> Sequence[str]:
        """The next batch; empty when there is none."""

    def record(self, outcomes: Sequence[TestResult]) -> None:
        """Also of the tests that had to run first because those that were taken need them."""


@runtime_checkable
class Staging(Protocol):
    """A feed with batches that must end their process, since a later test could undo what they leave."""

    def ends_process(self) -> bool:
        """Whether the batch that was taken last does."""


class Backlog:
    def __init__(self, feed: Feed, found: Found) -> None:
        self.found = found
        self._feed = feed
        self._isolated = found.listed.isolated
        self._waiting: deque[str] = deque()
        self._barred = set(feed.begin(found))
        self._taken: dict[str, None] = {}  # from the feed, for the present process
        self._needed: set[str] = set()  # by those
        self.spent = set(self._barred)  # given to a process, or barred

    def waiting(self) -> int:
        """How many tests are left of the present batch, or else are in the next."""
        if not self._waiting:
            self._waiting.extend(self._feed.take())
        return len(self._waiting)

    def is_whole_suite_next(self) -> bool:
        runnable = [case.test for case in self.found.cases if case.skip is None]
        return not self._isolated and self.waiting() == len(runnable) and list(self._waiting) == runnable

    def give(self, most_chars: float) -> list[str]:
        """More tests for the present process, each after those that it needs."""
        if (
            self._taken
            and not self._waiting
            and isinstance(self._feed, Staging)
            and self._feed.ends_process()
        ):
            return []
        if next(iter(self._taken), None) in self._isolated or not self.waiting():
            return []
        tests: list[str] = []
        while self._waiting and most_chars > 0 and not (self._taken and self._waiting[0] in self._isolated):
            test = self._waiting.popleft()
            if test not in self._needed:
                tests += [*self._needs(test), test]
            self._taken[test] = None
            most_chars = 0 if test in self._isolated else most_chars - len(test) - 1
        self.spent.update(tests)
        return tests

    def end_process(self, unfinished: Collection[str], failed: Collection[str]) -> bool:
        """Take back what it did not finish. Whether it got anywhere."""
        back = [test for test in self._taken if test in unfinished]
        got_anywhere = bool(failed) or len(back) < len(self._taken)
        self._waiting.extendleft(reversed(back))
        self._barred.update(failed)  # what needs these skips itself, as in a plain run
        self._taken, self._needed = {}, set()
        return got_anywhere

    def _needs(self, test: str) -> list[str]:
        """Those that the process has not had."""
        tests = [test]
        for each in tests:  # grows
            case = self.found.case(each)
            for need in case.needs if case else ():
                if not (need in self._taken or need in self._needed or need in self._barred):
                    self._needed.add(need)
                    tests.append(need)
        return sorted(tests[1:], key=self.found.position.__getitem__)
