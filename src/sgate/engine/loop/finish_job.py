"""Ends a job whose attempts have all ended: merges its test results, and records its verdict."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sgate.engine.loop.caches import drop_side_results, with_cache_news
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.earlier_failures import not_rerun_verdict, tests_not_rerun
from sgate.engine.loop.experiments.installs import installed_by
from sgate.engine.loop.experiments.investigator import Investigator
from sgate.engine.loop.failed_tests import with_all_failed_tests, with_own_evidence
from sgate.engine.loop.left_out import with_inputs_hint
from sgate.engine.loop.products import with_artifacts, with_product
from sgate.engine.loop.quarantine import quarantine_confirmed
from sgate.engine.loop.reuse import ran_as_keyed
from sgate.engine.policy.job import Settle, retry_warnings, state_after_experiments, with_test_results
from sgate.engine.related import with_related
from sgate.host import shards
from sgate.model.errors import SgateError
from sgate.model.experiments import Conclusion
from sgate.model.run import Attempt, JobRun, State, TestRecord, TestSummary
from sgate.model.verdict import Verdict
from sgate.protocol.testing.merge import MergedResults, merge
from sgate.protocol.testing.records import TestStatus

_MOST_SYMPTOMS = 200


def finish_job(context: RunContext, investigator: Investigator, job: JobRun, move: Settle) -> None:
    """End a job with its state, verdict, test results and product, or start experiments on it first.

    After experiments it is called again. Nodes whose fault was confirmed are quarantined.
    """
    attempts = context.state.attempts[job.name]
    drop_side_results(context, job)
    merged = _merged_results(context, job, attempts)
    state, failed, verdict = with_test_results(job, attempts, move, merged)
    tests_decide, conclusion = job.definition.work.tests is not None and move.state is State.PASSED, None
    if move.decisive and move.decisive.result:
        job = replace(job, benchmark=move.decisive.result.benchmark)
    if state is State.FAILED and not job.for_base:
        job = investigator.with_base(job)
    # Experiments can clear failed tests only if every other test has its result.
    can_be_tried = bool(tests_decide and merged and merged.complete) or not job.definition.work.tests
    if state is State.FAILED and failed and can_be_tried:
        conclusion = investigator.investigate(job, failed, merged if tests_decide else None)
        if not conclusion:
            return
        state, verdict = state_after_experiments(job, conclusion), conclusion.verdict
        verdict = with_own_evidence(context, job, verdict, merged)
        job = replace(job, trials=conclusion.rows)
    if state is State.FAILED and verdict:
        verdict = with_inputs_hint(context, job, with_all_failed_tests(verdict, merged))
    job = replace(
        job,
        state=state,
        verdict=verdict and _with_blame_and_history(context, verdict, job.base_commit),
        product=None,
        warnings=job.warnings + retry_warnings(attempts),
    )
    if not ran_as_keyed(job, attempts) or installed_by(attempts):
        job = replace(job, reuse_key=None)
    if merged:
        job = _record_results(context, job, merged, conclusion)
    if job.state is State.PASSED:
        job = with_product(context, job, attempts)
    job = with_artifacts(context, job, attempts)
    quarantine_confirmed(context, job, conclusion.bad_nodes if conclusion else ())
    if job.benchmark:
        from sgate.engine.loop.benchmark_history import with_history  # other jobs never need it

        job = with_history(context, job)
    context.state.put_job(with_cache_news(job, attempts))


def _merged_results(context: RunContext, job: JobRun, attempts: Sequence[Attempt]) -> MergedResults | None:
    """The test results of all the job's attempts. None if it has no tests, or never ran."""
    work = job.definition.work
    if not (work.tests or work.junit) or not any(attempt.job_id for attempt in attempts):
        return None
    return context.cluster_of(job.name).call(merge, context.job_folder(job.name))


def _record_results(
    context: RunContext, job: JobRun, merged: MergedResults, conclusion: Conclusion | None
) -> JobRun:
    """Store the tests' results in the history, write the JUnit file, and sum them up in the job.

    A job that has passed so far comes back failed if it skipped a test that failed before.
    """
    flaky = set(conclusion.flaky if conclusion else ())
    excused = conclusion.excused if conclusion else {}
    failed = [each.test for each in merged.having(TestStatus.FAILED)]
    not_rerun = tests_not_rerun(context, job, merged)
    if job.state is State.PASSED and (verdict := not_rerun_verdict(job, not_rerun, merged)):
        job, conclusion = replace(job, state=State.FAILED, verdict=verdict), None
    doubtful = {*merged.unreusable, *flaky, *excused, *_tests_after(merged, set(failed) - excused.keys())}
    # Any test that passed may have caused a failure, or may yet break a test that has not run.
    if conclusion or failed:
        trusted = bool(conclusion and conclusion.independent) and merged.complete
    else:
        trusted = job.state is State.PASSED
    records = []
    for each in merged.outcomes:
        status = "flaky" if each.test in flaky else each.status.value
        is_sure = each.status in (TestStatus.PASSED, TestStatus.REUSED) and each.test not in doubtful
        # A reused result counts as one pass, and cases that were skipped must get another chance.
        reusable = trusted and is_sure and each.cases is None
        records.append(TestRecord(each.test, status, each.seconds, reusable))
    if not job.for_base:
        context.store.tests.record(context.state.run, job.name, records)
    # A test that failed only because of its node has passed on a peer.
    victims = [test for test in failed if test in excused and test not in flaky]
    counts, reused = [each.counts for each in merged.outcomes], len(merged.having(TestStatus.REUSED))
    summary = TestSummary(
        passed=sum(each.passed for each in counts) + reused + len(victims),
        skipped=sum(each.skipped for each in counts),
        reused=reused,
        unrun=len(merged.having(TestStatus.UNRUN)),
        failed=tuple(test for test in failed if test not in excused and test not in flaky),
        flaky=tuple(sorted(flaky)),
        waived=tuple(each.test for each in merged.having(TestStatus.WAIVED)),
        not_rerun=not_rerun,
        symptoms={each.test: each.symptom for each in merged.having(TestStatus.FAILED)[:_MOST_SYMPTOMS]},
    )
    job = replace(job, tests=summary, warnings=job.warnings + merged.unmatched + _untested(job, merged))
    try:
        path = context.cluster_of(job.name).call(shards.write_report, context.job_folder(job.name), excused)
    except OSError as error:
        return replace(job, warnings=(*job.warnings, f"The JUnit file could not be written: {error}"))
    return replace(job, tests=replace(summary, junit=str(path)))


def _untested(job: JobRun, merged: MergedResults) -> tuple[str, ...]:
    """A warning for a job that passed on hooks alone, which may or may not have tested anything."""
    if job.state is not State.PASSED or not merged.outcomes or any(each.is_test for each in merged.outcomes):
        return ()
    return (f"{merged.having(TestStatus.PASSED)[0].test} passed, but nothing reported a test.",)


def _tests_after(merged: MergedResults, failed: Collection[str]) -> Iterator[str]:
    """The tests from the first failed one on, in each shard. Once that one is fixed, it may break them."""
    for run_order in merged.run_orders:
        tests = itertools.chain.from_iterable(run_order.processes)
        yield from itertools.dropwhile(lambda test: test not in failed, tests)


def _with_blame_and_history(context: RunContext, verdict: Verdict, base: str | None) -> Verdict:
    """The verdict with its file as the repository names it, the commit, and where it was seen before."""
    from sgate.source.blame import Change  # a run without failures never needs it

    run = context.state.run
    if verdict.places and run.revision.tested:
        with contextlib.suppress(SgateError, OSError):  # the checkout may be gone by now
            verdict = Change(Path(run.snapshot.root), base).implicate(verdict)
    return with_related(verdict, context.store, run.id)
