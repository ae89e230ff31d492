"""Runs a provider's batches of tests, in as few processes as crashes and isolation allow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.result import Failure
from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.protocol.testing.sizes import TooLarge, check_tests
from sgate.runner import clock
from sgate.runner.failure import config_error
from sgate.runner.session import Session
from sgate.runner.testing.failure_text import MESSAGE_CHARS, FailureText
from sgate.runner.testing.lists import ListedTests, ListEntry, apply_list
from sgate.runner.testing.pending import BatchProvider, CollectedSuite, PendingTests, Spread
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.suite import CollectedTest, MaskedNames, NameIndex


class Framework(Protocol):
    """The adapter of one test framework. Each lies in `frameworks/`."""

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        """Tell the executor what was `collected`, run the tests that it will `give`, and close `process`."""


class Executor:
    """Starts framework processes until a provider's tests have all run, and passes their results back.

    `entries` is the job's `list`, if it has one. `budget_s` limits all processes together, for an experiment.
    """

    def __init__(
        self,
        session: Session,
        settings: TestSettings,
        framework: Framework,
        entries: Sequence[ListEntry] | None,
        budget_s: float | None = None,
    ) -> None:
        self._session = session
        self._settings = settings
        self._framework = framework
        self._entries = entries
        self._deadline = None if budget_s is None else clock.now() + budget_s
        self._failure_text = FailureText(session)
        self.masked = MaskedNames()  # a process uses tests' own names, a provider the public ones
        self._processes = 0
        self._provider: BatchProvider
        self._pending: PendingTests | None = None
        self.suite: CollectedSuite | None = None  # pytest collects in the process that then runs the tests
        self.failure: Failure | None = None  # of the last process that ended badly

    def drain(self, provider: BatchProvider, suite: CollectedSuite | None = None) -> None:
        """Run all of the provider's tests. `suite` replaces the collected one, to change their options.

        Stops early if a process makes no progress, since the next would do the same.
        """
        self._provider, suite = provider, suite or self.suite
        self._pending = PendingTests(provider, suite) if suite else None
        while self._pending is None or self._pending.waiting():
            self._processes += 1
            left_s = None if self._deadline is None else max(self._deadline - clock.now(), 0.001)
            process = FrameworkProcess(self._session, self._settings, self._timeout_s, left_s, self._record)
            self._framework.run(process, self)
            self.failure = process.failure or self.failure
            public, settled = self.masked.public, process.tracker.settled
            failed = [public(test) for test, status in settled.items() if status is TestStatus.FAILED]
            unfinished = set(map(public, process.unfinished()))
            if not (self._pending and self._pending.end_process(unfinished, failed)):
                return

    def collected(self, cases: Sequence[CollectedTest], workers: int = 0) -> None:
        """Take the tests that the framework found, and its number of workers. Only the first call counts."""
        if self.suite:
            return
        own, mask = [case.test for case in cases], self._session.mask
        try:
            check_tests(len(own), sum(map(len, own)))
        except TooLarge as error:
            raise config_error(TESTS_TAG, f"`tests.{self._settings.runner}` {error}.", error.fix) from None
        self.masked = MaskedNames(own, mask)
        public = self.masked.public
        names = NameIndex(own, public, {case.test for case in cases if not case.family})
        cases = [
            replace(
                case,
                test=public(case.test),
                skip=case.skip and mask(case.skip)[:MESSAGE_CHARS],
                needs=tuple(map(public, case.needs)),
            )
            for case in cases
        ]
        if self._entries is None:
            listed = ListedTests({case.test for case in cases})
        else:
            listed = apply_list(self._entries, names)
        self.suite = CollectedSuite(cases, names, listed, workers)
        self._pending = PendingTests(self._provider, self.suite)

    def give(self, process: FrameworkProcess, most_chars: float = math.inf) -> list[str]:
        """More tests for a process; none when it is to end. `most_chars` roughly bounds their names."""
        assert self._pending
        own = self.masked.own
        tests = [own(name) for name in self._pending.give(most_chars, lambda name: len(own(name)))]
        process.given.update(dict.fromkeys(tests))
        return tests

    def has_more(self) -> bool:
        """Whether tests wait for another process, as those after an isolated one do."""
        assert self._pending
        return bool(self._pending.waiting())

    def is_whole_suite_next(self) -> bool:
        """Whether one process is to run every test that can run, in order, and so needs no list of them."""
        assert self._pending
        return self._pending.is_whole_suite_next()

    def spread(self) -> Spread:
        return self._provider.spread()

    def slots(self) -> set[int]:
        """Which of its workers the next process needs, from 0. Empty means all."""
        spread = self.spread()
        if spread.in_order or (self._pending and self._pending.is_isolated_next() and not spread.timeline):
            return {span.worker - 1 for span in spread.timeline} or {0}
        return set()

    def handed_out(self, test: str) -> bool:
        """Whether the test has been given to a process of this attempt, or must not run."""
        return self._pending is not None and self.masked.public(test) in self._pending.handed_out

    def _timeout_s(self, test: str) -> float | None:
        listed_s = self._pending.suite.listed.timeouts_s if self._pending else {}
        return listed_s.get(self.masked.public(test)) or self._settings.timeout_s

    def _record(self, results: Sequence[TestResult]) -> None:
        if results:
            named = map(self.masked.public_result, results)
            self._provider.record([self._failure_text.finish(result, self._processes) for result in named])
