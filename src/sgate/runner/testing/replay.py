"""One more process, in which tests that were parted run in their order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.testing.backlog import Found

# An isolated test may be so because it hangs beside others.
ISOLATED_TIMES_AS_LONG, ISOLATED_SLACK_S = 3, 60


class Replay:
    def __init__(
        self,
        tests: Sequence[str],
        judged: Collection[str],
        barred: Collection[str],
        earlier: Sequence[TestResult],
        record: Callable[[Sequence[TestResult]], None],
        *,
        is_plain: bool,
    ) -> None:
        """`earlier` are the results that this shard already has.

        `is_plain` says that these are all the tests, in a workspace that none has touched.
        """
        self._tests = tests
        self._judged = judged
        self._barred = barred
        self._earlier_s = {outcome.test: outcome.seconds for outcome in earlier}
        self._record = record
        self._is_plain = is_plain
        self._breaks_isolation = False

    def unisolated(self, found: Found) -> Found:
        """A plain run has all its tests in one process."""
        listed = found.listed
        shared = [test for test in self._tests if test in listed.isolated and test not in self._judged]
        self._breaks_isolation = bool(shared)
        limits_s = {
            test: self._earlier_s[test] * ISOLATED_TIMES_AS_LONG + ISOLATED_SLACK_S
            for test in shared
            if test in self._earlier_s
        }
        return replace(found, listed=replace(listed, isolated=set(), timeouts_s=limits_s | listed.timeouts_s))

    def begin(self, found: Found) -> Collection[str]:
        return self._barred

    def take(self) -> Sequence[str]:
        tests, self._tests = self._tests, ()
        return tests

    def record(self, outcomes: Sequence[TestResult]) -> None:
        self._record([outcome for outcome in outcomes if self._counts(outcome)])

    def _counts(self, outcome: TestResult) -> bool:
        """The others set the scene. They need not pass twice in one workspace, or beside the isolated."""
        if outcome.test in self._judged or outcome.status is TestStatus.PASSED:
            return True
        is_second_try = outcome.test in self._earlier_s and not self._is_plain
        return outcome.status is TestStatus.FAILED and not (self._breaks_isolation or is_second_try)
