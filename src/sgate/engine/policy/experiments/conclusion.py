"""One verdict for the job from the diagnoses of its failed tests, with the table of trials."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from sgate.engine.policy.experiments.collate import trials_of, why_not
from sgate.engine.policy.experiments.record import NOT_REPRODUCED, TOGETHER, Diagnosis, TrialRecord, TrialSite
from sgate.engine.policy.experiments.sampling import MIXED
from sgate.model.experiments import Arm, Conclusion, Investigation, KnownFailure, TrialRow
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import TestResult, TestStatus

OTHERS = "the other failed tests"
_NOTES = {
    TestStatus.ABSENT: "no such test",
    TestStatus.SKIPPED: "skipped",
    TestStatus.WAIVED: "waived or not listed",
    TestStatus.UNRUN: "did not run",
}
# The finding that speaks for the job. An open question comes before any excuse.
_GRAVEST_FIRST = (Category.CODE, None, Category.UNKNOWN, Category.PREEXISTING, Category.NODE, Category.FLAKY)
_EXCUSES = (Category.NODE, Category.FLAKY)
_MOST_MANNERS = 5
_FIXES = {
    "pollution": "Find the earlier test that leaves state behind, and make it clean up.",
    "race": "Look for timing, ordering or shared state that the change introduces.",
    "node-specific": "Compare that node's facts with its peers'; the change depends on a difference.",
    "bad-node": "Hand the trials to the cluster's admin; `sgate nodes` shows the evidence.",
    "flaky": "Tell the test's owner; `sgate tests flaky` shows how often it happens.",
    NOT_REPRODUCED: "Look whether the change can cause it. If not, run again: this failure is remembered.",
    MIXED: "Run the job again; a bad node is left out for a while.",
}
_BASE_FIX = "Run with --base REF, so that the base can be tried too."
_PREEXISTING_FIX = "Fix the base branch, or waive the test there."


def rows_of(inquiry: Investigation, failed: Collection[str]) -> tuple[TrialRow, ...]:
    """Tests that were only tried together share their rows."""
    series = [each for done in inquiry.experiments for each in done.request.series]
    studied = {PROCESS, *(each.judged[0] for each in series if len(each.judged) == 1)}
    counts: dict[tuple[str, Arm, tuple[str, ...], str], Counter[TestStatus]] = {}
    untried: dict[Arm, TrialRow] = {}
    for experiment in inquiry.experiments:
        request, trials = experiment.request, trials_of(experiment)
        for trial in trials:
            test, place = trial.outcome.test, Arm.BASE if trial.at_base else request.place
            if test in failed or (test == PROCESS and not trial.at_base):
                setting = "together" if trial.setting == TOGETHER else trial.setting
                key = (test if test in studied else OTHERS, place, experiment.nodes, setting)
                counts.setdefault(key, Counter())[trial.outcome.status] += 1
        if not trials:
            note = why_not(experiment, request.place is Arm.BASE)
            untried[request.place] = TrialRow("", request.place, experiment.nodes, "", note=note)
        else:
            untried.pop(request.place, None)
    if inquiry.base_obstacle:
        untried[Arm.BASE] = TrialRow("", Arm.BASE, (), "", note=inquiry.base_obstacle)
    rows = [
        TrialRow(
            *key,
            count[TestStatus.PASSED],
            count[TestStatus.FAILED],
            ", ".join(_NOTES[each] for each in count if each in _NOTES),
        )
        for key, count in counts.items()
    ]
    rows.sort(key=lambda row: (row.test == OTHERS, row.test, list(Arm).index(row.place)))
    return (*rows, *untried.values())


def conclude(
    inquiry: Investigation, records: Mapping[str, TrialRecord], findings: Mapping[str, Diagnosis]
) -> Conclusion:
    def named(category: Category) -> list[str]:
        tests = {test for test, finding in findings.items() if finding.category is category}
        return [test for test in _failed_tests(inquiry) if (test in tests if inquiry.failed else tests)]

    victims = (records[test] for test, each in findings.items() if each.category is Category.NODE)
    bad_nodes = tuple(
        sorted({node for each in victims if TrialSite.PEER in each.clean for node in each.failure.nodes})
    )
    reasons = {test: f"It {finding.because}." for test, finding in findings.items()}
    step_reason = next(iter(reasons.values()))
    excused = {test: reasons.get(test, step_reason) for category in _EXCUSES for test in named(category)}
    return Conclusion(
        _verdict(inquiry, records, findings, bad_nodes),
        rows_of(inquiry, records),
        tuple(named(Category.FLAKY)),
        bad_nodes,
        excused,
        independent=len(findings) == len(records)
        and all(
            records[test].fails_by_itself or each.category in _EXCUSES for test, each in findings.items()
        ),
        to_remember=tuple(each for test in findings for each in _to_remember(records[test], findings[test])),
    )


def _verdict(
    inquiry: Investigation,
    records: Mapping[str, TrialRecord],
    findings: Mapping[str, Diagnosis],
    bad_nodes: tuple[str, ...],
) -> Verdict:
    test = min(
        findings,
        key=lambda each: (
            _GRAVEST_FIRST.index(findings[each].category),
            list(Confidence).index(findings[each].confidence),
        ),
    )
    finding, failure, first = findings[test], records[test].failure, inquiry.first
    summary = f"{test[0].upper() + test[1:] if records[test].is_step else test} {finding.because}."
    if failure.kind in ("hang", "crash") and not records[test].is_step:
        summary += f" It {'hangs' if failure.kind == 'hang' else 'crashes'}."
    if others := _others(findings, test, len(records)):
        summary += f" {others}"
    about_it = failure.attempt == inquiry.attempt
    verdict = replace(
        first,
        summary=summary,
        evidence=first.evidence if about_it else (),
        file=failure.location or (first.file if about_it else None),
        failed_tests=_failed_tests(inquiry),
        nodes=(),
    )
    if finding.category is None:
        return _left_open(verdict, inquiry.has_base)
    if finding.category in _EXCUSES and any(
        each.category is not finding.category for each in findings.values()
    ):
        return replace(
            verdict, category=Category.UNKNOWN, kind=MIXED, confidence=Confidence.MEDIUM, fix=_FIXES[MIXED]
        )
    return _with_cause(verdict, finding, failure, bad_nodes, inquiry.has_base)


def _with_cause(
    verdict: Verdict, finding: Diagnosis, failure: TestResult, bad_nodes: tuple[str, ...], has_base: bool
) -> Verdict:
    assert finding.category
    kind = finding.kind or failure.kind or verdict.kind
    verdict = replace(verdict, category=finding.category, kind=kind, confidence=finding.confidence)
    if finding.category is Category.CODE:
        hangs = kind == "hang" and not has_base  # nothing ties it to the change
        return replace(
            verdict, category=Category.TIMEOUT if hangs else Category.CODE, fix=_FIXES.get(kind, verdict.fix)
        )
    if kind == NOT_REPRODUCED and not has_base:
        return replace(verdict, fix=_BASE_FIX)
    fix = _PREEXISTING_FIX if finding.category is Category.PREEXISTING else _FIXES[kind]
    return replace(
        verdict, commit=None, fix=fix, nodes=bad_nodes if finding.category is Category.NODE else ()
    )


def _left_open(verdict: Verdict, has_base: bool) -> Verdict:
    """What the log said stands, but it can excuse nobody and is not sure."""
    blames = verdict.category in (Category.CODE, Category.TIMEOUT)
    return replace(
        verdict,
        category=verdict.category if blames else Category.UNKNOWN,
        confidence=Confidence.LOW,
        fix=verdict.fix if has_base else _BASE_FIX,
    )


def _others(findings: Mapping[str, Diagnosis], lead: str, failed: int) -> str:
    if failed == 1:
        return ""
    labels = [
        each.category.value if each.category else "undecided"
        for test, each in findings.items()
        if test != lead
    ]
    labels += ["not studied"] * (failed - len(findings))
    counts = ", ".join(f"{number} {label}" for label, number in Counter(labels).items())
    return f"The other failed tests: {counts}."


def _failed_tests(inquiry: Investigation) -> tuple[str, ...]:
    if inquiry.failed:
        return tuple(failure.test for failure in inquiry.failed)
    return inquiry.named or inquiry.first.failed_tests


def _to_remember(record: TrialRecord, finding: Diagnosis) -> list[KnownFailure]:
    """A steady failure, or one that is the change's own, must never vouch for a later one."""
    test = record.failure.test
    at_base = {each for rates in record.rates.values() for each in rates.at_base}
    known = [KnownFailure(test, manner, True) for manner in sorted(at_base)[:_MOST_MANNERS]]
    if not record.edited and (finding.category is Category.FLAKY or finding.kind == NOT_REPRODUCED):
        known.append(KnownFailure(test, record.failure.manner, False))
    return known
