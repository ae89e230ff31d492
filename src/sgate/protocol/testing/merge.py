"""One outcome for each of a job's tests, from all its shards."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sgate.protocol.testing.journal import PROCESS, vouched_for
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestResult, TestStatus

REASON_CHARS = 200


@dataclass(frozen=True)
class Course:
    """What an attempt ran, process by process."""

    attempt: int
    processes: tuple[tuple[str, ...], ...]
    nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Merged:
    outcomes: tuple[TestResult, ...] = ()  # by name
    faults: tuple[TestResult, ...] = ()  # of processes that failed outside any test
    unreusable: tuple[str, ...] = ()  # the tests that passed in those processes
    courses: tuple[Course, ...] = ()  # of every attempt, if any test failed
    unmatched: tuple[str, ...] = ()  # a sentence for each waive that names no test

    def having(self, status: TestStatus) -> tuple[TestResult, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status is status)

    @property
    def complete(self) -> bool:
        """Whether there are tests, each has a result, and nothing went wrong outside them."""
        return bool(self.outcomes) and not self.faults and not self.having(TestStatus.UNRUN)

    @property
    def passed(self) -> bool:
        """Whether it is complete, no test failed, and some test passed, now or in a run that is reused."""
        any_passed = bool(self.having(TestStatus.PASSED) or self.having(TestStatus.REUSED))
        return self.complete and any_passed and not self.having(TestStatus.FAILED)


def merge(job: Path) -> Merged:
    """For a job with `junit` and no `tests`, this is what its last attempt that read any found."""
    queue = Queue(job)
    plan = queue.plan()
    by_test: dict[str, TestResult] = {}
    if plan:
        by_test = {test: TestResult(test, TestStatus.UNRUN) for batch in plan.batches for test in batch}
        by_test.update((outcome.test, outcome) for outcome in plan.settled)
    faults: list[TestResult] = []
    unreusable: list[str] = []
    courses: list[Course] = []
    for attempt in queue.attempts() if plan else queue.attempts()[-1:]:
        outcomes = queue.outcomes(attempt)
        faults += (outcome for outcome in outcomes if outcome.test == PROCESS)
        results = [outcome for outcome in outcomes if outcome.test != PROCESS]
        for outcome in results:
            by_test[outcome.test] = weightier(by_test.get(outcome.test, outcome), outcome)
        unreusable += {each.test for each in results} - {each.test for each in vouched_for(outcomes)}
        if results:
            courses.append(Course(attempt, _course(results), results[0].nodes))
    any_failed = any(each.status is TestStatus.FAILED for each in by_test.values())
    return Merged(
        tuple(by_test[test] for test in sorted(by_test)),
        tuple(faults),
        tuple(sorted(unreusable)),
        tuple(courses) if any_failed else (),
        plan.unmatched if plan else (),
    )


def failed_processes(job: Path) -> list[list[str]]:
    """The tests of each process in which something failed, in their order, as far as its last failure."""
    queue, scenes = Queue(job), []
    for attempt in queue.attempts():
        for _, group in itertools.groupby(queue.outcomes(attempt), key=lambda outcome: outcome.process):
            outcomes = list(group)
            if ends := [end for end, each in enumerate(outcomes, 1) if each.status is TestStatus.FAILED]:
                scenes.append([each.test for each in outcomes[: ends[-1]] if each.test != PROCESS])
    return scenes


def weightier(earlier: TestResult, later: TestResult) -> TestResult:
    """A slower rank, or a test that needs this one, may give a second word. It never lifts a failure."""
    stands = earlier.status is TestStatus.FAILED or (
        earlier.status is TestStatus.PASSED and later.status is TestStatus.SKIPPED
    )
    return earlier if stands else later


def why_none_passed(outcomes: Sequence[TestResult]) -> str:
    """For tests that were all skipped or waived. It quotes the commonest reason."""
    skipped = [each for each in outcomes if each.status is TestStatus.SKIPPED]
    counts = {"skipped": len(skipped), "waived": len(outcomes) - len(skipped)}
    sentence = "No test passed: " + " and ".join(f"{n} {word}" for word, n in counts.items() if n)
    reasons = Counter(" ".join(each.message.split()) for each in skipped or outcomes if each.message.strip())
    if not reasons:
        return f"{sentence}."
    return f'{sentence}, with the reason "{max(reasons, key=reasons.__getitem__)[:REASON_CHARS]}".'


def _course(outcomes: Sequence[TestResult]) -> tuple[tuple[str, ...], ...]:
    processes = itertools.groupby(outcomes, key=lambda outcome: outcome.process)
    return tuple(tuple(dict.fromkeys(outcome.test for outcome in group)) for _, group in processes)
