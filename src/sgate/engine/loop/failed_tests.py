"""Fits a job's verdict to its tests' results: it names all that failed, and cites the right one."""

from __future__ import annotations

from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.host import log_stream
from sgate.model.advice import without_experiment
from sgate.model.failure_facts import Facts
from sgate.model.run import Attempt, JobRun
from sgate.model.verdict import MOST_TESTS, Category, Verdict
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import MergedResults
from sgate.protocol.testing.records import TestStatus
from sgate.protocol.testing.tally import without_tally


def with_all_failed_tests(verdict: Verdict, merged: MergedResults | None) -> Verdict:
    """The verdict, which rests on one shard's log, with the failed tests of the other shards too."""
    failed = (each.test for each in merged.having(TestStatus.FAILED)) if merged else ()
    tests = dict.fromkeys([*verdict.failed_tests, *(test for test in failed if test != PROCESS)])
    return replace(verdict, failed_tests=tuple(tests)[:MOST_TESTS])


def with_own_evidence(
    context: RunContext, job: JobRun, verdict: Verdict, merged: MergedResults | None
) -> Verdict:
    """A verdict of experiments with the log's lines on its test, if the log's own verdict was on another.

    If the log has none, as when a later crash kept pytest from reporting, the summary gets its message.
    """
    from sgate.triage.diagnose.draft import quotation  # a run without failures never needs it

    if not (verdict.attempt and verdict.test and merged):
        return verdict
    own = _triage_test(context, context.state.attempts[job.name][verdict.attempt - 1], verdict.test)
    if not own or not own.evidence:
        said = next((each.signature for each in merged.outcomes if each.test == verdict.test), "")
        summary = f"{verdict.summary} Its failure: {quotation(without_tally(said))}"
        return replace(verdict, summary=summary) if said else verdict
    # Alone, a test's lines may seem to blame the cluster. The trials know better.
    agrees = own.category is verdict.category is Category.CODE
    return replace(
        verdict.citing(own),
        file=verdict.file or own.file,
        places=tuple(dict.fromkeys((*own.places, *verdict.places))),
        fix=verdict.fix or (without_experiment(own.fix) if agrees else None),
        related=own.related,
        fingerprint=own.fingerprint,
    )


def _triage_test(context: RunContext, attempt: Attempt, test: str) -> Verdict | None:
    from sgate.engine.logs.triage import triage_log

    cluster, log = context.cluster_of(attempt.job), attempt.paths.log
    if cluster.call(log_stream.is_replaced, log):
        return None
    failed = attempt.result.tests.failed if attempt.result and attempt.result.tests else ()
    step = attempt.failure.step if attempt.failure else None
    facts = Facts(failed=True, step=step, failed_tests=failed or (test,), only_test=test)
    return triage_log(cluster, log, context.catalogue, facts, of_attempt=True)
