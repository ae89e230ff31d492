"""One verdict for the job from the diagnoses of its failed tests, with the table of trials."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from sgate.engine.policy.experiments.collate import trials_of, why_not_run
from sgate.engine.policy.experiments.diagnose import MIXED
from sgate.engine.policy.experiments.record import (
    NOT_REPRODUCED,
    TOGETHER,
    Diagnosis,
    Records,
    TrialRecord,
    TrialSite,
)
from sgate.model.advice import without_experiment
from sgate.model.experiments import Arm, Conclusion, Investigation, KnownFailure, TrialRow
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.triage.fingerprints import fingerprint

Diagnoses = Mapping[str, Diagnosis]  # by test
_OTHERS = "the other failed tests"
_NOTES = {
    TestStatus.ABSENT: "no such test",
    TestStatus.SKIPPED: "skipped",
    TestStatus.WAIVED: "waived or not listed",
    TestStatus.UNRUN: "did not run",
}
# The gravest diagnosis becomes the job's verdict. An undecided one (None) comes before any excuse.
_GRAVEST_FIRST = (Category.CODE, None, Category.UNKNOWN, Category.PREEXISTING, Category.NODE, Category.FLAKY)
_EXCUSES = (Category.NODE, Category.FLAKY)
_MOST_SYMPTOMS = 5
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
_NEIGHBOUR_FIX = "Find the test before or beside it that shares a file, port, device or global with it."
_PREEXISTING_FIX = "Fix the base branch, or waive the test there."


def conclude(investigation: Investigation, records: Records, diagnoses: Diagnoses) -> Conclusion:
    """The conclusion for the job: its verdict, the tests that are excused, and what to remember."""

    def named(category: Category) -> list[str]:
        """The job's failed tests with this diagnosis. A step's diagnosis holds for all the tests in it."""
        tests = {test for test, diagnosis in diagnoses.items() if diagnosis.category is category}
        failed = _failed_tests(investigation)
        return [test for test in failed if (test in tests if investigation.failed else tests)]

    studied = [(records[test], diagnosis) for test, diagnosis in diagnoses.items()]
    on_bad_nodes = (record for record, diagnosis in studied if diagnosis.category is Category.NODE)
    cleared_by_peer = (record for record in on_bad_nodes if TrialSite.PEER in record.clean_replay_at)
    bad_nodes = tuple(sorted({node for record in cleared_by_peer for node in record.failure.nodes}))
    reasons = {test: f"It {diagnosis.because}." for test, diagnosis in diagnoses.items()}
    step_reason = next(iter(reasons.values()))
    excused = {test: reasons.get(test, step_reason) for category in _EXCUSES for test in named(category)}
    by_itself = (record.fails_by_itself or diagnosis.category in _EXCUSES for record, diagnosis in studied)
    return Conclusion(
        _verdict(investigation, records, diagnoses, bad_nodes),
        _rows_of(investigation, records),
        tuple(named(Category.FLAKY)),
        bad_nodes,
        excused,
        independent=len(diagnoses) == len(records) and all(by_itself),
        to_remember=tuple(known for pair in studied for known in _to_remember(*pair)),
    )


def _verdict(
    investigation: Investigation, records: Records, diagnoses: Diagnoses, bad_nodes: tuple[str, ...]
) -> Verdict:
    """The log's verdict, rewritten by the gravest diagnosis. An excuse stands only if all tests share it."""
    test = min(diagnoses, key=lambda test: _rank(diagnoses[test]))
    diagnosis, failure, first = diagnoses[test], records[test].failure, investigation.first
    summary = f"{test[0].upper() + test[1:] if records[test].is_step else test} {diagnosis.because}."
    if failure.kind in ("hang", "crash") and not records[test].is_step:
        summary += f" It {'hangs' if failure.kind == 'hang' else 'crashes'}."
    if len(records) > 1:
        summary += f" {_count_of_others(diagnoses, test, len(records))}"
    verdict = first if records[test].is_step else _about(failure, investigation)
    verdict = replace(
        verdict,
        summary=summary,
        file=failure.location or verdict.file,
        failed_tests=_failed_tests(investigation),
        nodes=(),
    )
    if diagnosis.category is None:
        return _left_open(verdict, investigation.has_base)
    if diagnosis.category in _EXCUSES and len({each.category for each in diagnoses.values()}) > 1:
        return replace(
            verdict, category=Category.UNKNOWN, kind=MIXED, confidence=Confidence.MEDIUM, fix=_FIXES[MIXED]
        )
    verdict = _with_cause(verdict, diagnosis, failure, bad_nodes, investigation.has_base)
    has_neighbours = verdict.kind == "pollution" and records[test].side_by_side
    return replace(verdict, fix=_NEIGHBOUR_FIX) if has_neighbours else verdict


def _about(failure: TestResult, investigation: Investigation) -> Verdict:
    """The log's verdict, less all that it says of another test than this one."""
    first = investigation.first
    is_alone = len(investigation.failed) == 1 and not first.test
    if failure.attempt == investigation.attempt and (is_alone or first.test == failure.test):
        return replace(first, test=failure.test)
    return Verdict(
        first.category,
        failure.kind or first.kind,
        first.confidence,
        first.summary,
        fingerprint=fingerprint(failure.test, failure.symptom),
        step=first.step,
        places=(failure.location,) if failure.location else (),
        test=failure.test,
        attempt=failure.attempt,
    )


def _rank(diagnosis: Diagnosis) -> tuple[int, int]:
    return _GRAVEST_FIRST.index(diagnosis.category), list(Confidence).index(diagnosis.confidence)


def _with_cause(
    verdict: Verdict, diagnosis: Diagnosis, failure: TestResult, bad_nodes: tuple[str, ...], has_base: bool
) -> Verdict:
    """The verdict with a diagnosis's category, kind and confidence, and the fix that suits them."""
    assert diagnosis.category
    kind = diagnosis.kind or failure.kind or verdict.kind
    verdict = replace(verdict, category=diagnosis.category, kind=kind, confidence=diagnosis.confidence)
    if diagnosis.category is Category.CODE:
        hangs = kind == "hang" and not has_base  # nothing ties it to the change
        category = Category.TIMEOUT if hangs else Category.CODE
        return replace(verdict, category=category, fix=_FIXES.get(kind, without_experiment(verdict.fix)))
    if kind == NOT_REPRODUCED and not has_base:
        return replace(verdict, fix=_BASE_FIX)
    fix = _PREEXISTING_FIX if diagnosis.category is Category.PREEXISTING else _FIXES[kind]
    nodes = bad_nodes if diagnosis.category is Category.NODE else ()
    return replace(verdict, commit=None, fix=fix, nodes=nodes)


def _left_open(verdict: Verdict, has_base: bool) -> Verdict:
    """The verdict when the trials decide nothing, at low confidence.

    If the log blamed the change, that stands. Any other category becomes `unknown`, so that nothing is
    excused.
    """
    blames = verdict.category in (Category.CODE, Category.TIMEOUT)
    category = verdict.category if blames else Category.UNKNOWN
    fix = verdict.fix if has_base else _BASE_FIX
    return replace(verdict, category=category, confidence=Confidence.LOW, fix=fix)


def _rows_of(investigation: Investigation, failed: Collection[str]) -> tuple[TrialRow, ...]:
    """The table of trials. The tests that were not studied singly share their rows."""
    series = [series for done in investigation.experiments for series in done.request.series]
    studied = {PROCESS, *(each.judged[0] for each in series if len(each.judged) == 1)}
    counts: dict[tuple[str, Arm, tuple[str, ...], str], Counter[TestStatus]] = {}
    untried: dict[Arm, TrialRow] = {}
    for experiment in investigation.experiments:
        request, trials = experiment.request, trials_of(experiment)
        for trial in trials:
            test, arm = trial.outcome.test, Arm.BASE if trial.at_base else request.arm
            if test in failed or (test == PROCESS and not trial.at_base):
                setting = "together" if trial.setting == TOGETHER else trial.setting
                key = (test if test in studied else _OTHERS, arm, experiment.nodes, setting)
                counts.setdefault(key, Counter())[trial.outcome.status] += 1
        if trials:
            untried.pop(request.arm, None)
        elif not experiment.unfinished:
            note = why_not_run(experiment, request.arm is Arm.BASE)
            untried[request.arm] = TrialRow("", request.arm, experiment.nodes, "", note=note)
    if investigation.base_error:
        untried[Arm.BASE] = TrialRow("", Arm.BASE, (), "", note=investigation.base_error)
    rows = []
    for key, count in counts.items():
        note = ", ".join(_NOTES[status] for status in count if status in _NOTES)
        rows.append(TrialRow(*key, count[TestStatus.PASSED], count[TestStatus.FAILED], note))
    rows.sort(key=lambda row: (row.test == _OTHERS, row.test, list(Arm).index(row.arm)))
    return (*rows, *untried.values())


def _count_of_others(diagnoses: Diagnoses, lead: str, failed: int) -> str:
    categories = (diagnosis.category for test, diagnosis in diagnoses.items() if test != lead)
    labels = [category.value if category else "undecided" for category in categories]
    labels += ["not studied"] * (failed - len(diagnoses))
    counts = ", ".join(f"{number} {label}" for label, number in Counter(labels).items())
    return f"The other failed tests: {counts}."


def _failed_tests(investigation: Investigation) -> tuple[str, ...]:
    if investigation.failed:
        return tuple(failure.test for failure in investigation.failed)
    return investigation.named or investigation.first.failed_tests


def _to_remember(record: TrialRecord, diagnosis: Diagnosis) -> list[KnownFailure]:
    """The failures that came and went: at the base, and the job's own if it was flaky or not reproduced.

    A steady failure, or one that is the change's own, must never vouch for a later one.
    """
    test = record.failure.test
    at_base = {symptom for rates in record.rates.values() for symptom in rates.at_base}
    known = [KnownFailure(test, symptom, True) for symptom in sorted(at_base)[:_MOST_SYMPTOMS]]
    if not record.edited and (diagnosis.category is Category.FLAKY or diagnosis.kind == NOT_REPRODUCED):
        known.append(KnownFailure(test, record.failure.symptom, False))
    return known
