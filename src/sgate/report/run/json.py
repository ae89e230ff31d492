"""A run as JSON. Every field here is promised to users."""

from __future__ import annotations

import time
from typing import Any

from sgate.model.experiments import TrialRow
from sgate.model.run import Attempt, JobRun, Run, RunView, State, TestSummary
from sgate.model.scheduler import JobId
from sgate.model.trigger import Trigger
from sgate.model.verdict import Verdict
from sgate.protocol.benchmarks.records import BenchmarkReport
from sgate.report.bisection import bisection_json
from sgate.report.formatting import iso
from sgate.report.run.artifacts import job_artifacts_json
from sgate.report.run.attempts import Waits
from sgate.report.run.benchmark import base_of, metric_json
from sgate.report.run.early_failure import EarlyFailure, early_failure
from sgate.report.verdict import verdict_json


def run_json(view: RunView) -> dict[str, Any]:
    waits = Waits(view, time.time())
    return {
        "schema": 1,
        **run_heading_json(view.run, view.shown_run_state),
        **(bisection_json(view.run.bisection) if view.run.bisection else {}),
        "jobs": [job_json(view, job, waits) for job in view.own_jobs],
        "base_jobs": [job_json(view, job, waits) for job in view.jobs if job.for_base],
    }


def run_heading_json(run: Run, shown_state: State) -> dict[str, Any]:
    """A run's own fields, without its jobs."""
    revision = run.revision
    return {
        "id": run.id,
        "pipeline": run.pipeline,
        "commit": run.snapshot.commit or None,
        "tested": {"head": revision.head or None, "base": revision.base, "commit": revision.tested or None},
        "dirty": run.snapshot.dirty,
        "state": run.state.value,
        "pending": shown_state is State.PENDING,
        "partial": run.partial,
        "created": iso(run.created),
        "ended": iso(run.ended),
        "branch": run.branch,
        "schedule": run.schedule,
        "params": run.params,
        "origin": _trigger(run.trigger) if run.trigger.by_server else None,
    }


def log_path(attempt: Attempt) -> str | None:
    """The path of an attempt's log on its cluster; None if it never ran."""
    return str(attempt.paths.log) if attempt.job_id else None


def optional_verdict(verdict: Verdict | None) -> dict[str, Any] | None:
    return verdict_json(verdict) if verdict else None


def job_json(view: RunView, job: JobRun, waits: Waits) -> dict[str, Any]:
    early = early_failure(view, job)
    return {
        "name": job.name,
        "stage": job.definition.stage,
        "cluster": job.cluster,
        "state": view.shown_state(job).value,
        "allow_failure": job.may_fail,
        "note": job.note or None,
        "verdict": optional_verdict(job.verdict),
        "early_failure": _early_failure(early, waits) if early else None,
        "tests": _tests(job.tests) if job.tests else None,
        "benchmarks": [metric_json(each) for each in job.benchmark.metrics] if job.benchmark else [],
        "comparison": _comparison(job.benchmark, base_of(job)) if job.benchmark else None,
        **job_artifacts_json(view, job),
        "trials": [trial_json(row) for row in job.trials],
        "warnings": list(job.warnings),
        "attempts": [_attempt(attempt, waits) for attempt in view.real_attempts(job)],
    }


def trial_json(row: TrialRow) -> dict[str, Any]:
    return {
        "test": row.test,
        "place": row.arm.value,
        "nodes": list(row.nodes),
        "setting": row.setting,
        "passed": row.passed,
        "failed": row.failed,
        "note": row.note or None,
    }


def _trigger(trigger: Trigger) -> dict[str, Any]:
    return {
        "repository": trigger.repo,
        "pull_request": trigger.pull_request,
        "url": trigger.url or None,
        "commanded_by": trigger.commanded_by,
        "outsider": trigger.outsider,
    }


def _tests(tests: TestSummary) -> dict[str, Any]:
    return {
        "passed": tests.passed,
        "skipped": tests.skipped,
        "reused": tests.reused,
        "unrun": tests.unrun,
        "failed": list(tests.failed),
        "flaky": list(tests.flaky),
        "waived": list(tests.waived),
        "junit": tests.junit,
    }


def _comparison(report: BenchmarkReport, base: str | None) -> dict[str, Any]:
    return {
        "base": None if report.no_base else base,
        "no_base": report.no_base or None,
        "threshold": report.threshold,
        "pairs": report.pairs,
        "hardware": report.hardware or None,
        "vanished": list(report.vanished),
    }


def _early_failure(failure: EarlyFailure, waits: Waits) -> dict[str, Any]:
    return {
        "attempt": failure.attempt.number,
        "step": failure.verdict.step,
        "failed_tests": list(failure.tests),
        "first_verdict": verdict_json(failure.verdict),
        "awaits": failure.awaits,
        "under_way": failure.whereabouts(waits),
    }


def _attempt(attempt: Attempt, waits: Waits) -> dict[str, Any]:
    return {
        "number": attempt.number,
        "purpose": attempt.purpose.value,
        "shard": attempt.shard,
        "state": attempt.state.value,
        "slurm_job": attempt.job_id or next((JobId.parse(each).number for each in attempt.job_ids), None),
        "partition": attempt.partition,
        "nodes": list(attempt.nodes),
        "reason": waits.reason(attempt) or None,
        "cut_short": attempt.cut_short,
        "without_cache": attempt.without_cache,
        "queued": iso(attempt.queued_at),
        "started": iso(attempt.started),
        "ended": iso(attempt.ended),
        "exit_code": attempt.exit_code,
        "log": log_path(attempt),
        "verdict": optional_verdict(attempt.verdict),
    }
