"""What a started job does next, given its attempts, and the state in which it ends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sgate.engine.policy.caches import Answer, doubts_of, reached_tests, without_set_aside
from sgate.engine.policy.retry import Retry, blamed_nodes, due_retries, was_cut_short
from sgate.engine.policy.verdict import KILLED, incomplete_verdict
from sgate.model import kinds
from sgate.model.experiments import Conclusion
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.scheduler import SchedulerState
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.result import Cause
from sgate.protocol.testing.merge import MergedResults
from sgate.protocol.testing.records import TestStatus
from sgate.protocol.testing.tally import without_tally


@dataclass(frozen=True)
class Dismiss:
    """Cancel a shard that is still waiting for nodes."""

    attempt: Attempt


@dataclass(frozen=True)
class Settle:
    """End the job, since all its attempts have ended.

    For a job with `tests`, PASSED means only that its shards did their work: their results are still to be
    judged.
    """

    state: State
    decisive: Attempt | None = None  # the attempt that passed, or whose verdict stands


Move = Retry | Dismiss | Settle


def next_moves(job: JobRun, attempts: Sequence[Attempt], drained: bool, first_pause_s: float) -> list[Move]:
    """What to do for a running job: retry shards, dismiss unneeded ones, end it, or nothing yet.

    `drained` tells whether the job's test queue is empty. It is false for a job without `tests`.
    """
    work = [attempt for attempt in attempts if attempt.purpose is not Purpose.EXPERIMENT]
    doubts = doubts_of(job, work).values()
    unanswered = {doubt.failed.shard: doubt.failed for doubt in doubts if doubt.is_open}
    repeating = {doubt.failed.shard: doubt for doubt in doubts if reached_tests(job, doubt.failed)}
    # A control may leave tests in the queue, to which the attempt without the cache has given results.
    drained |= any(doubt.answer is Answer.GUILTY for doubt in repeating.values())
    ended = [each for each in without_set_aside(job, work) if not each.live and not each.submit_error]
    decided = next((doubt.stands for doubt in doubts if doubt.stands), None)
    decided = decided or next((attempt for attempt in ended if _ends_job(job, attempt)), None)
    # Emptying the queue is not enough: some shard must have come through its steps, too.
    covered = drained and any(each.state is State.PASSED or only_tests_failed(job, each) for each in ended)
    moves: list[Move] = []
    retries = [] if job.stopping else due_retries(job, work, first_pause_s)
    if decided or covered or (drained and any(attempt.live and attempt.started for attempt in work)):
        needed = () if decided else unanswered  # their failures are not undone by other shards' work
        waiting = (each for each in work if each.live and not each.started and not each.stopping)
        moves += [Dismiss(each) for each in waiting if each.shard not in needed]
        retries = [retry for retry in retries if retry.shard in needed]
    # Tests are repeated through the shards' queue. So that is done alone, or another shard would take them.
    others = [retry for retry in retries if retry.shard not in repeating]
    moves += others if others or any(attempt.live for attempt in work) else retries[:1]
    if moves or any(attempt.live for attempt in attempts):
        return moves
    # A dismissed shard's tests may have been put back by a driver that died before it stored why.
    dismissed = [
        each for each in {each.shard: each for each in ended}.values() if each.stopping and each.result
    ]
    if dismissed and job.definition.work.tests and not (decided or drained or job.stopping):
        return [Retry(dismissed[0].shard, 0)]
    return [_settlement(job, ended, decided or next(iter(unanswered.values()), None), covered)]


def only_tests_failed(job: JobRun, attempt: Attempt) -> bool:
    """Whether a shard did its work in full, and some tests failed for a reason that is not the cluster's."""
    result = attempt.result
    return bool(
        job.definition.work.tests
        and attempt.verdict
        and not attempt.verdict.category.blames_cluster
        and attempt.state is State.FAILED
        and attempt.allocation_state not in (SchedulerState.OUT_OF_MEMORY, SchedulerState.TIMED_OUT)
        and result
        and result.failure
        and result.failure.cause is Cause.TESTS
        and result.tests
        and result.tests.failed
        and not result.tests.fault
        and all(step.passed or step.name == result.failure.step for step in result.steps)
    )


def with_test_results(
    job: JobRun, attempts: Sequence[Attempt], move: Settle, merged: MergedResults | None
) -> tuple[State, Attempt | None, Verdict | None]:
    """A job's state, decisive attempt and verdict before experiments.

    A job with `tests` passes only if their merged results do, whatever its shards' states are.
    """
    if job.definition.work.tests and move.state is State.PASSED and not (merged and merged.passed):
        counted = without_set_aside(job, attempts)
        failed = next((attempt for attempt in counted if only_tests_failed(job, attempt)), None)
        failed = failed or _cut_short_after_failure(counted, merged)
        return State.FAILED, failed, failed.verdict if failed else incomplete_verdict(merged)
    if move.state is State.ERROR and (
        failed := _cut_short_after_failure(without_set_aside(job, attempts), merged)
    ):
        return State.FAILED, failed, failed.verdict
    return move.state, move.decisive, (move.decisive and move.decisive.verdict) or _last_verdict(attempts)


def state_after_experiments(job: JobRun, conclusion: Conclusion) -> State:
    """A failed job's state once experiments have concluded. Only trials can clear a failure."""
    category = conclusion.verdict.category
    # Experiments say `node` only when all that failed has passed on a peer.
    is_excused = category is Category.NODE or (category is Category.FLAKY and job.definition.flaky_passes)
    return State.PASSED if conclusion.rows and is_excused else State.FAILED


def state_without_results(attempts: Sequence[Attempt]) -> State:
    """A job's state when its results cannot be read. That earns no pass, and undoes no failure."""
    own_fault = any(
        each.state is State.FAILED and not (each.blames_cluster or each.decided_nothing) for each in attempts
    )
    return State.FAILED if own_fault else State.ERROR


def retry_warnings(attempts: Sequence[Attempt]) -> tuple[str, ...]:
    """Warnings about retries that could not be made, or that put the blame on nodes in doubt."""
    retries = (attempt for attempt in attempts if attempt.purpose is Purpose.RETRY)
    warnings = [f"Not retried: {retry.submit_error}" for retry in retries if retry.submit_error]
    blamed = Counter(each.verdict.fingerprint for each in attempts if each.verdict and blamed_nodes([each]))
    if max(blamed.values(), default=0) > 1 and not any(each.state is State.PASSED for each in attempts):
        warnings.append("It failed alike on every node that it tried, so the nodes may not be at fault.")
    return tuple(dict.fromkeys(warnings))


def _cut_short_after_failure(attempts: Sequence[Attempt], merged: MergedResults | None) -> Attempt | None:
    """A shard in which a test failed before it was cut short, preempted or killed, with that verdict."""
    stops = (kinds.PREEMPTED, KILLED)
    cut = {
        each.number: each
        for each in attempts
        if each.cut_short or (each.verdict and each.verdict.kind in stops)
    }
    for result in merged.having(TestStatus.FAILED) if merged else ():
        if result.attempt in cut:
            said = without_tally(result.signature)
            summary = f"{result.test} failed: {said}" if said else f"{result.test} failed."
            verdict = Verdict(
                Category.CODE, kinds.TEST, Confidence.MEDIUM, summary, failed_tests=(result.test,)
            )
            return replace(cut[result.attempt], verdict=verdict)
    return None


def _last_verdict(attempts: Sequence[Attempt]) -> Verdict | None:
    """The verdict of the last attempt that has one, experiments apart."""
    verdicts = (each.verdict for each in reversed(attempts) if each.purpose is not Purpose.EXPERIMENT)
    return next(filter(None, verdicts), None)


def _ends_job(job: JobRun, attempt: Attempt) -> bool:
    """Whether no further attempt could change the outcome."""
    if attempt.state is State.PASSED:
        return not job.definition.work.tests
    if attempt.state is State.CANCELLED:
        return attempt.verdict is not None  # by someone else; sgate's own cancels carry no verdict
    return not attempt.blames_cluster and not only_tests_failed(job, attempt)


def _settlement(job: JobRun, ended: Sequence[Attempt], decided: Attempt | None, covered: bool) -> Settle:
    """How a job ends. `decided` is an attempt that ends it alone; `covered` says that all tests were run."""
    if decided:
        return Settle(State.ERROR if decided.decided_nothing else decided.state, decided)
    if covered and not (job.stopping and any(was_cut_short(attempt) for attempt in ended)):
        return Settle(State.PASSED)
    if failed_tests := next((attempt for attempt in ended if only_tests_failed(job, attempt)), None):
        return Settle(State.FAILED, failed_tests)
    if job.stopping and not (ended and ended[-1].blames_cluster and ended[-1].stopping):
        return Settle(State.CANCELLED)
    return Settle(State.ERROR, next((each for each in reversed(ended) if each.blames_cluster), None))
