"""Finds tests that failed on this source and have not run since, so that skipping one earns no pass."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.engine.policy.verdict import known
from sgate.model.run import JobRun, Run, State
from sgate.model.verdict import Category, Verdict
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import MergedResults
from sgate.protocol.testing.records import TestStatus

_WITHOUT_ANSWER = (TestStatus.SKIPPED, TestStatus.UNRUN)


def tests_not_rerun(context: RunContext, job: JobRun, merged: MergedResults) -> tuple[str, ...]:
    """The tests that failed in an earlier run or a retried attempt, and were skipped or not run this time."""
    failed = set() if job.for_base else _failed_earlier(context, job)
    for attempt in context.state.attempts[job.name]:
        if not attempt.experiment and attempt.result and attempt.result.tests:
            failed.update(attempt.result.tests.failed)
    answered = (each.test for each in merged.outcomes if each.status not in _WITHOUT_ANSWER)
    return tuple(sorted(failed.difference(answered, [PROCESS])))


def not_rerun_verdict(job: JobRun, not_rerun: Sequence[str], merged: MergedResults) -> Verdict | None:
    """The verdict that fails a job which would otherwise pass, if it left such a test out."""
    if not job.definition.work.tests:
        # A JUnit file also names what is no test, such as a module that did not load. That goes once fixed.
        skipped = {each.test for each in merged.having(TestStatus.SKIPPED)}
        modules = tuple(f"{test}." for test in skipped)
        not_rerun = [test for test in not_rerun if test in skipped or test.startswith(modules)]
    if not not_rerun:
        return None
    more = f" and {len(not_rerun) - 1} more" if not_rerun[1:] else ""
    summary = f"{not_rerun[0]}{more} failed on this same source, and did not run this time."
    fix = "Find out why it is skipped, and let it run. To go on without it, waive or skip it in the source."
    verdict = known(Category.UNKNOWN, "skipped-after-failure", summary, fix)
    return replace(verdict, failed_tests=tuple(not_rerun))


def _failed_earlier(context: RunContext, job: JobRun) -> set[str]:
    """The tests that failed in the job's last result on this source.

    Other parameters or another cluster make it another job, which may rightly skip a test.
    """
    run = context.state.run
    same_source = context.store.runs.same_job(run, job.name)
    for other, earlier in itertools.chain(_last_but_for_strays(context, job), same_source):
        tests, is_alike = earlier.tests, (other.params, earlier.cluster) == (run.params, job.cluster)
        if tests and is_alike and earlier.state is not State.REUSED:
            return {*tests.failed, *tests.not_rerun, *(() if earlier.state is State.PASSED else tests.flaky)}
    return set()


def _last_but_for_strays(context: RunContext, job: JobRun) -> Iterator[tuple[Run, JobRun]]:
    """The branch's last run, if the job failed in it, and a log or the like is all that has changed since."""
    run = context.state.run
    for other, earlier in context.store.runs.last_on_branch(run, job.name):
        if earlier.state is State.FAILED and other.snapshot.content != run.snapshot.content:
            from sgate.engine.loop.experiments.find_base import differ_only_in_strays  # slow to import

            if differ_only_in_strays(context.store.home, run.snapshot, other.snapshot):
                yield other, earlier
