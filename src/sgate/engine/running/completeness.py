"""The verdict on a job whose tests earn no pass, although none failed."""

from __future__ import annotations

from sgate.engine import verdicts
from sgate.model.verdict import Category, Verdict
from sgate.protocol.testing.merge import Merged, why_none_passed
from sgate.protocol.testing.records import TestStatus


def incomplete_verdict(merged: Merged | None) -> Verdict:
    if merged and merged.complete and not merged.having(TestStatus.FAILED):
        fix = "Give the job what its tests need, or mend what makes them skip. To leave it out, pause it."
        return verdicts.known(Category.CONFIG, "tests", why_none_passed(merged.outcomes), fix)
    unrun = merged.having(TestStatus.UNRUN) if merged else ()
    summary = (
        f"{len(unrun)} tests have no result, such as {unrun[0].test}."
        if unrun
        else "The tests' results are incomplete."
    )
    return verdicts.known(Category.UNKNOWN, "tests", summary)
