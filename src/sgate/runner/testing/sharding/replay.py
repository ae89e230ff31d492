"""Runs tests again, in one process and in order, to find failures that splitting them up has hidden."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.testing.pending import BatchProvider, CollectedSuite, Spread

# A test may be isolated because it hangs beside others, so it gets a timeout when it shares a process.
ISOLATED_TIMES_AS_LONG, ISOLATED_SLACK_S = 3, 60


class Replay(BatchProvider):
    """A `BatchProvider` with one batch: the tests to run again. It decides which of their results count."""

    def __init__(
        self,
        tests: Sequence[str],
        judged: Collection[str],
        excluded: Collection[str],
        earlier: Sequence[TestResult],
        record: Callable[[Sequence[TestResult]], None],
        *,
        is_plain: bool,
    ) -> None:
        """`judged` are the tests whose results always count, and `earlier` the results that this shard has.

        `is_plain` says that this is a plain run: all the tests, in a workspace that none has touched.
        """
        self._tests = tests
        self._judged = judged
        self._excluded = excluded
        self._earlier_s = {result.test: result.seconds for result in earlier}
        self._record = record
        self._is_plain = is_plain
        self._breaks_isolation = False

    def without_isolation(self, suite: CollectedSuite) -> CollectedSuite:
        """The suite with no test isolated, since a plain run has all its tests in one process."""
        listed = suite.listed
        shared = [test for test in self._tests if test in listed.isolated and test not in self._judged]
        self._breaks_isolation = bool(shared)
        extra_s = {
            test: self._earlier_s[test] * ISOLATED_TIMES_AS_LONG + ISOLATED_SLACK_S
            for test in shared
            if test in self._earlier_s
        }
        return replace(suite, listed=replace(listed, isolated=set(), timeouts_s=extra_s | listed.timeouts_s))

    def begin(self, suite: CollectedSuite) -> Collection[str]:
        return self._excluded

    def take(self) -> Sequence[str]:
        tests, self._tests = self._tests, ()
        return tests

    def spread(self) -> Spread:
        return Spread(in_order=True)

    def record(self, results: Sequence[TestResult]) -> None:
        self._record([result for result in results if self._counts(result)])

    def _counts(self, result: TestResult) -> bool:
        """Whether to record a result.

        Tests that are not judged only prepare the state for those that are. They need not pass twice in one
        workspace, or beside an isolated test.
        """
        if result.test in self._judged or result.status is TestStatus.PASSED:
            return True
        is_second_try = result.test in self._earlier_s and not self._is_plain
        return result.status is TestStatus.FAILED and not (self._breaks_isolation or is_second_try)
