"""Verdicts that rest on the scheduler's word or the engine's own, with no log to read."""

from __future__ import annotations

from sgate.cluster.scheduler import SubmissionRefused
from sgate.cluster.transport.interface import Misconfigured
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.durations import format_duration
from sgate.protocol.testing.merge import Merged, why_none_passed
from sgate.protocol.testing.records import TestStatus
from sgate.triage.fingerprints import fingerprint

QUEUE_TIMEOUT = "queue-timeout"
RUN_TIMEOUT = "run-timeout"
CANCELLED = "cancelled"
NOT_STARTED = "not-started"
WORKDIR = "workdir"


def known(category: Category, kind: str, summary: str, fix: str | None = None) -> Verdict:
    name = fingerprint(category.value, kind, generic=True)
    return Verdict(category, kind, Confidence.PROVEN, summary, fix=fix, fingerprint=name)


def refused(refusal: SubmissionRefused) -> Verdict:
    return known(refusal.category, refusal.kind, str(refusal), refusal.fix)


def queue_timeout(limit_s: float, reason: str) -> Verdict:
    reason = reason.rstrip(".") or "none given"
    summary = f"No nodes within {format_duration(limit_s)}; the pending reason was '{reason}'."
    return known(Category.CAPACITY, QUEUE_TIMEOUT, summary, "List more partitions, or raise `queue_timeout`.")


def never_starts(reason: str) -> Verdict:
    summary = f"Slurm accepted the job but will never start it: {reason}."
    return known(Category.CONFIG, "never-starts", summary, "Correct the stage's resources, account or QOS.")


def run_timeout(limit_s: float, had_started: bool) -> Verdict:
    limit, fix = format_duration(limit_s), "Raise the pipeline's `timeout`."
    if had_started:
        return known(
            Category.TIMEOUT, "unclear", f"Still running when the run's timeout of {limit} ended.", fix
        )
    return known(
        Category.CAPACITY, RUN_TIMEOUT, f"Still waiting when the run's timeout of {limit} ended.", fix
    )


def unavailable(cluster: str, error: Exception) -> Verdict:
    fix = f"Check it with `sgate doctor --cluster {cluster}`."
    if isinstance(error, PermissionError | Misconfigured):
        return known(Category.CONFIG, "cluster", f"Cannot use {cluster}: {error}.", fix)
    if isinstance(error, OSError):
        return known(Category.INFRA, WORKDIR, f"Cannot use the job's files on {cluster}: {error}.", fix)
    return known(Category.INFRA, "unreachable", f"Cannot submit to {cluster}: {error}.", fix)


def incomplete_verdict(merged: Merged | None) -> Verdict:
    if merged and merged.complete and not merged.having(TestStatus.FAILED):
        fix = "Give the job what its tests need, or mend what makes them skip. To leave it out, pause it."
        return known(Category.CONFIG, "tests", why_none_passed(merged.outcomes), fix)
    unrun = merged.having(TestStatus.UNRUN) if merged else ()
    summary = (
        f"{len(unrun)} tests have no result, such as {unrun[0].test}."
        if unrun
        else "The tests' results are incomplete."
    )
    return known(Category.UNKNOWN, "tests", summary)
