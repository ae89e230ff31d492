"""Merges the results of a job's shards into one result for each test."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sgate.protocol.testing.journal import PROCESS, trusted_results
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.protocol.testing.timeline import TestSpan, is_side_by_side

REASON_CHARS = 200


@dataclass(frozen=True)
class RunOrder:
    """The order in which an attempt ran its tests, process by process, so that a trial can repeat it."""

    attempt: int
    processes: tuple[tuple[str, ...], ...]
    nodes: tuple[str, ...] = ()
    timelines: tuple[tuple[TestSpan, ...], ...] = ()  # of the processes that ran tests side by side


@dataclass(frozen=True)
class MergedResults:
    """The test results of a whole job, from all its attempts."""

    outcomes: tuple[TestResult, ...] = ()  # one for each test, sorted by name
    faults: tuple[TestResult, ...] = ()  # the results of processes that failed outside any test
    unreusable: tuple[str, ...] = ()  # the tests that passed in those processes
    run_orders: tuple[RunOrder, ...] = ()  # of every attempt, if any test failed
    unmatched: tuple[str, ...] = ()  # a sentence for each waive that names no test

    def having(self, status: TestStatus) -> tuple[TestResult, ...]:
        return tuple(result for result in self.outcomes if result.status is status)

    @property
    def complete(self) -> bool:
        """Whether there are tests, each has a result, and nothing went wrong outside them."""
        return bool(self.outcomes) and not self.faults and not self.having(TestStatus.UNRUN)

    @property
    def passed(self) -> bool:
        """Whether it is complete, no test failed, and some test passed, now or in a run that is reused.

        A hook's pass will do only where there is no test.
        """
        judged = [result for result in self.outcomes if result.is_test] or self.outcomes
        any_passed = any(result.status in (TestStatus.PASSED, TestStatus.REUSED) for result in judged)
        return self.complete and any_passed and not self.having(TestStatus.FAILED)


def merge(job: Path, without: Sequence[int] = ()) -> MergedResults:
    """Read and merge the results in a job's folder. A planned test without a result is `UNRUN`.

    For a job with `junit` and no `tests`, only the last attempt that has results counts. `without` are
    attempts to leave out, such as those that still run.
    """
    queue = Queue(job)
    plan = queue.plan()
    by_test: dict[str, TestResult] = {}
    if plan:
        by_test = {test: TestResult(test, TestStatus.UNRUN) for batch in plan.batches for test in batch}
        by_test.update((result.test, result) for result in plan.settled)
    faults: list[TestResult] = []
    unreusable: list[str] = []
    attempts = [attempt for attempt in queue.attempts() if attempt not in without]
    attempts = attempts if plan else attempts[-1:]
    for attempt in attempts:
        journal = queue.outcomes(attempt)
        faults += (result for result in journal if result.test == PROCESS)
        results = [result for result in journal if result.test != PROCESS]
        for result in results:
            by_test[result.test] = prevailing(by_test.get(result.test, result), result)
        unreusable += {each.test for each in results} - {each.test for each in trusted_results(journal)}
    any_failed = any(result.status is TestStatus.FAILED for result in by_test.values())
    return MergedResults(
        tuple(by_test[test] for test in sorted(by_test)),
        tuple(faults),
        tuple(sorted(unreusable)),
        tuple(filter(None, (_run_order(queue, attempt) for attempt in attempts))) if any_failed else (),
        plan.unmatched if plan else (),
    )


def failed_processes(job: Path) -> list[list[TestSpan]]:
    """The tests of each process in which something failed, in their order, as far as its last failure."""
    queue, sequences = Queue(job), []
    for attempt in queue.attempts():
        for _, group in itertools.groupby(queue.outcomes(attempt), key=lambda result: result.process):
            results = list(group)
            if ends := [end for end, each in enumerate(results, 1) if each.status is TestStatus.FAILED]:
                spans, until = _spans(results), _spans(results[: ends[-1]])
                if is_side_by_side(spans):  # with those that still ran then
                    end_s = max((span.end_s for span in until), default=0)
                    until = [span for span in spans if span.start_s <= end_s]
                sequences.append(until)
    return sequences


def prevailing(earlier: TestResult, later: TestResult) -> TestResult:
    """Which of two results of one test counts: the later, but a failure stands, and a pass beats a skip.

    A second result comes from a slower rank, or from a rerun for a test that needs this one. A test that was
    stopped beside one that hung is `UNRUN` until it has run again.
    """
    stands = earlier.status is TestStatus.FAILED or (
        earlier.status is TestStatus.PASSED and later.status is TestStatus.SKIPPED
    )
    return earlier if stands or later.status is TestStatus.UNRUN else later


def why_none_passed(results: Sequence[TestResult]) -> str:
    """A sentence about tests that were all skipped or waived, which quotes the commonest reason."""
    results = [result for result in results if result.is_test] or results
    skipped = [result for result in results if result.status is TestStatus.SKIPPED]
    counts = {"skipped": sum(each.counts.skipped for each in skipped), "waived": len(results) - len(skipped)}
    counted = " and ".join(f"{n} {word}" for word, n in counts.items() if n)
    sentence = f"No test passed: {counted}" if counted else "No test ran"
    reasons = Counter(" ".join(each.message.split()) for each in skipped or results if each.message.strip())
    if not reasons:
        return f"{sentence}."
    return f'{sentence}, with the reason "{max(reasons, key=reasons.__getitem__)[:REASON_CHARS]}".'


def _run_order(queue: Queue, attempt: int) -> RunOrder | None:
    """The tests that an attempt ran, less its failures that do not count. None if there are none.

    Passes that were put back in the queue belong to it: they may have left something on the node.
    """
    counted = {result.test for result in queue.outcomes(attempt)}
    results = [
        result
        for result in queue.journal(attempt).read()
        if result.test != PROCESS and (result.test in counted or result.status is not TestStatus.FAILED)
    ]
    spans = [_spans(list(own)) for _, own in itertools.groupby(results, key=lambda result: result.process)]
    processes = tuple(tuple(span.test for span in own) for own in spans)
    timelines = tuple(tuple(own) for own in spans if is_side_by_side(own))
    return RunOrder(attempt, processes, results[0].nodes, timelines) if results else None


def _spans(results: Sequence[TestResult]) -> list[TestSpan]:
    """One span for each test of a process, in the order of their starts."""
    spans: dict[str, TestSpan] = {}
    for each in results:
        if each.test != PROCESS:
            spans.setdefault(each.test, TestSpan(each.test, each.worker, each.start_s, each.seconds))
    return sorted(spans.values(), key=lambda span: span.start_s)
