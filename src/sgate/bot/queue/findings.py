"""Reads a batch's runs and its split for what they mean to the queue: whose fault a failure is. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.bot.queue import acts
from sgate.bot.text.markdown import code, error_block, paragraphs, some
from sgate.bot.text.run import run_details, run_summary
from sgate.engine.policy.experiments.diagnose import MIXED
from sgate.engine.policy.experiments.record import ALONE
from sgate.model import kinds
from sgate.model.bisection import Bisection, BisectOutcome, BrokenJob, CommitProbe
from sgate.model.bot import PipelineResult
from sgate.model.experiments import Arm
from sgate.model.merge_queue import BatchFailure, MergeBatch, QueueCause, QueueReason
from sgate.model.run import JobRun, RunView, State
from sgate.model.verdict import Category, Confidence
from sgate.protocol.benchmarks.records import MetricOutcome, MetricResult
from sgate.report.links import PageLinks
from sgate.report.quantities import percent
from sgate.report.run.text import attempt_behind

_ROOM = 12000  # characters of evidence. Each member's record holds them
_MOST_TESTS = 5
_CAUSES = {BisectOutcome.ENVIRONMENT: QueueCause.BASE, BisectOutcome.NODE: QueueCause.SETBACK}


def of_runs(batch: MergeBatch, views: Sequence[RunView], links: PageLinks, now: float) -> acts.Outcome | None:
    """What the batch's runs have shown; None while that is open. `views` are those of `batch.results`.

    A failure that a member may have caused goes first, and does not wait for the other pipelines.
    """
    ended = [
        (replace(result, state=view.run.state, summary=run_summary(view, result)), view)
        for result, view in zip(batch.results, views, strict=True)
        if view.run.state.ended
    ]
    red = [(result, view) for result, view in ended if view.run.state is not State.PASSED or view.run.partial]

    def reason(
        cause: QueueCause, summary: str, result: PipelineResult, view: RunView, *jobs: JobRun
    ) -> QueueReason:
        """With `jobs`, the evidence is theirs alone: the batch's other failures may have other causes."""
        view = replace(view, jobs=jobs or view.jobs)
        heading = (
            f"From the batch's [run {view.run.id}]({links.run(view.run.id)}) of {code(view.run.pipeline)}:"
        )
        details = paragraphs(heading, run_details(view, result, links, now, _ROOM))
        return QueueReason(cause, summary, details, result)

    for result, view in red:
        if suspects := [job for job in view.own_jobs if is_suspect(job, result.path in batch.edited)]:
            job = min(suspects, key=_doubt)
            broken = _broken(view, job)
            summary = _fails(job.name, broken.tests if broken else (), job.slower)
            failing = reason(QueueCause.FAILURE, summary, result, view, job)
            failing = replace(failing, named=None if job.slower else broken)
            return acts.Failed(BatchFailure(failing, broken, _is_proven(job), _is_steady(job, broken)))
    for result, view in red:
        for job in view.required_jobs:
            if job.state is State.FAILED and job.verdict and job.verdict.category is Category.PREEXISTING:
                summary = f"{_fails(job.name, job.verdict.failed_tests)} on the base branch too"
                named = BrokenJob(job.name, job.verdict.failed_tests)
                return acts.Abandoned(replace(reason(QueueCause.BASE, summary, result, view), named=named))
    if len(ended) < len(views):
        return None
    if red:
        return acts.Abandoned(reason(*_setback(red[0][1]), *red[0]))
    return acts.Passed(tuple(result for result, _ in ended))


def of_refusal(batch: MergeBatch, result: PipelineResult, error: str) -> acts.Outcome:
    """What it means that a pipeline's run cannot start, although it could be planned."""
    summary, details = f"{code(result.path)} cannot run", error_block(error)
    if result.path not in batch.edited:
        return acts.Abandoned(QueueReason(QueueCause.SETBACK, summary, details))
    result = replace(result, state=State.FAILED, error=error)
    return acts.Failed(BatchFailure(QueueReason(QueueCause.FAILURE, summary, details, result)))


def of_split(batch: MergeBatch, bisection: Bisection, links: PageLinks) -> acts.Outcome:
    """What the split of a failed batch has shown. It never overturns what experiments have proven."""
    found, failure = bisection.result, batch.failure
    assert found and failure and failure.broken and batch.split
    said = "\n".join(f"- {code(sentence)}" for sentence in (found.summary, *found.evidence))
    heading = f"[Run {batch.split}]({links.run(batch.split)}) tried only what failed, on parts of the batch:"
    reason = replace(failure.reason, details=paragraphs(heading, said, failure.reason.details))
    commits = [link.commit for link in batch.links]
    # A loss that the gate itself leaves undecided may be within the threshold.
    is_unsure = any(each.outcome is MetricOutcome.UNDECIDED for each in found.metrics)
    if found.outcome is BisectOutcome.CULPRIT and found.culprit in commits and not is_unsure:
        *ahead, culprit = batch.links[: commits.index(found.culprit) + 1]
        summary = _fails(failure.broken.job, found.tests or failure.broken.tests, found.metrics)
        summary += f" with it on top of {', '.join(f'#{link.pull}' for link in ahead) or 'the base branch'}"
        behind = tuple(link.member for link in ahead)
        which = (
            f"Commit {culprit.commit[:10]} is this pull request on top of the base branch and those ahead."
        )
        # The whole batch may have failed otherwise: by a flake, a bad node or a later member.
        words = error_block(found.verdict.summary) if found.verdict else None
        reason = replace(reason, details=paragraphs(words, heading, said, which, failure.reason.details))
        if reason.named and found.tests:
            reason = replace(reason, named=replace(reason.named, tests=found.tests))
        return acts.Objected((acts.Objection(culprit.member, replace(reason, summary=summary), behind),))
    cause = QueueCause.UNDECIDED if failure.proven else _cause(batch, found.outcome, bisection.probes)
    if cause is QueueCause.BASE:
        reason = replace(reason, summary=f"{reason.summary} on the base branch too")
    elif cause is QueueCause.SETBACK:
        reason = replace(reason, summary=f"{reason.summary} on a bad node")
    elif cause is QueueCause.FLAKE:
        summary = f"{reason.summary} now and then, also at the base"
        reason = replace(reason, summary=summary, flake=failure.broken)
    return acts.Abandoned(replace(reason, cause=cause))


def _cause(batch: MergeBatch, outcome: BisectOutcome, probes: Sequence[CommitProbe]) -> QueueCause:
    """Why the batch failed, by a split that names no culprit."""
    at_base = [probe for probe in probes if probe.commit == batch.base]
    fails_at_base, passes_at_base = any(each.failed for each in at_base), any(each.passed for each in at_base)
    if outcome is BisectOutcome.ENVIRONMENT and passes_at_base:  # too doubtful to wait for a new base
        return QueueCause.SETBACK
    if outcome is BisectOutcome.FLAKY:  # only a failure outside the batch makes it a known flake
        return QueueCause.FLAKE if fails_at_base else QueueCause.UNREPRODUCED
    if outcome is BisectOutcome.UNDECIDED and fails_at_base:  # a slow job uses up the budget before any proof
        if not any(probe.passed for probe in probes):
            return QueueCause.BASE
        if len(batch.links) == 1 and passes_at_base:  # it would leave for a flake
            return QueueCause.FLAKE
    return _CAUSES.get(outcome, QueueCause.UNDECIDED)


def is_suspect(job: JobRun, is_edited: bool) -> bool:
    """Whether a member may be why the job did not pass. `is_edited` says that the batch changes its file."""
    verdict = job.verdict
    if job.may_fail:
        return False
    if job.state is State.ERROR:
        return is_edited and bool(verdict and verdict.category is Category.CONFIG)
    if job.state is not State.FAILED or not verdict:
        return job.state is State.FAILED
    is_excused = verdict.category in (Category.PREEXISTING, Category.FLAKY) or verdict.kind == MIXED
    return not (is_excused or verdict.category.blames_cluster)


def _is_proven(job: JobRun) -> bool:
    if job.slower:  # than the base, in pairs
        return True
    verdict = job.verdict
    is_sure = verdict and verdict.confidence in (Confidence.PROVEN, Confidence.HIGH)
    return bool(job.trials and verdict and verdict.category is Category.CODE and is_sure)


def _doubt(job: JobRun) -> tuple[bool, int]:
    """Sorts first the failure that is likeliest to be a member's."""
    return not _is_proven(job), list(Confidence).index(
        job.verdict.confidence if job.verdict else Confidence.LOW
    )


def _is_steady(job: JobRun, broken: BrokenJob | None) -> bool:
    """Whether the failure comes every time: a compiler's, or a proven one that no trial has passed."""
    if job.verdict and job.verdict.category is Category.CODE and job.verdict.kind in kinds.BEFORE_TESTS:
        return True
    rows = [row for row in job.trials if broken and (row.test in broken.tests or not broken.tests)]
    own = [row for row in rows if row.arm is not Arm.BASE]
    alone = any(row.failed and row.setting == ALONE for row in own)
    return _is_proven(job) and alone and not any(row.passed for row in own)


def _broken(view: RunView, job: JobRun) -> BrokenJob | None:
    """What to split by: the job, and if possible only tests that fail every time, and not at the base."""
    if job.state is not State.FAILED:
        return None
    failed = job.tests.failed if job.tests else ()
    old = {row.test for row in job.trials if row.arm is Arm.BASE and row.failed}
    old.update(job.tests.flaky if job.tests else ())
    unsteady = {row.test for row in job.trials if row.arm is not Arm.BASE and row.passed}
    attempt = job.verdict and attempt_behind(job.verdict, view.attempts[job.name])
    new = tuple(test for test in failed if test not in old) or failed
    tests = tuple(test for test in new if test not in unsteady) or new
    if not job.definition.work.junit:  # else the names would be taken for those of tests
        tests = tests or tuple(each.metric.name for each in job.slower)
    return BrokenJob(job.name, tests, attempt.nodes if attempt else ())


def _fails(job: str, tests: Sequence[str], metrics: Sequence[MetricResult] = ()) -> str:
    if metrics:
        more = f", with {len(metrics) - 1} more," * (len(metrics) > 1)
        worst = f"{code(metrics[0].metric.name)} of the job {code(job)}{more}"
        return f"{worst} is {percent(metrics[0].loss or 0)} slower"
    if not tests:
        return f"the job {code(job)} fails"
    more = f" and {len(tests) - _MOST_TESTS} more" * (len(tests) > _MOST_TESTS)
    return f"{some(tests[:_MOST_TESTS])}{more} of the job {code(job)} fail{'s' * (len(tests) == 1)}"


def _setback(view: RunView) -> tuple[QueueCause, str]:
    """Why a run did not pass, when no member is suspected."""
    for job in view.required_jobs:
        if job.state is State.ERROR and job.verdict and job.verdict.kind == kinds.UNDECIDED:
            return QueueCause.NOISE, f"a slowdown in the job {code(job.name)} is neither shown nor ruled out"
        if job.state in (State.FAILED, State.ERROR) and job.verdict:
            is_flake = job.verdict.category is Category.FLAKY or job.verdict.kind == MIXED
            ending = f"ended with the verdict `{job.verdict.category.value}`"
            cause = QueueCause.FLAKE if is_flake else QueueCause.SETBACK
            return cause, f"the job {code(job.name)} of run {view.run.id} {ending}"
    ending = "was cancelled" if view.run.state is State.CANCELLED else "could not finish"
    return QueueCause.SETBACK, f"run {view.run.id} {ending}"
