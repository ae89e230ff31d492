"""What follows a probe's attempt: the probe's end, or another attempt after a fault of the cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sgate.engine.policy.ending import MEMORY_IN_DOUBT
from sgate.engine.policy.probing.reading import shortened
from sgate.engine.policy.retry import LONGEST_PAUSE_S
from sgate.engine.policy.verdict import QUEUE_TIMEOUT
from sgate.model.experiments import Arm, ExperimentRequest
from sgate.model.probing import ProbeEnd
from sgate.model.run import Attempt, JobRun, State
from sgate.model.verdict import Category
from sgate.protocol.backoff import back_off_s
from sgate.protocol.benchmarks.records import BENCHMARK_TAG
from sgate.protocol.result import Cause
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import TestResult, TestStatus, Trial


@dataclass(frozen=True)
class Again:
    """Make another attempt of the probe, after a pause."""

    request: ExperimentRequest
    pause_s: float = 0
    borrows: bool = True


@dataclass(frozen=True)
class Over:
    """End the probe."""

    end: ProbeEnd
    why: str = ""


def next_move(job: JobRun, attempts: Sequence[Attempt], first_pause_s: float) -> Again | Over:
    """What to do for a probe whose last attempt has ended."""
    last = attempts[-1]
    if last.result and last.result.tests and last.result.tests.trial_error:
        return Over(ProbeEnd.UNTESTABLE, last.result.tests.trial_error)
    if job.is_compared:
        return _of_comparison(last) or _after_setback(job, attempts, first_pause_s)
    if _trials_of(last):
        return _the_rest(last) or Over(ProbeEnd.TRIED)
    move = _after_setback(job, attempts, first_pause_s)
    return Over(ProbeEnd.TRIED) if isinstance(move, Over) and trials_in(attempts) else move


def trials_in(attempts: Sequence[Attempt]) -> tuple[Trial, ...]:
    """The trials of a probe's attempts that count, numbered from 1."""
    trials: list[Trial] = []
    for attempt in attempts:
        before = trials[-1].number if trials else 0
        trials += (replace(each, number=before + each.number) for each in _trials_of(attempt))
    return tuple(trials)


def _of_comparison(attempt: Attempt) -> Over | None:
    """How a comparison ends, unless the cluster kept it from telling anything."""
    failure, report = attempt.failure, attempt.result and attempt.result.benchmark
    if _is_void(attempt) or attempt.cut_short or not attempt.job_id or attempt.state is State.CANCELLED:
        return None
    if failure and failure.cause in (Cause.INTERNAL, Cause.TERMINATED, Cause.WORKDIR):
        return None
    if failure and failure.cause is Cause.CONFIG and failure.step == BENCHMARK_TAG:
        return Over(ProbeEnd.REFUSED, failure.message.rstrip("."))
    if failure and failure.cause is Cause.BASE:
        return Over(ProbeEnd.NO_BASE, shortened(failure.message))
    if report and (not failure or failure.cause in (Cause.SLOWER, Cause.UNDECIDED)):
        return Over(ProbeEnd.NO_BASE, report.no_base) if report.no_base else Over(ProbeEnd.TRIED)
    words = failure.message if failure else attempt.verdict.summary if attempt.verdict else ""
    return Over(ProbeEnd.UNTESTABLE, f"its job fails ({shortened(words)})")


def _the_rest(last: Attempt) -> Again | None:
    """The trials that had no time in an attempt, which has only the job's `time`. They run on its nodes."""
    request, trials, report = last.experiment, _trials_of(last), last.result and last.result.tests
    assert request and request.probe
    probe, seconds = request.probe, (last.ended or 0) - (last.started or 0)
    probe = replace(
        probe,
        times=probe.times - len({trial.number for trial in trials}),
        most_s=probe.most_s and probe.most_s - seconds,
    )
    has_failed = any(trial.outcome.status is TestStatus.FAILED for trial in trials)
    if probe.times <= 0 or (report and report.has_enough) or (probe.until_failure and has_failed):
        return None
    return Again(replace(request, arm=Arm.SAME, nodes=last.nodes, probe=probe))


def _after_setback(job: JobRun, attempts: Sequence[Attempt], first_pause_s: float) -> Again | Over:
    """What to do after an attempt without a trial."""
    last = attempts[-1]
    request, verdict = last.experiment, last.verdict
    assert request
    words = shortened(
        last.submit_error or (verdict.summary if verdict else last.cut_short or "it was cancelled")
    )
    is_bad_node = bool(verdict and verdict.category is Category.NODE)
    is_pinned = bool(request.nodes) and request.arm is Arm.SAME
    got_none = bool(last.submit_error or (verdict and verdict.kind == QUEUE_TIMEOUT))
    if (request.nodes and got_none) or (is_pinned and is_bad_node):
        return Over(ProbeEnd.NO_NODES, words)
    if last.cut_short and last.borrows:
        return Again(request, borrows=False)
    tries = sum(not each.cut_short or not each.borrows for each in attempts if not _trials_of(each))
    if (last.blames_cluster or last.cut_short or _was_preempted(last)) and tries <= job.definition.retries:
        if verdict and is_bad_node:
            return Again(replace(request, avoid=(*request.avoid, *(verdict.nodes or last.nodes))))
        return Again(request, back_off_s(tries - 1, first_pause_s, LONGEST_PAUSE_S, factor=3))
    is_commits = verdict and verdict.category is Category.CONFIG
    return Over(ProbeEnd.UNTESTABLE if is_commits else ProbeEnd.FAULT, words)


def _trials_of(attempt: Attempt) -> tuple[Trial, ...]:
    """The trials of an attempt that count. If the commit brought the attempt down, that is one more."""
    if _is_void(attempt):
        return ()
    trials = attempt.result.tests.trials if attempt.result and attempt.result.tests else ()
    has_failure = any(trial.outcome.status is TestStatus.FAILED for trial in trials)
    verdict = attempt.verdict if attempt.state is State.FAILED and attempt.job_id else None
    if has_failure or not verdict or verdict.category is Category.UNKNOWN:
        return trials
    words = f"{verdict.category.value}: {verdict.summary}"
    failure = TestResult(PROCESS, TestStatus.FAILED, kind="crash", signature=words)
    return (*trials, Trial("", failure, number=trials[-1].number + 1 if trials else 1))


def _is_void(attempt: Attempt) -> bool:
    return attempt.blames_cluster or attempt.cut_short == MEMORY_IN_DOUBT or _was_preempted(attempt)


def _was_preempted(attempt: Attempt) -> bool:
    """A trial may have answered the notice with any exit code."""
    return bool(attempt.end and attempt.end.preempted)
