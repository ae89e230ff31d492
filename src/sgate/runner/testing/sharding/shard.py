"""A shard: takes batches from the job's queue until none is left."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestResult, TestSettings, TestStatus
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.testing.backlog import Found
from sgate.runner.testing.inputs import TestInputs
from sgate.runner.testing.replay import Replay
from sgate.runner.testing.sharding.batches import chains, make_batches
from sgate.runner.testing.sharding.skips import Skips
from sgate.runner.testing.sharding.splitting import (
    WORTH_SAVING_S,
    keep_together,
    lead,
    split,
    wait_for_head_start,
)
from sgate.runner.testing.suite import TAG, CollectedTest
from sgate.runner.testing.waives import apply_waives
from sgate.runner.workspace.rewind import Rewinder

UNMATCHED_SHOWN = 20


class Shard:
    def __init__(self, session: Session, tests: TestSettings, sources: TestInputs) -> None:
        self._session = session
        self._tests = tests
        self._sources = sources
        self._waives = sources.waives()  # now, so that a fault in these shows before a long import
        self._durations_s = sources.durations_s()
        self._attempt = session.spec.attempt
        self._queue = Queue(session.folder.job)
        self._plan = BatchPlan(())
        self._waived: set[str] = set()
        self._isolated: Collection[str] = ()
        self._batches: Iterator[Sequence[str]] = iter(())
        self._skips = Skips((), share_process=True)
        self._plain: dict[str, int] = {}  # each test's place in a plain run
        self._taken: list[str] = []
        self._scenes = [set(scene) for scene in sources.scenes()]
        self._in_scene = False
        may_be_parted = tests.shards > 1 or tests.list_file or tests.list_run or sources.reused()
        # A service's files cannot be told from a test's, and its state cannot be taken back.
        can_rewind = (may_be_parted or self._queue.attempts()) and not session.spec.work.services
        self._rewinder = Rewinder(session) if can_rewind else None
        self.outcomes: list[TestResult] = []

    def begin(self, found: Found) -> Collection[str]:
        runnable = {case.test for case in found.cases if case.skip is None} & found.listed.tests
        if found.cases and found.listed.unmatched:
            raise Failed(self._not_found([self._session.mask(each) for each in found.listed.unmatched]))
        if not runnable:
            raise Failed(self._nothing_to_run(found))
        self._plan = self._queue.plan() or self._queue.publish(self._make_plan(found), self._attempt)
        self._note_unmatched(self._plan.unmatched)
        planned = {test for batch in self._plan.batches for test in batch}
        planned.update(each.test for each in self._plan.settled if each.status is not TestStatus.SKIPPED)
        if differing := sorted(planned ^ runnable):
            message = (
                f"The shards collected different tests: {len(differing)} differ, such as {differing[0]}."
            )
            fix = "Keep the tests' names free of random values, addresses and facts about the node."
            raise Failed(Failure(Cause.TESTS, TAG, message, fix=fix))
        self._waived = {outcome.test for outcome in self._plan.settled if outcome.status is TestStatus.WAIVED}
        self._isolated = found.listed.isolated
        plain = [case for case in found.cases if case.test in runnable and case.test not in self._waived]
        reused = {outcome.test for outcome in self._plan.settled if outcome.status is TestStatus.REUSED}
        self._skips = Skips(plain, reused, share_process=self._tests.runner != "ctest")
        self._plain = {case.test: place for place, case in enumerate(plain)}
        self._batches = self._take_all(plain)
        return self._waived

    def take(self) -> Sequence[str]:
        tests = next(self._batches, ())
        self._skips.note_taken(tests)
        self._taken += tests
        is_split = len(self._plan.batches) > 1 and not self._plan.open_at
        self._in_scene = is_split and any(not scene.isdisjoint(tests) for scene in self._scenes)
        return tests

    def ends_process(self) -> bool:
        return self._in_scene

    def record(self, outcomes: Sequence[TestResult]) -> None:
        self._keep([outcome for outcome in outcomes if not self._skips.holds_back(outcome)])

    def replays(self) -> Generator[Replay, None, None]:
        if self._skips.held and not self._is_whole_run_due():
            yield from self._replay_skips()
        if self._is_whole_run_due() and self._claim_whole_run():
            self._session.note(TAG, "The suite has proved short, so it runs once more, whole and in order.")
            tests = [test for test in self._plain if test not in self._isolated or test in self._skips.held]
            yield from self._replay(tests)
        elif self._skips.held:
            yield from self._replay_skips()

    def _replay_skips(self) -> Iterator[Replay]:
        held, own_s = self._skips.held, sum(outcome.seconds for outcome in self.outcomes)
        tests = self._skips.scene(self._known(), self._durations_s, own_s, self._isolated)
        if not tests or any(outcome.test == PROCESS for outcome in self.outcomes):
            self._keep(list(self._skips.release().values()))
            return
        self._session.note(
            TAG,
            f"Running {len(held)} skipped tests again, in order with {len(tests) - len(held)} others.",
        )
        yield from self._replay(tests)

    def _replay(self, tests: Sequence[str]) -> Iterator[Replay]:
        held = self._skips.release()
        fatal = {outcome.test for outcome in self._known() if outcome.kind in ("crash", "hang")}
        tests = [test for test in tests if test not in fatal]
        is_whole = set(self._plain) <= {*tests, *self._isolated}
        with self._rewinder.rewound(keep_new=bool(held)) if self._rewinder else nullcontext() as is_untouched:
            is_plain = is_whole and bool(is_untouched)
            yield Replay(tests, held, self._waived | fatal, self.outcomes, self._keep, is_plain=is_plain)

    def _is_whole_run_due(self) -> bool:
        """Whether all tests have run, parted, and have taken so little time that they need not have been."""
        if not self._taken:
            return False
        known = [*self._known(), *self._skips.held.values()]
        seconds = {outcome.test: outcome.seconds for outcome in known}
        if PROCESS in seconds or not all(test in seconds for batch in self._plan.batches for test in batch):
            return False
        total_s = sum(seconds.get(test, self._durations_s.get(test, 0)) for test in self._plain)
        return total_s < WORTH_SAVING_S and self._was_parted(known)

    def _was_parted(self, known: Sequence[TestResult]) -> bool:
        """By the plan, or by the loss of a shard."""
        shared = [outcome for outcome in known if outcome.test not in self._isolated]
        if len({outcome.attempt for outcome in shared}) > 1:
            return True
        taken = [test for test in self._taken if test not in self._isolated]
        # Each of gtest's batches has a process of its own.
        apart = self._tests.runner == "gtest" and len({outcome.process for outcome in shared}) > 1
        in_order = taken == sorted(taken, key=self._plain.__getitem__)
        return len(self._plan.batches) > 1 and (apart or not in_order)

    def _claim_whole_run(self) -> bool:
        """Shards that end together would get in each other's way on a node."""
        try:
            (self._queue.root / "whole-run").mkdir()
        except FileExistsError:
            return False
        return True

    def _known(self) -> list[TestResult]:
        """All shards' results so far."""
        return [outcome for attempt in self._queue.attempts() for outcome in self._queue.outcomes(attempt)]

    def _keep(self, outcomes: Sequence[TestResult]) -> None:
        if outcomes:
            self._queue.journal(self._attempt).append(outcomes)
            self.outcomes += outcomes

    def _take_all(self, plain: Sequence[CollectedTest]) -> Iterator[Sequence[str]]:
        queued = {test for batch in self._plan.batches for test in batch}
        cases = [case for case in plain if case.test in queued]
        chained = chains(cases)
        if self._plan.open_at and self._queue.author() == self._attempt:
            (order,) = make_batches(cases, {}, 1, self._isolated)
            # Each `ctest` sets its fixtures up anew.
            together = chained if self._tests.runner == "ctest" else {}
            yield from lead(self._queue, self._plan, self._attempt, order, together)
        wait_for_head_start(self._session, self._queue, self._plan)
        while tests := self._queue.take(self._plan, self._attempt):
            # What a lost shard ran of a chain has left nothing here.
            firsts = {chained[test][0] for test in tests if test in chained}
            due = {test for first in firsts for test in chained[first]}.union(tests)
            yield [case.test for case in cases if case.test in due] if len(due) > len(tests) else tests

    def _not_found(self, sentences: Sequence[str]) -> Failure:
        self._note_unmatched(sentences)
        more = f" Nor do {len(sentences) - 1} more." if sentences[1:] else ""
        fix = (
            f"Correct the list, or the arguments of `tests.{self._tests.runner}` if they leave the test out."
        )
        return Failure(Cause.CONFIG, TAG, sentences[0] + more, fix=fix)

    def _nothing_to_run(self, found: Found) -> Failure:
        message, key = "No test was collected.", self._tests.runner
        if skipped := next((case for case in found.cases if case.test in found.listed.tests), None):
            message = f"No test can run; {skipped.test} is skipped: {skipped.skip}"
        elif found.cases:
            message, key = "The list names no test.", "list"
        return Failure(Cause.CONFIG, TAG, message, fix=f"Check `tests.{key}`.")

    def _make_plan(self, found: Found) -> BatchPlan:
        waived, unmatched = apply_waives(self._waives, found.names, self._sources.gpu_types())
        reused = self._reused(found, waived)
        settled, to_run = [], []
        for case in found.cases:
            if case.test not in found.listed.tests:
                continue
            if case.skip is not None:
                settled.append(TestResult(case.test, TestStatus.SKIPPED, message=case.skip))
            elif case.test in waived:
                settled.append(TestResult(case.test, TestStatus.WAIVED, message=waived[case.test]))
            elif case.test in reused:
                settled.append(TestResult(case.test, TestStatus.REUSED))
            else:
                to_run.append(case)
        plan = split(to_run, self._durations_s, self._tests, found.listed.isolated)
        plan = keep_together(plan, self._sources.scenes(), to_run)
        return replace(plan, settled=tuple(settled), unmatched=tuple(map(self._session.mask, unmatched)))

    def _reused(self, found: Found, waived: Collection[str]) -> set[str]:
        """Tests that depend on each other are left out together or not at all."""
        reused = self._sources.reused()
        chained = chains(found.cases) if reused else {}
        due = (case.test for case in found.cases if case.skip is None and case.test in found.listed.tests)
        firsts = {
            chained[test][0] for test in due if test in chained and not (test in reused or test in waived)
        }
        return reused.difference(*(chained[first] for first in firsts))

    def _note_unmatched(self, sentences: Sequence[str]) -> None:
        for sentence in sentences[:UNMATCHED_SHOWN]:
            self._session.note(TAG, sentence)
        if len(sentences) > UNMATCHED_SHOWN:
            self._session.note(TAG, f"{len(sentences) - UNMATCHED_SHOWN} more entries match no test.")
