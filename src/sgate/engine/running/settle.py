"""Ends a job whose attempts have all ended, unless experiments are to come first."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgate.engine.policy.job import Settle, blamed_nodes, last_verdict, only_tests_failed
from sgate.engine.running.completeness import incomplete_verdict
from sgate.engine.running.context import Context
from sgate.engine.running.exposure import installed_by
from sgate.engine.running.inquiry import Investigator
from sgate.engine.running.products import with_product
from sgate.engine.running.quarantine import quarantine_confirmed
from sgate.engine.running.results import merged_results, with_results
from sgate.engine.running.reuse import ran_as_keyed
from sgate.model.errors import SgateError
from sgate.model.experiments import Conclusion
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Category, Verdict


def settle(context: Context, investigator: Investigator, job: JobRun, move: Settle) -> None:
    attempts = context.state.attempts[job.name]
    merged = merged_results(context, job, attempts)
    state, failed, conclusion = move.state, move.decisive, None
    verdict = (failed and failed.verdict) or last_verdict(attempts)
    tests_decide = job.job.work.tests is not None and state is State.PASSED
    if tests_decide and not (merged and merged.passed):
        state, failed = State.FAILED, next((each for each in attempts if only_tests_failed(job, each)), None)
        verdict = failed.verdict if failed else incomplete_verdict(merged)
    if state is State.FAILED and not job.for_base:
        job = investigator.with_base(job)
    # Experiments can clear failed tests only if every other test has its result.
    can_be_tried = bool(tests_decide and merged and merged.complete) or not job.job.work.tests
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
        category is Category.NODE or (category is Category.FLAKY and job.job.flaky_passes)
    )
    return State.PASSED if cleared else State.FAILED


def _completed(context: Context, verdict: Verdict, base: str | None) -> Verdict:
    """With the file as the repository names it, the commit, and where the failure was seen before."""
    from sgate.engine.related import with_related  # a run without failures never needs these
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
