"""Runs the steps of the diagnosis on a case, and puts their results together as a verdict."""

from __future__ import annotations

from sgate.model import kinds
from sgate.model.verdict import MOST_TESTS, Category, Confidence, Verdict
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict, quotation
from sgate.triage.diagnose.evidence import pick_evidence
from sgate.triage.diagnose.identity import fingerprint_of
from sgate.triage.diagnose.locations import find_source_locations
from sgate.triage.diagnose.one_test import draft_on_one_test
from sgate.triage.diagnose.outlived import without_outlived
from sgate.triage.diagnose.passages import gtest_values, passages_of, places_in_report, without_secrets
from sgate.triage.diagnose.rank import rank_matches
from sgate.triage.diagnose.stacks import lines_of, other_frames, read_threads, telling_stacks
from sgate.triage.diagnose.success import shows_no_failure
from sgate.triage.diagnose.test_reports import TestReports
from sgate.triage.fingerprints import fingerprint
from sgate.triage.masking import mask
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.wording import error_score
from sgate.triage.ranking.model import best_lines, score_lines


def verdict_of(case: Case) -> Verdict:
    """Rank the matches, decide on the cause, pick the evidence, and mask credentials in what is quoted."""
    case = without_outlived(case)
    ranked = rank_matches(case)
    if shows_no_failure(case, ranked):
        summary = "The log shows no failure."
        name = fingerprint("none", generic=True)
        return Verdict(Category.NONE, "none", Confidence.MEDIUM, summary, fingerprint=name)
    scores = score_lines(case, ranked)
    failed_tests = _failed_tests(case)
    reports = TestReports(case, failed_tests)
    draft, barred = draft_on_one_test(case, ranked, scores, failed_tests, reports)
    if test := case.facts.only_test:
        failed_tests = (test,)
    match = draft.match
    locations: tuple[str, ...] = ()
    if draft.lines and not draft.category.blames_cluster:
        first = draft.lines[0]
        in_report = places_in_report(case.log, reports, first)
        locations = find_source_locations(case.log, first, match, in_report, barred)
        test = test or reports.test_at(first)
        if not test and not case.facts.failed_tests:
            named = match.group("test") if match and not failed_tests else None
            test = named or case.tests.unfinished_test(first)
            failed_tests = tuple(dict.fromkeys(filter(None, (*failed_tests, test))))
    threads = list(read_threads(case)) if _has_stopped(draft) or case.log.from_sgate else []
    stacks = telling_stacks(threads, barred)
    if stacks:
        barred |= other_frames(threads, stacks) - set(draft.lines)
    frames = lines_of(telling_stacks(threads)) if case.log.from_sgate else []
    evidence = without_secrets(case.log, pick_evidence(case, draft, ranked, scores, frames, barred))
    places = locations
    if _has_stopped(draft):
        places = tuple(dict.fromkeys(filter(None, (*(stack.place for stack in stacks), *locations))))
    node = match.group("node") if match and draft.category is Category.NODE else None
    step = case.steps.name_at(draft.lines[0]) if draft.lines else case.steps.name
    return Verdict(
        category=draft.category,
        kind=draft.kind,
        confidence=draft.confidence,
        summary=mask(_headline(case, draft, reports, scores)),
        evidence=evidence,
        file=places[0] if places else None,
        fix=draft.fix and mask(draft.fix),
        related=(match.signature.issue,) if match and match.signature.issue else (),
        fingerprint=fingerprint_of(case, draft, locations, failed_tests),
        step=step and mask(step),
        failed_tests=tuple(map(mask, failed_tests[:MOST_TESTS])),
        nodes=(node,) if node and (node in case.facts.nodes or not case.facts.nodes) else (),
        severity=match.signature.severity.value if match else None,
        places=places,
        passages=passages_of(case.log, reports, evidence, lines_of(stacks), barred),
        test=test and mask(test),
    )


def _failed_tests(case: Case) -> tuple[str, ...]:
    regions, failures = case.steps.regions, case.tests.failures
    named = (name for index, name in failures.items() if regions[index] is not LogRegion.PASSED_STEP)
    return case.facts.failed_tests or tuple(dict.fromkeys(named))


def _has_stopped(draft: DraftVerdict) -> bool:
    """Whether the program hung or crashed, so that its stacks tell where."""
    return draft.category is Category.TIMEOUT or draft.kind in (kinds.CRASH, kinds.TEARDOWN)


def _headline(case: Case, draft: DraftVerdict, reports: TestReports, scores: dict[int, float]) -> str:
    """The summary. If it quotes a test's message, then with gtest's values and without pytest's `E`.

    ctest's line says only that a test failed, so it gives way to the test's own words.
    """
    if not draft.lines or draft.summary != quotation(text := case.log.texts[first := draft.lines[0]]):
        return draft.summary
    if "***Failed  " in text and (test := reports.test_at(first)):
        own = best_lines({index: scores[index] for index in reports.report_at(first)[1:] if index in scores})
        said = next((case.log.texts[index] for index in own if error_score(case.log.texts[index]) > 0), "")
        return quotation(f"The test {test} failed: {said}" if said else f"The test {test} failed.")
    return quotation(f"{text.removeprefix('E  ')} {gtest_values(case.log, reports, first)}")
