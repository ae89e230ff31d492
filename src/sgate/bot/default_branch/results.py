"""Reads from an ended run what it proves about each job and test. Pure."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sgate.engine.policy.job import only_tests_failed
from sgate.model import kinds
from sgate.model.default_branch import (
    NEW_WAIVES_FILE,
    PIPELINE,
    SLOWER_THAN_BASE,
    STEPS,
    BranchPoint,
    BrokenTest,
    FailedJob,
    GoodEnd,
    Standing,
)
from sgate.model.run import Attempt, JobRun, RunView, State
from sgate.model.verdict import Category
from sgate.protocol.testing.records import TestStatus
from sgate.report.run.text import attempt_behind
from sgate.report.verdict import label
from sgate.store.records import is_lost
from sgate.triage.fingerprints import fingerprint

_STANDINGS = {
    TestStatus.PASSED.value: Standing.PASSED,
    TestStatus.WAIVED.value: Standing.WAIVED,
    TestStatus.SKIPPED.value: Standing.SKIPPED,
}
_MOST_METRICS = 20
_CUT_OFF = (Category.TIMEOUT, Category.MEMORY)  # their last words are a matter of chance


@dataclass(frozen=True)
class JobResult:
    """What one job of an ended run proves: nothing, if it did not run or the cluster failed it."""

    about: FailedJob
    failed: dict[str, str] = field(default_factory=dict)  # the symptom of each failed test, or of STEPS
    fingerprint: str = ""  # set if the symptoms are the whole job's
    is_complete: bool = False  # all of it ran, and nothing failed but the tests in `failed`
    statuses: Mapping[str, str] = field(default_factory=dict)  # by test
    accepted_by: str | None = None  # as `JobRun`'s, if it passed
    is_allowed: bool = False  # it has failed, which `allow_failure` keeps out of `failed`

    def broken(self, point: BranchPoint) -> list[BrokenTest]:
        """The failed tests, as seen at this point."""
        job = self.about
        return [
            BrokenTest(job.name, job.stage, test, point, (symptom,) if symptom else (), self.fingerprint)
            for test, symptom in self.failed.items()
        ]

    def standing_of(self, test: str) -> Standing | None:
        """What has become of a test that is not in `failed`; None if this job cannot tell."""
        if self.is_allowed and self.statuses.get(test) != TestStatus.PASSED.value:
            return Standing.ALLOWED
        if test in self.statuses:
            return _STANDINGS.get(self.statuses[test])
        if not self.is_complete:
            return None
        if test == STEPS or not self.statuses or test in self._loaded:
            return Standing.PASSED
        # A file that skips itself whole is reported in place of its tests.
        standings = (_STANDINGS.get(self.statuses.get(name, "")) for name in _above(test))
        left_out = (each for each in standings if each in (Standing.SKIPPED, Standing.WAIVED))
        return next(left_out, Standing.REMOVED)

    @cached_property
    def _loaded(self) -> set[str]:
        """The modules of the passed tests. JUnit files name one that does not load as a failed test."""
        passed = (test for test, status in self.statuses.items() if status == TestStatus.PASSED.value)
        return {name for test in passed for name in _above(test)}


def _above(test: str) -> list[str]:
    return [test[:at] for at, sign in enumerate(test) if sign in ":/.["]


def job_results(view: RunView, statuses_of: Callable[[str], Mapping[str, str]]) -> dict[str, JobResult]:
    """The result of each job of the pipeline. `statuses_of` gives those of a job's tests.

    An allowed failure breaks nothing.
    """
    results = {job.name: job_result(view, job, statuses_of) for job in view.own_jobs}
    for name in (job.name for job in view.own_jobs if job.is_allowed_failure):
        results[name] = replace(results[name], failed={}, is_complete=False, is_allowed=True)
    return results


def start_result(has_started: bool) -> dict[str, JobResult]:
    """Whether a pipeline could start, as the result of the one job `PIPELINE`."""
    return {PIPELINE: JobResult(FailedJob(PIPELINE, ""), {} if has_started else {STEPS: ""}, "", has_started)}


def job_result(view: RunView, job: JobRun, statuses_of: Callable[[str], Mapping[str, str]]) -> JobResult:
    """What one job shows, be its failure allowed or not."""
    about = FailedJob(job.name, job.definition.stage)
    verdict, tests, attempts = job.verdict, job.tests, view.attempts[job.name]
    if job.state is State.PASSED:
        return JobResult(about, is_complete=True, statuses=statuses_of(job.name), accepted_by=job.accepted_by)
    if job.state is not State.FAILED or not verdict or verdict.category.blames_cluster or is_lost(job):
        return JobResult(about)
    attempt = attempt_behind(verdict, attempts)
    of_job = attempt.failure.symptom if attempt and attempt.failure else ""
    of_job = label(verdict) if verdict.category in _CUT_OFF else of_job or verdict.summary
    named = (tests.failed or tests.flaky) if tests else ()  # flaky ones alone fail a job with `flaky: fail`
    if tests and named:
        failed, of_steps = {test: tests.symptoms.get(test, "") for test in named}, ""
    else:
        failed, of_steps = dict.fromkeys(verdict.failed_tests or [STEPS], of_job), verdict.fingerprint
    about = FailedJob(
        job.name,
        job.definition.stage,
        verdict,
        view.run.id,
        attempt.number if attempt else None,
        attempt.nodes if attempt else (),
        names_tests=bool(named),
    )
    if job.slower and job.base_commit:
        # It is one failure, whichever metrics cross the threshold in this run.
        slower = tuple(each.metric.name for each in job.slower[:_MOST_METRICS])
        about = replace(about, slower=slower, good_end=GoodEnd(job.base_commit, has_passed=True))
        return JobResult(about, {STEPS: SLOWER_THAN_BASE}, fingerprint(job.definition.stage, kinds.SLOWER))
    is_complete = bool(named and tests and not tests.unrun and _only_tests_failed(job, attempts))
    return JobResult(_with_waives(about, view, job), failed, of_steps, is_complete, statuses_of(job.name))


def _only_tests_failed(job: JobRun, attempts: tuple[Attempt, ...]) -> bool:
    own = (each for each in attempts if each.state is State.FAILED and not each.experiment)
    shards = (each.blames_cluster or only_tests_failed(job, each) for each in own)
    return job.definition.work.tests is not None and all(shards)


def _with_waives(about: FailedJob, view: RunView, job: JobRun) -> FailedJob:
    """Add the file for waives, if they can make the job pass: some other test must be left."""
    settings = job.definition.work.tests
    if not (about.names_tests and settings and job.tests and job.tests.passed):
        return about
    path = posixpath.join(view.run.snapshot.subdir, settings.waives or NEW_WAIVES_FILE)
    return replace(about, waives=posixpath.normpath(path), lacks_waives=not settings.waives)
