"""One process of a test framework: tracks its tests, stops those that overrun, and blames a crash on one."""

from __future__ import annotations

import itertools
import math
import signal
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from sgate.protocol.durations import format_duration
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner import clock
from sgate.runner.commands.command import Command
from sgate.runner.failure import Failed, describe_exit
from sgate.runner.limits import preemption
from sgate.runner.session import Session

# A launcher does not say how many ranks it starts. Those that come later than this can still fail a test.
RANKS_APPEAR_WITHIN_S = 10
_WORST_LAST = (TestStatus.SKIPPED, TestStatus.PASSED, TestStatus.FAILED)
TAIL_LINES = 30
LINE_BYTES = 1 << 16
# Slurm signals the runner and the tests at about the same time. Such a death is not the test's.
STOP_CODES = (128 + signal.SIGTERM, 128 + signal.SIGKILL)
STOP_GRACE_S = 1
FAIR_SHARE = 0.9  # of a framework's timeout. A test that has run for so long has had its time
NOTICE_S = 2  # how much later than a test the runner may hear of a preemption


class ResultTracker:
    """Follows the starts and ends of tests on all ranks, and makes one result for each test: the worst."""

    def __init__(self, *, several_ranks: bool, clock: Callable[[], float] = clock.now) -> None:
        self._several_ranks = several_ranks
        self._clock = clock
        self._ranks = 1
        self._first_start: float | None = None
        self._starts: Counter[str] = Counter()
        self._ends: Counter[str] = Counter()
        self._running: dict[str, float] = {}  # since when
        self._suspended_s: dict[str, float] = {}  # the clock's, when each test started
        self._unsettled: dict[str, TestResult] = {}  # ended on some rank, and not yet returned by `settle`
        self.settled: dict[str, TestStatus] = {}
        self._places: dict[str, tuple[int, float]] = {}  # each test's worker, and when it started there
        self.numbers_workers = False  # the framework may run tests side by side, and does not say where

    def start(self, test: str, worker: int = 0, at: float = 0) -> None:
        """Note a test's start. A `worker` counts from 1, and `at` is its time of the start, in seconds."""
        if self.numbers_workers and not self._several_ranks and test not in self._places:
            busy = {self._places[other][0] for other in self._running}
            worker = next(number for number in itertools.count(1) if number not in busy)
            at = self._clock()
        if worker:
            self._places[test] = (worker, at)
        self._starts[test] += 1
        self._suspended_s[test] = clock.suspended_s()
        self._running[test] = self._clock()
        if self._first_start is None:
            self._first_start = self._clock()
        if self._several_ranks:
            self._ranks = max(self._ranks, self._starts[test])

    def restart(self, test: str) -> None:
        """Note that the framework tries the test again, so that the try so far does not count."""
        self._running[test] = self._clock()

    def was_suspended(self, test: str) -> bool:
        """Whether the job has been suspended while this test ran. A framework's own clock counts that."""
        return test in self._running and clock.suspended_s() > self._suspended_s[test]

    def lacked_time(self, result: TestResult) -> bool:
        """Whether suspension took a good part of the time after which a framework stopped a running test."""
        test = result.test
        return self.was_suspended(test) and self._clock() - self._running[test] < FAIR_SHARE * result.seconds

    def forget(self, test: str) -> None:
        """Note that the test is to start anew."""
        self._running.pop(test, None)
        self._starts[test] = self._ends[test] = 0

    def end(self, result: TestResult) -> None:
        """Note one rank's result. An end without a start, such as a summary's line, is ignored."""
        test = result.test
        if test not in self._running:
            return
        if self.was_suspended(test):
            result = replace(result, seconds=min(result.seconds, self._clock() - self._running[test]))
        self._ends[test] += 1
        if self._ends[test] == self._starts[test]:
            del self._running[test]
        earlier = self._unsettled.get(test, result)
        worst = max(earlier, result, key=lambda one: _WORST_LAST.index(one.status))
        self._unsettled[test] = replace(worst, seconds=max(earlier.seconds, result.seconds))

    def placed(self, result: TestResult) -> TestResult:
        """The result with its test's worker and start, if it had a worker."""
        if result.test not in self._places:
            return result
        worker, at = self._places[result.test]
        return replace(result, worker=worker, start_s=round(at, 4))

    def running_s(self) -> dict[str, float]:
        """How long each unfinished test has run."""
        now = self._clock()
        return {test: now - since for test, since in self._running.items()}

    def settle(self, *, ended: bool = False) -> list[TestResult]:
        """The results that are new and that every rank has given. Once `ended`, one failure is enough."""
        if self._first_start is None:
            return []
        if self._several_ranks and not ended and self._clock() < self._first_start + RANKS_APPEAR_WITHIN_S:
            return []
        settled = []
        for test, result in list(self._unsettled.items()):
            failed = result.status is TestStatus.FAILED
            if (self._ends[test] >= self._ranks and test not in self._running) or (ended and failed):
                del self._unsettled[test]
                if test not in self.settled or (failed and self.settled[test] is not TestStatus.FAILED):
                    self.settled[test] = result.status
                    settled.append(result)
        return settled


class FrameworkProcess:
    """Runs a framework's command once, and records the results of the tests that it was `given`.

    The framework's adapter reports starts and ends to `tracker`, and calls `close` when the command is over.
    `timeout_s` gives each test's timeout, and `left_s` is what is left of an experiment's budget.
    """

    def __init__(
        self,
        session: Session,
        settings: TestSettings,
        timeout_s: Callable[[str], float | None],
        left_s: float | None,
        record: Callable[[Sequence[TestResult]], None],
    ) -> None:
        self._session = session
        self._settings = settings
        self._record_placed = record
        self.several_ranks = bool(settings.launcher or settings.ranks)
        self._partial: dict[int, bytes] = {}
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._overdue: str | None = None
        self._left_s = left_s
        self._run_failure: Failure | None = None
        self._held: deque[tuple[float, list[TestResult]]] = deque()  # with when each is due
        self.timeout_s = timeout_s
        self.exit_code: int | None = 0  # of the last `run`; None if it was stopped
        self.tracker = ResultTracker(several_ranks=self.several_ranks)
        self.given: dict[str, None] = {}  # in order
        self.in_set_up: str | None = None  # the test whose set-up is under way, if it has not started
        self.error: str | None = None  # what the framework reported outside any test
        self.may_stop_early = self.several_ranks  # it may stop at a failed test, with the rest unrun
        self.failure: Failure | None = None  # how it ended, if badly

    def run(
        self,
        script: str,
        on_line: Callable[[int, str], None] = lambda rank, line: None,
        poll: Callable[[], None] = lambda: None,
        slack_s: float = 0,
    ) -> None:
        """Run the script until it ends or a test overruns, with each line of output going to `on_line`.

        `slack_s` is added to each test's timeout, for a framework that enforces it too.
        """

        def on_output(rank: int, data: bytes) -> None:
            *lines, rest = (self._partial.get(rank, b"") + data).split(b"\n")
            self._partial[rank] = rest[-LINE_BYTES:]
            for line in lines:
                self._tail.append(line[-LINE_BYTES:].decode("utf-8", "replace").rstrip("\r"))
                on_line(rank, self._tail[-1])

        def overdue() -> bool:
            poll()
            self.settle()
            for test, seconds in self.tracker.running_s().items():
                if seconds > (self.timeout_s(test) or math.inf) + slack_s:
                    self._overdue = self._overdue or test
            return self._overdue is not None

        settings = self._settings
        command = Command(TESTS_TAG, script, ranks=settings.ranks, mpi=settings.mpi, timeout_s=self._left_s)
        try:
            self._run_failure = failure = self._session.run(command, on_output, overdue)
            self.exit_code = failure.exit_code if failure else 0
            if self.exit_code in STOP_CODES:
                self._session.pause(STOP_GRACE_S)
            if failure and failure.cause is Cause.STEP_TIMEOUT and not self._overdue:
                raise Failed(Failure(Cause.TIME_LIMIT, TESTS_TAG, "The experiment's budget is spent."))
        except Failed:
            if not self._session.limits.termination.signal:
                self._record_held(math.inf)
            for test in self.tracker.running_s():
                self._session.note(TESTS_TAG, f"Stopped during {test}.")
            raise
        self._record_held(math.inf)
        for rank in [rank for rank, rest in self._partial.items() if rest]:
            on_output(rank, b"\n")
        poll()

    def settle(self) -> dict[str, TestStatus]:
        """Record the results so far, and return the status of each test that has one."""
        self._record_in_time(self.tracker.settle())
        return self.tracker.settled

    def lose_worker(self, name: str, test: str | None, exit_code: int | None) -> None:
        """Blame a worker's bad end on the test that it ran, or else on the process. The others go on."""
        exit_ = "stopped answering" if exit_code is None else describe_exit(exit_code)
        if not test:
            self.error = self.error or f"had a worker, {name}, that {exit_} outside any test"
            return
        seconds = self.tracker.running_s().get(test, 0)  # it may have crashed another worker just now
        result = self._blamed(test, f"ended its process, which {exit_}", seconds, "crash")
        self.tracker.forget(test)
        self.tracker.settled[test] = TestStatus.FAILED
        self.may_stop_early = True  # xdist replaces only so many
        self._record_in_time([result], STOP_GRACE_S * (exit_code in STOP_CODES))

    def _record(self, results: Sequence[TestResult]) -> None:
        self._record_placed(list(map(self.tracker.placed, results)))

    def _record_in_time(self, results: list[TestResult], wait_s: float = 0) -> None:
        """Record results in order, but a failure only once it is clear that no preemption caused it."""
        if results:
            has_failure = any(result.status is TestStatus.FAILED for result in results)
            wait_s = max(wait_s, NOTICE_S * (has_failure and preemption.is_possible()))
            self._held.append((clock.now() + wait_s, results))
        self._record_held(clock.now())

    def _record_held(self, until: float) -> None:
        while self._held and self._held[0][0] <= until:
            self._record(self._held.popleft()[1])

    def close(self, failure_codes: Collection[int] = ()) -> None:
        """Record the last results, and blame a bad end on the running test or else on the process itself.

        `failure_codes` are the exit codes that mean only that tests failed.
        """
        self.failure = self._run_failure
        self.record_results()
        failed = TestStatus.FAILED in self.tracker.settled.values()
        orderly = self.exit_code == 0 or (failed and self.exit_code in failure_codes)
        running_s = self.tracker.running_s()
        # A rank that dies falls behind the others, so the earliest unfinished test is the likeliest.
        earliest = next((test for test in self.given if test in running_s), None)
        culprit = self._overdue or earliest or self.in_set_up
        if culprit and orderly and self.several_ranks and self.exit_code:
            culprit = None  # a rank that had run all its tests ended the slower ones
        if culprit:
            self.tracker.settled[culprit] = TestStatus.FAILED
            self._blame(culprit, self._how(culprit), running_s.get(culprit, 0))
        # These run again, but a trial must know that they ran beside the culprit.
        stopped = (test for test in self.unfinished() if test in running_s)
        results = (
            self.tracker.placed(TestResult(test, TestStatus.UNRUN, running_s[test])) for test in stopped
        )
        self._record_placed([result for result in results if result.worker])
        # Beside a failed test too: experiments may excuse that test, and nothing else with it.
        if self.error:
            self._blame(PROCESS, self.error)
        elif not culprit and (not orderly or (self.unfinished() and not (failed and self.may_stop_early))):
            self._blame(PROCESS, f"{self._how()} {self._when()}")

    def record_results(self) -> None:
        """Record the results that are left once a command is over."""
        self._record(self.tracker.settle(ended=True))

    def unfinished(self) -> list[str]:
        return [test for test in self.given if test not in self.tracker.settled]

    def _how(self, test: str | None = None) -> str:
        if test and self._overdue:
            return f"timed out after {format_duration(self.timeout_s(test) or 0)}"
        if self.exit_code is None:
            silence_s = self._session.spec.work.silence_timeout_s or 0
            return f"hung with no output for {format_duration(silence_s)}"
        exit_ = describe_exit(self.exit_code)
        return f"ended its process, which {exit_}" if test else exit_

    def _when(self) -> str:
        if unrun := self.unfinished():
            return f"with {len(unrun)} of its {len(self.given)} tests unrun"
        return "after its last test" if self.given else "before its first test"

    def _blame(self, test: str, how: str, seconds: float = 0) -> None:
        self._record([self._blamed(test, how, seconds, "hang" if self.exit_code is None else "crash")])

    def _blamed(self, test: str, how: str, seconds: float, kind: str) -> TestResult:
        """Log a failure that the framework did not report, and return it as a result."""
        sentence = f"The test process {how}." if test == PROCESS else f"The test {test} {how}."
        self._session.note(TESTS_TAG, sentence)
        message = "\n".join([sentence, *self._tail])
        return TestResult(test, TestStatus.FAILED, seconds, message, kind, signature=how)
