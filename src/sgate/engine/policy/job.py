"""What a started job does next, given its attempts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgate.engine.policy.verdict import NOT_STARTED, WORKDIR
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Category, Verdict
from sgate.protocol.backoff import back_off_s
from sgate.protocol.result import Cause

LONGEST_PAUSE_S = 600


@dataclass(frozen=True)
class Retry:
    shard: int | None
    pause_s: float


@dataclass(frozen=True)
class Dismiss:
    """Cancel a shard that is still waiting for nodes."""

    attempt: Attempt


@dataclass(frozen=True)
class Settle:
    """All attempts have ended. With `tests`, PASSED means that only their results are left to judge."""

    state: State
    decisive: Attempt | None = None  # the attempt that passed, or whose verdict stands


Move = Retry | Dismiss | Settle


def next_moves(job: JobRun, attempts: Sequence[Attempt], drained: bool, first_pause_s: float) -> list[Move]:
    """`drained` tells whether the job's test queue is empty. It is false for a job without `tests`."""
    work = [attempt for attempt in attempts if attempt.purpose is not Purpose.EXPERIMENT]
    ended = [attempt for attempt in work if not attempt.live and not attempt.obstacle]
    decided = next((attempt for attempt in ended if _ends_job(job, attempt)), None)
    # Emptying the queue is not enough: some shard must have come through its steps, too.
    covered = drained and any(
        attempt.state is State.PASSED or only_tests_failed(job, attempt) for attempt in ended
    )
    moves: list[Move] = []
    if decided or covered or (drained and any(attempt.live and attempt.started for attempt in work)):
        moves += [Dismiss(each) for each in work if each.live and not each.started and not each.stopping]
    elif not job.stopping:
        moves += _retries(job, work, first_pause_s)
    if moves or any(attempt.live for attempt in attempts):
        return moves
    return [_settlement(job, ended, decided, covered)]


def only_tests_failed(job: JobRun, attempt: Attempt) -> bool:
    """Whether a shard did its work in full, and some tests failed for a reason that is not the cluster's."""
    result = attempt.result
    return bool(
        job.definition.work.tests
        and attempt.verdict
        and not attempt.verdict.category.blames_cluster
        and attempt.state is State.FAILED
        and attempt.scheduler_state not in ("OUT_OF_MEMORY", "TIMEOUT")
        and result
        and result.failure
        and result.failure.cause is Cause.TESTS
        and result.tests
        and result.tests.failed
        and not result.tests.fault
        and all(step.passed or step.name == result.failure.step for step in result.steps)
    )


def blamed_nodes(attempts: Sequence[Attempt]) -> tuple[str, ...]:
    return tuple(
        node for attempt in attempts if (verdict := _node_verdict(attempt)) for node in verdict.nodes
    )


def doubted_nodes(attempts: Sequence[Attempt]) -> tuple[str, ...]:
    """The blamed ones, and those that could not use the work directory: the fault may be theirs alone."""
    stuck = (each for each in attempts if each.verdict and each.verdict.kind in (NOT_STARTED, WORKDIR))
    return (*blamed_nodes(attempts), *(node for attempt in stuck for node in attempt.nodes))


def last_verdict(attempts: Sequence[Attempt]) -> Verdict | None:
    verdicts = (each.verdict for each in reversed(attempts) if each.purpose is not Purpose.EXPERIMENT)
    return next(filter(None, verdicts), None)


def _node_verdict(attempt: Attempt) -> Verdict | None:
    counts = attempt.purpose is not Purpose.EXPERIMENT and not attempt.live
    return (
        attempt.verdict if counts and attempt.verdict and attempt.verdict.category is Category.NODE else None
    )


def _ends_job(job: JobRun, attempt: Attempt) -> bool:
    """Whether no further attempt could change the outcome."""
    if attempt.state is State.PASSED:
        return not job.definition.work.tests
    if attempt.state is State.CANCELLED:
        return attempt.verdict is not None  # by someone else; sgate's own cancels carry no verdict
    return not attempt.blames_cluster and not only_tests_failed(job, attempt)


def _retries(job: JobRun, work: Sequence[Attempt], first_pause_s: float) -> list[Move]:
    retries: list[Move] = []
    for shard in dict.fromkeys(attempt.shard for attempt in work):
        tries = [attempt for attempt in work if attempt.shard == shard]
        last = tries[-1]
        if _was_cut_short(last):  # dismissed just as it started, and it took tests with it
            retries.append(Retry(shard, 0))
        elif last.blames_cluster and len(tries) <= job.definition.retries and not last.held_until:
            pause_s = back_off_s(len(tries) - 1, first_pause_s, LONGEST_PAUSE_S, factor=3)
            retries.append(Retry(shard, 0 if _node_verdict(last) else pause_s))
    return retries


def _settlement(job: JobRun, ended: Sequence[Attempt], decided: Attempt | None, covered: bool) -> Settle:
    if decided:
        return Settle(decided.state, decided)
    if covered and not (job.stopping and any(_was_cut_short(attempt) for attempt in ended)):
        return Settle(State.PASSED)
    if failed_tests := next((attempt for attempt in ended if only_tests_failed(job, attempt)), None):
        return Settle(State.FAILED, failed_tests)
    if job.stopping and not (ended and ended[-1].blames_cluster and ended[-1].stopping):
        return Settle(State.CANCELLED)
    return Settle(State.ERROR, next((each for each in reversed(ended) if each.blames_cluster), None))


def _was_cut_short(attempt: Attempt) -> bool:
    return attempt.state is State.CANCELLED and attempt.started is not None
