"""The pages on what past runs show: failures and experiments."""

from __future__ import annotations

from typing import Any

from sgate.model.page_rows import FailureGroup
from sgate.report.formatting import iso
from sgate.report.run.json import optional_verdict, trial_json
from sgate.report.tests import named_tests
from sgate.store.overview import Listings
from sgate.triage.fingerprints import is_generic
from sgate.web.page import Page, PageRequest

_MOST_FAILURES = 100
_RUNS_A_PAGE = 25


def failures_page(request: PageRequest) -> Page:
    """/failures: a period's failures, grouped by fingerprint."""
    days, since = request.period()
    groups = Listings(request.store.database).failures(since, _MOST_FAILURES)
    data = {"days": days, "failures": [_failure_json(group) for group in groups]}
    return Page("failures.html", data, {"is_cut": len(groups) == _MOST_FAILURES})


def experiments_page(request: PageRequest) -> Page:
    """/experiments: the trials of the jobs that had experiments, the newest runs first."""
    found = Listings(request.store.database).with_trials(request.number("before"), _RUNS_A_PAGE + 1)
    runs = list(dict.fromkeys(run for run, _, _ in found))
    last = runs[_RUNS_A_PAGE - 1] if len(runs) > _RUNS_A_PAGE else None
    experiments = [
        {
            "run": run,
            "created": iso(created),
            "job": job.name,
            "verdict": optional_verdict(job.verdict),
            "trials": [trial_json(row) for row in job.trials],
        }
        for run, created, job in found
        if run >= (last or 0)
    ]
    named = {(run, job.name): named_tests(job) for run, _, job in found}
    return Page("experiments.html", {"experiments": experiments, "next_before": last}, {"named": named})


def _failure_json(group: FailureGroup) -> dict[str, Any]:
    verdict = group.latest.verdict
    assert verdict
    return {
        "fingerprint": verdict.fingerprint,
        "vague": is_generic(verdict.fingerprint),
        "runs": group.runs,
        "jobs": group.jobs,
        "first_seen": iso(group.first_seen),
        "last_seen": iso(group.last_seen),
        "last_run": group.last_run,
        "last_job": group.latest.name,
        "verdict": optional_verdict(verdict),
    }
