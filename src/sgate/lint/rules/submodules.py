"""`missing-submodule`: a submodule that the work tree lacks, so that the jobs would too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sgate.lint.facts import LintFacts
from sgate.lint.linted_job import LintedJob
from sgate.model.finding import Finding, Severity
from sgate.model.submodules import FETCHES_SUBMODULES


def check_submodules(jobs: Sequence[LintedJob], facts: LintFacts) -> Iterator[Finding]:
    """Warns of each empty submodule, unless `update = none` leaves it out or a step fetches it."""
    missing = [each for each in facts.missing_submodules() if not each.left_out]
    scripts = {step.run for linted in jobs for step in linted.job.work.all_steps if step.run and missing}
    called = (facts.read_file(word) or "" for script in scripts for word in script.split())
    if any(map(FETCHES_SUBMODULES.search, (*scripts, *called))):
        return
    for each in missing:
        message = f"The submodule {each.path} is not checked out, so jobs would find its folder empty."
        yield Finding(
            "missing-submodule", Severity.WARNING, 1, message, f"Run `{each.command}`.", key=each.path
        )
