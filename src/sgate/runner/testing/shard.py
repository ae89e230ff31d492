"""A shard: takes batches from the job's queue until none is left."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sgate.protocol.queue import Plan, Queue
from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing import Outcome, Status, Tests
from sgate.runner.failure import Failed
from sgate.runner.session import Session
from sgate.runner.testing.backlog import Found
from sgate.runner.testing.batches import make_batches
from sgate.runner.testing.sources import Sources
from sgate.runner.testing.suite import TAG
from sgate.runner.testing.waives import apply_waives

UNMATCHED_SHOWN = 20


class Shard:
    def __init__(self, session: Session, tests: Tests, sources: Sources) -> None:
        self._session = session
        self._tests = tests
        self._sources = sources
        self._waives = sources.waives()  # now, so that a fault in these shows before a long import
        self._durations_s = sources.durations_s()
        self._queue = Queue(session.folder.job)
        self._plan = Plan(())
        self.outcomes: list[Outcome] = []

    def begin(self, found: Found) -> Collection[str]:
        runnable = {case.test for case in found.cases if case.skip is None} & found.listed.tests
        if found.cases and found.listed.unmatched:
            raise Failed(self._not_found([self._session.mask(each) for each in found.listed.unmatched]))
        if not runnable:
            raise Failed(self._nothing_to_run(found))
        self._plan = self._queue.plan() or self._queue.publish(
            self._make_plan(found), self._session.spec.attempt
        )
        self._note_unmatched(self._plan.unmatched)
        planned = {test for batch in self._plan.batches for test in batch}
        planned.update(each.test for each in self._plan.settled if each.status is not Status.SKIPPED)
        if differing := sorted(planned ^ runnable):
            message = (
                f"The shards collected different tests: {len(differing)} differ, such as {differing[0]}."
            )
            fix = "Keep the tests' names free of random values, addresses and facts about the node."
            raise Failed(Failure(Cause.TESTS, TAG, message, fix=fix))
        return [outcome.test for outcome in self._plan.settled if outcome.status is Status.WAIVED]

    def take(self) -> Sequence[str]:
        return self._queue.take(self._plan, self._session.spec.attempt)

    def record(self, outcomes: Sequence[Outcome]) -> None:
        self._queue.journal(self._session.spec.attempt).append(outcomes)
        self.outcomes += outcomes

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

    def _make_plan(self, found: Found) -> Plan:
        waived, unmatched = apply_waives(self._waives, found.names, self._sources.gpu_types())
        reused = self._sources.reused()
        settled, to_run = [], []
        for case in found.cases:
            if case.test not in found.listed.tests:
                continue
            if case.skip is not None:
                settled.append(Outcome(case.test, Status.SKIPPED, message=case.skip))
            elif case.test in waived:
                settled.append(Outcome(case.test, Status.WAIVED, message=waived[case.test]))
            elif case.test in reused:
                settled.append(Outcome(case.test, Status.REUSED))
            else:
                to_run.append(case)
        batches = make_batches(to_run, self._durations_s, self._tests.shards, found.listed.isolated)
        return Plan(batches, tuple(settled), tuple(map(self._session.mask, unmatched)))

    def _note_unmatched(self, sentences: Sequence[str]) -> None:
        for sentence in sentences[:UNMATCHED_SHOWN]:
            self._session.note(TAG, sentence)
        if len(sentences) > UNMATCHED_SHOWN:
            self._session.note(TAG, f"{len(sentences) - UNMATCHED_SHOWN} more entries match no test.")
