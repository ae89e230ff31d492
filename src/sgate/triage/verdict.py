"""From a case to its verdict."""

from __future__ import annotations

from sgate.model.verdict import Category, Confidence, Verdict
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.decide import conclude
from sgate.triage.diagnose.evidence import find_places, pick_evidence
from sgate.triage.diagnose.identity import identify
from sgate.triage.diagnose.line_scores import score_lines
from sgate.triage.diagnose.rank import rank_findings
from sgate.triage.diagnose.success import shows_no_failure
from sgate.triage.fingerprints import fingerprint
from sgate.triage.masking import mask
from sgate.triage.parse.steps import LogRegion

_MOST_TESTS = 200


def verdict_of(case: Case) -> Verdict:
    ranked = rank_findings(case)
    if shows_no_failure(case, ranked):
        summary = "The log shows no failure."
        return Verdict(
            Category.NONE, "none", Confidence.MEDIUM, summary, fingerprint=fingerprint("none", generic=True)
        )
    scores = score_lines(case)
    failed_tests = _failed_tests(case)
    conclusion = conclude(case, ranked, scores, failed_tests)
    finding = conclusion.finding
    places: tuple[str, ...] = ()
    if conclusion.lines and not conclusion.category.blames_cluster:
        places = find_places(case.log, conclusion.lines[0], finding)
        named = finding.group("test") if finding else None
        if test := named or case.tests.unfinished_test(conclusion.lines[0]):
            failed_tests = failed_tests or (test,)
    node = finding.group("node") if finding and conclusion.category is Category.NODE else None
    step = case.steps.name_at(conclusion.lines[0]) if conclusion.lines else case.steps.name
    return Verdict(
        category=conclusion.category,
        kind=conclusion.kind,
        confidence=conclusion.confidence,
        summary=mask(conclusion.summary),
        evidence=pick_evidence(case, conclusion, ranked, scores),
        file=places[0] if places else None,
        fix=conclusion.fix and mask(conclusion.fix),
        related=(finding.signature.issue,) if finding and finding.signature.issue else (),
        fingerprint=identify(case, conclusion, places, failed_tests),
        step=step and mask(step),
        failed_tests=tuple(map(mask, failed_tests[:_MOST_TESTS])),
        nodes=(node,) if node and (node in case.facts.nodes or not case.facts.nodes) else (),
        severity=finding.signature.severity.value if finding else None,
        places=places,
    )


def _failed_tests(case: Case) -> tuple[str, ...]:
    places = case.steps.places
    named = (
        name for index, name in case.tests.failures.items() if places[index] is not LogRegion.PASSED_STEP
    )
    return case.facts.failed_tests or tuple(dict.fromkeys(named))
