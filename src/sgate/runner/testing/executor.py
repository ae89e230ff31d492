"""Runs whatever a feed gives, in as few processes as crashes and isolation allow."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from sgate.protocol.result import Failure
from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner.session import Session
from sgate.runner.testing.backlog import Backlog, Feed, Found
from sgate.runner.testing.failure_text import FailureText
from sgate.runner.testing.lists import Listed, ListEntry, apply_list
from sgate.runner.testing.masked_names import MaskedNames
from sgate.runner.testing.process import FrameworkProcess, TestTimeouts
from sgate.runner.testing.replay import Replay
from sgate.runner.testing.suite import CollectedTest, NameIndex


class Framework(Protocol):
    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        """Tell the executor what was `collected`, run the tests that it will `give`, and close `process`."""


@runtime_checkable
class Doubting(Protocol):
    """A feed that has some tests run again, because they were parted."""

    def replays(self) -> Generator[Replay, None, None]: ...


class Executor:
    def __init__(
        self,
        session: Session,
        tests: TestSettings,
        framework: Framework,
        entries: Sequence[ListEntry] | None,
        budget_s: float | None = None,
    ) -> None:
        self._session = session
        self._tests = tests
        self._framework = framework
        self._entries = entries
        self._deadline = None if budget_s is None else time.monotonic() + budget_s
        self._wording = FailureText(session)
        self._aliases = MaskedNames()  # a process knows tests by their own names, a feed by the public ones
        self._processes = 0
        self._feed: Feed
        self._backlog: Backlog | None = None
        self.found: Found | None = None  # pytest finds the tests in the process that goes on to run them
        self.failure: Failure | None = None  # of the last process that ended badly

    def drain(self, feed: Feed) -> None:
        """Stops early if a process gets nowhere, since the next would do the same."""
        self._drain(feed, self.found)
        if self.found and isinstance(feed, Doubting):
            with contextlib.closing(feed.replays()) as replays:
                for replay in replays:
                    self._drain(replay, replay.unisolated(self.found))

    def _drain(self, feed: Feed, found: Found | None) -> None:
        self._feed = feed
        self._backlog = Backlog(feed, found) if found else None
        while self._backlog is None or self._backlog.waiting():
            self._processes += 1
            process = FrameworkProcess(self._session, self._tests, self._limits(), self._record)
            self._framework.run(process, self)
            self.failure = process.failure or self.failure
            public = self._aliases.public
            failed = [
                public(test) for test, status in process.tally.settled.items() if status is TestStatus.FAILED
            ]
            if not (
                self._backlog and self._backlog.end_process(set(map(public, process.unfinished())), failed)
            ):
                return

    def collected(self, cases: Sequence[CollectedTest]) -> None:
        if self.found:
            return
        own, mask = [case.test for case in cases], self._session.mask
        self._aliases = MaskedNames(own, mask)
        public = self._aliases.public
        names = NameIndex(own, public, {case.test for case in cases if not case.family})
        cases = [
            replace(
                case,
                test=public(case.test),
                skip=case.skip and mask(case.skip),
                needs=tuple(map(public, case.needs)),
            )
            for case in cases
        ]
        if self._entries is None:
            listed = Listed({case.test for case in cases})
        else:
            listed = apply_list(self._entries, names)
        self.found = Found(cases, names, listed)
        self._backlog = Backlog(self._feed, self.found)

    def give(self, process: FrameworkProcess, most_chars: float = math.inf) -> list[str]:
        """More tests for a process; none when it is to end. `most_chars` roughly bounds their names."""
        assert self._backlog
        tests = [self._aliases.own(name) for name in self._backlog.give(most_chars)]
        process.given.update(dict.fromkeys(tests))
        return tests

    def is_whole_suite_next(self) -> bool:
        """Whether one process is to run every test that can run, in order, and so needs no list of them."""
        assert self._backlog
        return self._backlog.is_whole_suite_next()

    def spent(self, test: str) -> bool:
        """Whether the test has been given out here, or must not run."""
        return self._backlog is not None and self._aliases.public(test) in self._backlog.spent

    def _limits(self) -> TestTimeouts:
        left_s = None if self._deadline is None else max(self._deadline - time.monotonic(), 0.001)
        return TestTimeouts(self._timeout_s, left_s)

    def _timeout_s(self, test: str) -> float | None:
        listed_s = self._backlog.found.listed.timeouts_s if self._backlog else {}
        return listed_s.get(self._aliases.public(test)) or self._tests.timeout_s

    def _record(self, outcomes: Sequence[TestResult]) -> None:
        if outcomes:
            named = map(self._aliases.public_outcome, outcomes)
            self._feed.record([self._wording.finish(outcome, self._processes) for outcome in named])
