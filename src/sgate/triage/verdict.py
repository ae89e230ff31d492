"""Runs the steps of the diagnosis on a case, and puts their results together as a verdict."""

from __future__ import annotations

from sgate.model.verdict import Category, Confidence, Verdict
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.decide import draft_verdict
from sgate.triage.diagnose.evidence import pick_evidence
from sgate.triage.diagnose.identity import fingerprint_of
from sgate.triage.diagnose.line_scores import score_lines
from sgate.triage.diagnose.locations import find_source_locations
from sgate.triage.diagnose.rank import rank_matches
from sgate.triage.diagnose.success import shows_no_failure
from sgate.triage.fingerprints import fingerprint
from sgate.triage.masking import mask
from sgate.triage.parse.steps import LogRegion

_MOST_TESTS = 200


def verdict_of(case: Case) -> Verdict:
    """Rank the matches, decide on the cause, pick the evidence, and mask credentials in what is quoted."""
    ranked = rank_matches(case)
    if shows_no_failure(case, ranked):
        summary = "The log shows no failure."
        name = fingerprint("none", generic=True)
        return Verdict(Category.NONE, "none", Confidence.MEDIUM, summary, fingerprint=name)
    scores = score_lines(case)
    failed_tests = _failed_tests(case)
    draft = draft_verdict(case, ranked, scores, failed_tests)
    match = draft.match
    locations: tuple[str, ...] = ()
    if draft.lines and not draft.category.blames_cluster:
        locations = find_source_locations(case.log, draft.lines[0], match)
        named = match.group("test") if match else None
        if test := named or case.tests.unfinished_test(draft.lines[0]):
            failed_tests = failed_tests or (test,)
    node = match.group("node") if match and draft.category is Category.NODE else None
    step = case.steps.name_at(draft.lines[0]) if draft.lines else case.steps.name
    return Verdict(
        category=draft.category,
        kind=draft.kind,
        confidence=draft.confidence,
        summary=mask(draft.summary),
        evidence=pick_evidence(case, draft, ranked, scores),
        file=locations[0] if locations else None,
        fix=draft.fix and mask(draft.fix),
        related=(match.signature.issue,) if match and match.signature.issue else (),
        fingerprint=fingerprint_of(case, draft, locations, failed_tests),
        step=step and mask(step),
        failed_tests=tuple(map(mask, failed_tests[:_MOST_TESTS])),
        nodes=(node,) if node and (node in case.facts.nodes or not case.facts.nodes) else (),
        severity=match.signature.severity.value if match else None,
        places=locations,
    )


def _failed_tests(case: Case) -> tuple[str, ...]:
    regions, failures = case.steps.regions, case.tests.failures
    named = (name for index, name in failures.items() if regions[index] is not LogRegion.PASSED_STEP)
    return case.facts.failed_tests or tuple(dict.fromkeys(named))
