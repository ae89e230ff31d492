"""Drafts a verdict that rests on one failed test, and finds the lines that it must therefore not cite."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.decide import draft_verdict
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.test_reports import TestReports


def draft_on_one_test(
    case: Case, ranked: list[Match], scores: dict[int, float], failed: tuple[str, ...], reports: TestReports
) -> tuple[DraftVerdict, set[int]]:
    """The draft, and the lines about other tests than the one that it cites first."""
    without = partial(_draft_without, case, ranked, scores)
    if test := case.facts.only_test:
        barred = reports.all_but(test)
        return without(barred, (test,)), barred
    draft = draft_verdict(case, ranked, scores, failed)
    if test := _failed_by_itself(case, draft, reports):
        barred = reports.all_but(test)
        if _blames_code(own := without(barred, (test,))):
            return own, barred
    if not draft.lines or not (test := reports.test_at(draft.lines[0])):
        return draft, set()
    barred = reports.of_other_tests(draft.lines[0])
    names_another = not draft.match and draft.kind == kinds.TEST and test != failed[0]
    is_mixed = draft.category is Category.CODE and (names_another or barred.intersection(draft.lines))
    # Who is to blame was decided with all tests in view.
    if is_mixed and _blames_code(own := without(barred, tuple(dict.fromkeys((test, *failed))))):
        return own, barred
    return draft, barred - set(draft.lines)


def _failed_by_itself(case: Case, draft: DraftVerdict, reports: TestReports) -> str | None:
    """A test that failed an assertion, while the error that would blame the cluster is another test's."""
    if not (draft.category.blames_cluster and draft.match):
        return None
    alike = (found for found in case.matches if found.signature.id == draft.match.signature.id)
    if not (struck := {reports.test_at(found.index) for found in alike} - {None}):
        return None
    lines = [found.index for found in case.matches if found.kind == kinds.ASSERTION]
    lines += (index for index in case.tests.failures if " - assert " in case.log.texts[index])  # by pytest
    return next((test for test in map(reports.test_at, lines) if test and test not in struck), None)


def _blames_code(draft: DraftVerdict) -> bool:
    return draft.category is Category.CODE and bool(draft.lines)


def _draft_without(
    case: Case, ranked: list[Match], scores: dict[int, float], barred: set[int], failed: tuple[str, ...]
) -> DraftVerdict:
    ranked = [found for found in ranked if found.index not in barred]
    scores = {index: score for index, score in scores.items() if index not in barred}
    draft = draft_verdict(case, ranked, scores, failed)
    return replace(draft, lines=tuple(index for index in draft.lines if index not in barred))
