"""One shard of a job's tests: plans the batches if it is first, and takes them from the job's queue."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.pending import BatchProvider, CollectedSuite, Spread
from sgate.runner.testing.sharding.batches import dependency_groups, make_batches
from sgate.runner.testing.sharding.replay import Replay
from sgate.runner.testing.sharding.skips import HeldSkips
from sgate.runner.testing.sharding.splitting import (
    WORTH_SAVING_S,
    keep_together,
    plan_batches,
    take_in_order,
    wait_for_head_start,
)
from sgate.runner.testing.suite import CollectedTest
from sgate.runner.testing.waives import apply_waives
from sgate.runner.workspace.rewind import Rewinder

UNMATCHED_SHOWN = 20


class Shard(BatchProvider):
    """The `BatchProvider` of an ordinary attempt. It stores results in the queue's journal.

    At the end it has tests replayed if splitting them up may have hidden a failure.
    """

    def __init__(self, session: Session, settings: TestSettings, inputs: TestInputs) -> None:
        self._session = session
        self._settings = settings
        self._inputs = inputs
        self._waives = inputs.waives()  # now, so that an error in them shows before a long import
        self._durations_s = inputs.durations_s()
        self._attempt = session.spec.attempt
        self._queue = Queue(session.folder.job)
        self._plan = BatchPlan(())
        self._waived: set[str] = set()
        self._isolated: Collection[str] = ()
        self._batches: Iterator[Sequence[str]] = iter(())
        self._skips = HeldSkips((), share_process=True)
        self._order: dict[str, int] = {}  # each test's position in a plain run
        self._taken: list[str] = []
        self._workers = 0
        self._spread = Spread(inputs.failed_timeline(), durations_s=self._durations_s)
        self._sequences = [set(sequence) for sequence in inputs.failed_sequences()]
        self._in_sequence = False  # the last batch has tests of a process that failed in an earlier run
        may_be_split = settings.shards > 1 or settings.list_file or settings.list_run or inputs.reused()
        # A service's files cannot be told from a test's, and its state cannot be taken back.
        can_rewind = (may_be_split or self._queue.attempts()) and not session.spec.work.services
        self._rewinder = Rewinder(session.spec, session.paths) if can_rewind else None
        self.results: list[TestResult] = []

    def begin(self, suite: CollectedSuite) -> Collection[str]:
        """Check the collected tests, and publish a plan or adopt the job's. Returns the waived tests.

        Raises `Failed` if the list names a missing test, no test can run, or the shards collected different
        tests.
        """
        runnable = {case.test for case in suite.cases if case.skip is None} & suite.listed.tests
        if suite.cases and suite.listed.unmatched:
            raise Failed(self._not_found(list(map(self._session.mask, suite.listed.unmatched))))
        if not runnable:
            raise Failed(self._nothing_to_run(suite))
        self._plan = self._queue.plan() or self._queue.publish(self._make_plan(suite), self._attempt)
        self._note_unmatched(self._plan.unmatched)
        planned = {test for batch in self._plan.batches for test in batch}
        planned.update(each.test for each in self._plan.settled if each.status is not TestStatus.SKIPPED)
        if differing := sorted(planned ^ runnable):
            examples = f"{len(differing)} differ, such as {differing[0]}"
            message = f"The shards collected different tests: {examples}."
            fix = "Keep the tests' names free of random values, addresses and facts about the node."
            raise Failed(Failure(Cause.TESTS, TESTS_TAG, message, fix=fix))
        self._waived = {result.test for result in self._plan.settled if result.status is TestStatus.WAIVED}
        self._isolated, self._workers = suite.listed.isolated, suite.workers
        plain = [case for case in suite.cases if case.test in runnable and case.test not in self._waived]
        reused = {result.test for result in self._plan.settled if result.status is TestStatus.REUSED}
        share_process = self._settings.runner in ("pytest", "gtest")
        self._skips = HeldSkips(plain, reused, share_process=share_process, workers=suite.workers)
        self._order = {case.test: position for position, case in enumerate(plain)}
        self._batches = self._take_all(plain)
        return self._waived

    def take(self) -> Sequence[str]:
        tests = next(self._batches, ())
        self._skips.note_taken(tests)
        self._taken += tests
        is_split = len(self._plan.batches) > 1 and not self._plan.open_at
        self._in_sequence = is_split and any(not sequence.isdisjoint(tests) for sequence in self._sequences)
        return tests

    def ends_process(self) -> bool:
        return self._in_sequence

    def spread(self) -> Spread:
        return self._spread

    def record(self, results: Sequence[TestResult]) -> None:
        self._store([result for result in results if not self._skips.holds_back(result)])

    def replays(self) -> Generator[Replay, None, None]:
        """Yield the replays that are due: of held skips, and of the whole suite if it has proved short."""
        if self._skips.held and not self._is_whole_run_due():
            yield from self._replay_skips()
        if self._is_whole_run_due() and self._claim_whole_run():
            self._note("The suite has proved short, so it runs once more, whole and in order.")
            tests = [test for test in self._order if test not in self._isolated or test in self._skips.held]
            yield from self._replay(tests)
        elif self._skips.held:
            yield from self._replay_skips()

    def _replay_skips(self) -> Iterator[Replay]:
        held, own_s = self._skips.held, sum(result.seconds for result in self.results)
        tests = self._skips.replay_order(self._known(), self._durations_s, own_s, self._isolated)
        if not tests or any(result.test == PROCESS for result in self.results):
            self._store(list(self._skips.release().values()))
            return
        others = len(tests) - len(held)
        self._note(f"Running {len(held)} skipped tests again, in order with {others} others.")
        yield from self._replay(tests)

    def _replay(self, tests: Sequence[str]) -> Iterator[Replay]:
        """Yield a replay of these tests, less those that crashed or hung, in a rewound workspace."""
        held = self._skips.release()
        fatal = {result.test for result in self._known() if result.kind in ("crash", "hang")}
        tests = [test for test in tests if test not in fatal]
        is_whole = set(self._order) <= {*tests, *self._isolated}
        with self._rewinder.rewound(keep_new=bool(held)) if self._rewinder else nullcontext() as is_untouched:
            is_plain = is_whole and bool(is_untouched)
            yield Replay(tests, held, self._waived | fatal, self.results, self._store, is_plain=is_plain)

    def _is_whole_run_due(self) -> bool:
        """Whether all tests have run, split up, and took so little time that splitting was not worth it."""
        if not self._taken or self._workers > 1:  # their plain run is split too
            return False
        known = [*self._known(), *self._skips.held.values()]
        seconds = {result.test: result.seconds for result in known}
        if PROCESS in seconds or not all(test in seconds for batch in self._plan.batches for test in batch):
            return False
        total_s = sum(seconds.get(test, self._durations_s.get(test, 0)) for test in self._order)
        return total_s < WORTH_SAVING_S and self._was_split(known)

    def _was_split(self, known: Sequence[TestResult]) -> bool:
        """Whether the tests ran otherwise than in a plain run, by the plan or by the loss of a shard."""
        shared = [result for result in known if result.test not in self._isolated]
        if len({result.attempt for result in shared}) > 1:
            return True
        taken = [test for test in self._taken if test not in self._isolated]
        # Each of gtest's batches has a process of its own.
        apart = self._settings.runner == "gtest" and len({result.process for result in shared}) > 1
        in_order = taken == sorted(taken, key=self._order.__getitem__)
        return len(self._plan.batches) > 1 and (apart or not in_order)

    def _claim_whole_run(self) -> bool:
        """Whether this shard is the one to replay the suite. Several would disturb each other on a node."""
        try:
            (self._queue.root / "whole-run").mkdir()
        except FileExistsError:
            return False
        return True

    def _known(self) -> list[TestResult]:
        """All shards' results so far."""
        return [result for attempt in self._queue.attempts() for result in self._queue.outcomes(attempt)]

    def _store(self, results: Sequence[TestResult]) -> None:
        if results:
            self._queue.journal(self._attempt).append(results)
            self.results += results

    def _take_all(self, plain: Sequence[CollectedTest]) -> Iterator[Sequence[str]]:
        """Yield batches from the queue until none is left."""
        queued = {test for batch in self._plan.batches for test in batch}
        cases = [case for case in plain if case.test in queued]
        group_of = dependency_groups(cases)
        if self._plan.open_at and self._queue.author() == self._attempt:
            (order,) = make_batches(cases, {}, 1, self._isolated)
            # Each `ctest` sets its fixtures up anew, and so it is with Meson.
            together = {} if self._settings.runner in ("pytest", "gtest") else group_of
            yield from take_in_order(self._queue, self._plan, self._attempt, order, together)
        wait_for_head_start(self._session, self._queue, self._plan)
        while tests := self._queue.take(self._plan, self._attempt):
            # A group of dependent tests runs whole: what a lost shard ran of it has left nothing here.
            firsts = {group_of[test][0] for test in tests if test in group_of}
            due = {test for first in firsts for test in group_of[first]}.union(tests)
            yield [case.test for case in cases if case.test in due] if len(due) > len(tests) else tests

    def _not_found(self, sentences: Sequence[str]) -> Failure:
        self._note_unmatched(sentences)
        more = f" Nor do {len(sentences) - 1} more." if sentences[1:] else ""
        runner = self._settings.runner
        fix = f"Correct the list, or the arguments of `tests.{runner}` if they leave the test out."
        return Failure(Cause.CONFIG, TESTS_TAG, sentences[0] + more, fix=fix)

    def _nothing_to_run(self, suite: CollectedSuite) -> Failure:
        message, key = "No test was collected.", self._settings.runner
        if skipped := next((case for case in suite.cases if case.test in suite.listed.tests), None):
            message = f"No test can run; {skipped.test} is skipped: {skipped.skip}"
        elif suite.cases:
            message, key = "The list names no test.", "list"
        return Failure(Cause.CONFIG, TESTS_TAG, message, fix=f"Check `tests.{key}`.")

    def _make_plan(self, suite: CollectedSuite) -> BatchPlan:
        """Settle the skipped, waived and reused tests, and cut the others into batches."""
        waived, unmatched = apply_waives(self._waives, suite.names, self._inputs.gpu_types())
        reused = self._reused(suite, waived)
        settled, to_run = [], []
        for case in suite.cases:
            if case.test not in suite.listed.tests:
                continue
            if case.skip is not None:
                settled.append(TestResult(case.test, TestStatus.SKIPPED, message=case.skip))
            elif case.test in waived:
                settled.append(TestResult(case.test, TestStatus.WAIVED, message=waived[case.test]))
            elif case.test in reused:
                settled.append(TestResult(case.test, TestStatus.REUSED))
            else:
                to_run.append(case)
        plan = plan_batches(to_run, self._durations_s, self._settings, suite.listed.isolated, suite.workers)
        plan = keep_together(plan, self._inputs.failed_sequences(), to_run)
        return replace(plan, settled=tuple(settled), unmatched=tuple(map(self._session.mask, unmatched)))

    def _reused(self, suite: CollectedSuite, waived: Collection[str]) -> set[str]:
        """The tests to leave out for reuse.

        Those that depend on each other are left out together or not at all.
        """
        reused = self._inputs.reused()
        group_of = dependency_groups(suite.cases) if reused else {}
        due = (case.test for case in suite.cases if case.skip is None and case.test in suite.listed.tests)
        to_run = (test for test in due if not (test in reused or test in waived))
        firsts = {group_of[test][0] for test in to_run if test in group_of}
        return reused.difference(*(group_of[first] for first in firsts))

    def _note(self, text: str) -> None:
        self._session.note(TESTS_TAG, text)

    def _note_unmatched(self, sentences: Sequence[str]) -> None:
        for sentence in sentences[:UNMATCHED_SHOWN]:
            self._note(sentence)
        if len(sentences) > UNMATCHED_SHOWN:
            self._note(f"{len(sentences) - UNMATCHED_SHOWN} more entries match no test.")
