"""What all views say of tests: a flake rate in words, and which names in a job are those of tests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sgate.model.run import JobRun


def rate_text(rate: Mapping[str, Any]) -> str:
    """The JSON of a `FlakeRate` as a phrase that follows "flaky in", with the runs that it covers."""
    return f"{share_text(rate)} since run {rate['first_run']}" if rate["runs"] else "never ran"


def share_text(rate: Mapping[str, Any]) -> str:
    return f"{rate['flakes']:,} of {rate['runs']:,} run{'s' * (rate['runs'] != 1)}"


def named_tests(job: JobRun) -> set[str]:
    """The tests that a job's verdict and results name. A row of its trials may be about a step instead."""
    names = {*job.tests.failed, *job.tests.flaky, *job.tests.waived} if job.tests else set()
    return names.union(job.verdict.tests if job.verdict else ())
