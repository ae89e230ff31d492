"""A job's test results: merged on its cluster, summed up, and entered in the history."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sgate.engine.running.context import Context
from sgate.engine.running.unmended import evasion_verdict, unmended_tests
from sgate.host import shards
from sgate.model.experiments import Conclusion
from sgate.model.health import TestRecord
from sgate.model.run import Attempt, JobRun, State, TestSummary
from sgate.protocol.testing.merge import Merged, merge
from sgate.protocol.testing.records import TestStatus


def merged_results(context: Context, job: JobRun, attempts: Sequence[Attempt]) -> Merged | None:
    if not (job.job.work.tests or job.job.work.junit) or not any(each.job_id for each in attempts):
        return None
    return context.cluster_of(job.name).call(merge, context.job_folder(job.name))


def with_results(context: Context, job: JobRun, merged: Merged, conclusion: Conclusion | None) -> JobRun:
    """A job that has passed so far may come back failed."""
    flaky = set(conclusion.flaky if conclusion else ())
    excused = conclusion.excused if conclusion else {}
    failed = [each.test for each in merged.having(TestStatus.FAILED)]
    unmended = unmended_tests(context, job, merged)
    if job.state is State.PASSED and (verdict := evasion_verdict(job, unmended, merged)):
        job, conclusion = replace(job, state=State.FAILED, verdict=verdict), None
    doubtful = {*merged.unreusable, *flaky, *excused, *_after(merged, set(failed) - excused.keys())}
    # Any test that passed may have caused a failure, or may yet break a test that has not run.
    if conclusion or failed:
        trusted = bool(conclusion and conclusion.independent) and merged.complete
    else:
        trusted = job.state is State.PASSED
    records = [
        TestRecord(
            each.test,
            "flaky" if each.test in flaky else each.status.value,
            each.seconds,
            reusable=trusted
            and each.status in (TestStatus.PASSED, TestStatus.REUSED)
            and each.test not in doubtful,
        )
        for each in merged.outcomes
    ]
    if not job.for_base:
        context.store.tests.record(context.state.run, job.name, records)
    # A test that failed only because of its node has passed on a peer.
    victims = [test for test in failed if test in excused and test not in flaky]
    summary = TestSummary(
        passed=len(merged.having(TestStatus.PASSED)) + len(merged.having(TestStatus.REUSED)) + len(victims),
        skipped=len(merged.having(TestStatus.SKIPPED)),
        reused=len(merged.having(TestStatus.REUSED)),
        unrun=len(merged.having(TestStatus.UNRUN)),
        failed=tuple(test for test in failed if test not in excused and test not in flaky),
        flaky=tuple(sorted(flaky)),
        waived=tuple(each.test for each in merged.having(TestStatus.WAIVED)),
        unmended=unmended,
    )
    job = replace(job, tests=summary, warnings=job.warnings + merged.unmatched)
    try:
        path = context.cluster_of(job.name).call(shards.write_report, context.job_folder(job.name), excused)
    except OSError as error:
        return replace(job, warnings=(*job.warnings, f"The JUnit file could not be written: {error}"))
    return replace(job, tests=replace(summary, junit=str(path)))


def _after(merged: Merged, failed: Collection[str]) -> Iterator[str]:
    """The tests that ran after one of these. Once it gets to its end, it may break them."""
    for course in merged.courses:
        tests = itertools.chain.from_iterable(course.processes)
        yield from itertools.dropwhile(lambda test: test not in failed, tests)
