"""Whether a restored cache is to blame for a failure.

The job is first tried without the cache. If that passes, it may just have a flaky test or a racy build. So
the cache is blamed only if the failure comes back in controls, which restore the same archives, and then
stays away in a second attempt without them. That one is last, since it costs a whole build.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from sgate.model.run import Attempt, JobRun, State
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.result import Cause

_NOT_BY_A_CACHE = (
    Cause.INTERNAL,
    Cause.TERMINATED,
    Cause.PREFLIGHT,
    Cause.CONTAINER,
    Cause.SLOWER,
    Cause.UNDECIDED,
    Cause.BASE,
)
_TOO_SLOW = (Cause.TIME_LIMIT, Cause.STEP_TIMEOUT)
_CONTROLS = 3


class Answer(Enum):
    """What the attempts so far say about the cache."""

    NEEDS_COLD = auto()  # it is yet to be tried without the cache, for the first or the second time
    NEEDS_CONTROL = auto()
    GUILTY = auto()
    FAILS_WITHOUT = auto()
    COMES_AND_GOES = auto()  # it has both passed and failed with the same archives, or without them
    TOO_SLOW_WITHOUT = auto()


@dataclass(frozen=True)
class Doubt:
    """One shard's failure after a restored cache, with the attempts that look into it."""

    failed: Attempt
    answer: Answer
    cold: Attempt | None = None  # the first attempt without the cache
    controls: tuple[Attempt, ...] = ()
    second_cold: Attempt | None = None

    @property
    def counts(self) -> Attempt:
        """The attempt whose results are the shard's."""
        is_cold = self.answer in (Answer.GUILTY, Answer.FAILS_WITHOUT)
        return self.cold if self.cold and is_cold else self.failed

    @property
    def is_open(self) -> bool:
        return self.answer in (Answer.NEEDS_COLD, Answer.NEEDS_CONTROL)

    @property
    def stands(self) -> Attempt | None:
        """The failure that ends the job, once the cache is cleared of it."""
        return None if self.is_open or self.answer is Answer.GUILTY else self.counts

    @property
    def set_aside(self) -> tuple[Attempt, ...]:
        """The attempts that say nothing of how the job ends, or not yet."""
        cold = (self.cold,) if self.cold and self.answer is not Answer.GUILTY else ()
        return (self.failed, *cold, *self.controls, *filter(None, [self.second_cold]))


def doubts_of(job: JobRun, attempts: Sequence[Attempt]) -> dict[int | None, Doubt]:
    """The job's failures that a cache may have caused, by shard."""
    work = [each for each in attempts if is_conclusive(each)] if job.definition.work.caches else []
    doubts = {}
    for shard in dict.fromkeys(each.shard for each in work):
        first, *later = (each for each in work if each.shard == shard)
        if _may_be_the_caches(job, first):
            doubts[shard] = _doubt(job, first, later, work)
    return doubts


def without_set_aside(job: JobRun, attempts: Sequence[Attempt]) -> list[Attempt]:
    aside = {each.number for doubt in doubts_of(job, attempts).values() for each in doubt.set_aside}
    return [each for each in attempts if each.number not in aside]


def is_conclusive(attempt: Attempt) -> bool:
    """Whether an attempt of the job itself passed, or failed by a fault that is not the cluster's."""
    has_ended = attempt.state is State.PASSED or (
        attempt.state is State.FAILED and not attempt.blames_cluster
    )
    return has_ended and not attempt.experiment and not attempt.submit_error


def restored_by(attempt: Attempt) -> tuple[str, ...]:
    return attempt.result.caches.restored if attempt.result and attempt.result.caches else ()


def reached_tests(job: JobRun, attempt: Attempt) -> bool:
    """Whether a shard began its `tests`."""
    steps = attempt.result.steps if attempt.result and job.definition.work.tests else ()
    return any(step.name == TESTS_TAG for step in steps)


def _may_be_the_caches(job: JobRun, attempt: Attempt) -> bool:
    if attempt.state is not State.FAILED or attempt.stopping or attempt.held_until:
        return False
    if job.definition.experiments and reached_tests(job, attempt):  # the trials have no cache
        return False
    return bool(restored_by(attempt) and attempt.failure and attempt.failure.cause not in _NOT_BY_A_CACHE)


def _doubt(job: JobRun, failed: Attempt, later: Sequence[Attempt], work: Sequence[Attempt]) -> Doubt:
    cold, controls = next(iter(later), None), tuple(later[1 : 1 + _CONTROLS])
    second_cold = next(iter(later[1 + _CONTROLS :]), None)

    def came_through(attempt: Attempt) -> bool:
        if reached_tests(job, failed):  # other shards ran other tests
            return attempt.state is State.PASSED and attempt.shard == failed.shard
        return attempt.state is State.PASSED or reached_tests(job, attempt)

    def is_too_slow(attempt: Attempt) -> bool:
        return _ran_out(attempt) and not _ran_out(failed)

    if any(came_through(each) for each in work if restored_by(each) == restored_by(failed)):
        answer = Answer.COMES_AND_GOES
    elif not cold:
        answer = Answer.NEEDS_COLD
    elif not came_through(cold):
        answer = Answer.TOO_SLOW_WITHOUT if is_too_slow(cold) else Answer.FAILS_WITHOUT
    elif not all(_fails_alike(each, failed) for each in controls):
        answer = Answer.COMES_AND_GOES
    elif not second_cold:
        answer = Answer.NEEDS_CONTROL if len(controls) < _CONTROLS else Answer.NEEDS_COLD
    elif not came_through(second_cold):
        answer = Answer.TOO_SLOW_WITHOUT if is_too_slow(second_cold) else Answer.COMES_AND_GOES
    else:
        answer = Answer.GUILTY
    return Doubt(failed, answer, cold, controls, second_cold)


def _ran_out(attempt: Attempt) -> bool:
    return bool(attempt.failure and attempt.failure.cause in _TOO_SLOW)


def _fails_alike(control: Attempt, failed: Attempt) -> bool:
    def manner(attempt: Attempt) -> object:
        failure, tests = attempt.failure, attempt.result and attempt.result.tests
        return failure and (failure.cause, failure.step, sorted(tests.failed) if tests else [])

    return restored_by(control) == restored_by(failed) and manner(control) == manner(failed)
