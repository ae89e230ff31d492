"""Whether to experiment on a failure, what to try next, and when to stop."""

from __future__ import annotations

from sgate.engine.experiments.conclusion import conclude
from sgate.engine.experiments.finding import Finding
from sgate.engine.experiments.reading import records_of
from sgate.engine.experiments.record import ALONE, TrialSite
from sgate.engine.experiments.requests import make_requests
from sgate.engine.experiments.sampling import judge_all
from sgate.model.experiments import Conclusion, ExperimentRequest, Investigation
from sgate.model.verdict import Category, Verdict
from sgate.protocol.testing.records import BUDGET_SPENT

_OPEN_TO_DOUBT = (Category.CODE, Category.PREEXISTING, Category.FLAKY, Category.TIMEOUT, Category.UNKNOWN)
# A runner that was lost or stopped left no words to compare trials with.
_UNTRIED_KINDS = ("lost", "terminated", "compile", "link", "lint", "format", "syntax", "type-check")


def worth_trying(first: Verdict, failed_tests: bool) -> bool:
    return first.category in _OPEN_TO_DOUBT and (failed_tests or first.kind not in _UNTRIED_KINDS)


def decide(inquiry: Investigation) -> tuple[ExperimentRequest, ...] | Conclusion:
    """The experiments to run next, side by side, or the end of the matter."""
    records = records_of(inquiry)
    for record in records.values() if inquiry.budget_left_s <= 0 else ():
        record.closed = dict.fromkeys(TrialSite, BUDGET_SPENT) | record.closed
    steps = judge_all(records)
    findings = {test: step for test, step in steps.items() if isinstance(step, Finding)}
    needs = {test: step for test, step in steps.items() if not isinstance(step, Finding)}
    if any(each.category is Category.CODE for each in findings.values()):
        # The job's verdict is settled. Knowing about the other tests is worth only cheap trials.
        needs = {
            test: own
            for test, own in needs.items()
            if all(each.setting == ALONE and not each.compared for each in own)
        }
    return make_requests(inquiry, records, needs) if needs else conclude(inquiry, records, findings)
