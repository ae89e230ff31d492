"""Ends a job whose attempts have all ended: merges its test results, and records its verdict."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.earlier_failures import evasion_verdict, unmended_tests
from sgate.engine.loop.experiments.installs import installed_by
from sgate.engine.loop.experiments.investigator import Investigator
from sgate.engine.loop.products import with_product
from sgate.engine.loop.quarantine import quarantine_confirmed
from sgate.engine.loop.reuse import ran_as_keyed
from sgate.engine.policy.job import Settle, blamed_nodes, last_verdict, only_tests_failed
from sgate.engine.policy.verdict import incomplete_verdict
from sgate.host import shards
from sgate.model.errors import SgateError
from sgate.model.experiments import Conclusion
from sgate.model.health import TestRecord
from sgate.model.run import Attempt, JobRun, Purpose, Run, State, TestSummary
from sgate.model.verdict import Category, Verdict
from sgate.protocol.testing.merge import Merged, merge
from sgate.protocol.testing.records import TestStatus
from sgate.store.home import Home
from sgate.store.store import Store
from sgate.triage.fingerprints import is_generic

_MOST = 5


def with_related(verdict: Verdict, store: Store | None = None, this_run: int | None = None) -> Verdict:
    """History only informs: it never changes the category."""
    if not verdict.fingerprint or is_generic(verdict.fingerprint):
        return verdict
    with contextlib.suppress(SgateError, OSError):  # a verdict does not depend on the store
        if store or Home.find().database.exists():
            seen = (store or Store()).runs.seen_with(verdict.fingerprint, this_run, _MOST)
            return replace(verdict, related=(*verdict.related, *(_sighting(run, job) for run, job in seen)))
    return verdict


def _sighting(run: Run, job: str) -> str:
    where = ", ".join(filter(None, [run.snapshot.branch, run.snapshot.commit[:10]]))
    day = time.strftime("%Y-%m-%d", time.localtime(run.created))
    return f"run {run.id} of {run.pipeline}, job {job}, {day}{where and f' ({where})'}"


def merged_results(context: RunContext, job: JobRun, attempts: Sequence[Attempt]) -> Merged | None:
    if not (job.definition.work.tests or job.definition.work.junit) or not any(
        each.job_id for each in attempts
    ):
        return None
    return context.cluster_of(job.name).call(merge, context.job_folder(job.name))


def with_results(context: RunContext, job: JobRun, merged: Merged, conclusion: Conclusion | None) -> JobRun:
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


def settle(context: RunContext, investigator: Investigator, job: JobRun, move: Settle) -> None:
    attempts = context.state.attempts[job.name]
    merged = merged_results(context, job, attempts)
    state, failed, conclusion = move.state, move.decisive, None
    verdict = (failed and failed.verdict) or last_verdict(attempts)
    tests_decide = job.definition.work.tests is not None and state is State.PASSED
    if tests_decide and not (merged and merged.passed):
        state, failed = State.FAILED, next((each for each in attempts if only_tests_failed(job, each)), None)
        verdict = failed.verdict if failed else incomplete_verdict(merged)
    if state is State.FAILED and not job.for_base:
        job = investigator.with_base(job)
    # Experiments can clear failed tests only if every other test has its result.
    can_be_tried = bool(tests_decide and merged and merged.complete) or not job.definition.work.tests
    if state is State.FAILED and failed and can_be_tried:
        conclusion = investigator.investigate(job, failed, merged if tests_decide else None)
        if not conclusion:
            return
        state, verdict = _state_after(job, conclusion), conclusion.verdict
    job = replace(
        job,
        state=state,
        verdict=verdict and _completed(context, verdict, job.base_commit),
        product=None,
        warnings=job.warnings + _warnings(attempts),
    )
    if not ran_as_keyed(job, attempts) or installed_by(attempts):
        job = replace(job, reuse_key=None)
    if conclusion:
        job = replace(job, trials=conclusion.rows)
    if merged:
        job = with_results(context, job, merged, conclusion)
    if job.state is State.PASSED:
        job = with_product(context, job, attempts)
    quarantine_confirmed(context, job, conclusion.bad_nodes if conclusion else ())
    context.state.put_job(job)


def _state_after(job: JobRun, conclusion: Conclusion) -> State:
    category = conclusion.verdict.category
    # Experiments say `node` only when all that failed has passed on a peer.
    cleared = bool(conclusion.rows) and (
        category is Category.NODE or (category is Category.FLAKY and job.definition.flaky_passes)
    )
    return State.PASSED if cleared else State.FAILED


def _completed(context: RunContext, verdict: Verdict, base: str | None) -> Verdict:
    """With the file as the repository names it, the commit, and where the failure was seen before."""
    # a run without failures never needs these
    from sgate.source.blame import Change

    run = context.state.run
    if verdict.places and run.snapshot.commit:
        with contextlib.suppress(SgateError, OSError):  # the checkout may be gone by now
            verdict = Change(Path(run.snapshot.root), base).implicate(verdict)
    return with_related(verdict, context.store, run.id)


def _warnings(attempts: Sequence[Attempt]) -> tuple[str, ...]:
    warnings = [
        f"Not retried: {each.obstacle}"
        for each in attempts
        if each.purpose is Purpose.RETRY and each.obstacle
    ]
    blamed = Counter(each.verdict.fingerprint for each in attempts if each.verdict and blamed_nodes([each]))
    if max(blamed.values(), default=0) > 1 and not any(each.state is State.PASSED for each in attempts):
        warnings.append("It failed alike on every node that it tried, so the nodes may not be at fault.")
    return tuple(dict.fromkeys(warnings))
