"""Decides on the cause: by the job's records, else the best match, else the best-scored line."""

from __future__ import annotations

import dataclasses

from sgate.host.scan.patterns import compiled
from sgate.model import kinds
from sgate.model.verdict import Category, Confidence
from sgate.triage.catalogue.signature import RECORD, SAYS_WHY
from sgate.triage.diagnose import records
from sgate.triage.diagnose.better_line import better_line, unexplained_errors
from sgate.triage.diagnose.blame.hosts import is_the_jobs_own
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.confidence import confidence_in, with_doubts
from sgate.triage.diagnose.draft import DraftVerdict, quotation
from sgate.triage.diagnose.hangs import explain_timeout
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.own_errors import guess_category
from sgate.triage.diagnose.recovery import was_survived
from sgate.triage.diagnose.scopes import counts_here
from sgate.triage.diagnose.special_cases import blame_dirty_gpu, notice_teardown
from sgate.triage.diagnose.success import where_program_gave_up, where_script_gave_up
from sgate.triage.parse.shell_traces import final_check
from sgate.triage.parse.steps import LogRegion, last_lines
from sgate.triage.parse.wording import SUSPICIOUS, error_score
from sgate.triage.ranking.model import best_lines

_PROGRESS_WITH_A_FAILURE = compiled(r"(?:\S+\.py |(?=[.sxXFE]*\.))[.sxX]*[FE][.sxXFE]*(?: +\[ *\d+%\])?$")
_LAST_MATCHES = 20


def draft_verdict(
    case: Case, ranked: list[Match], scores: dict[int, float], failed_tests: tuple[str, ...]
) -> DraftVerdict:
    """Decide on the cause, and refine it if it is a timeout, a lack of memory or a crash."""
    scores = _of_possible_causes(case, ranked, scores)
    draft = (
        _by_record(case, ranked)
        or _by_signature(case, ranked, scores)
        or (None if failed_tests else _by_own_service(case))
        or _by_guess(case, scores, failed_tests)
    )
    draft = with_doubts(case, guess_category(case, draft), ranked)
    match = draft.match
    if draft.category is Category.TIMEOUT and not (match and match.precedence >= SAYS_WHY):
        return explain_timeout(case, draft, ranked)
    if draft.kind == kinds.DEVICE_MEMORY:
        return blame_dirty_gpu(case, draft)
    if draft.kind == kinds.HOST_MEMORY:
        return records.with_memory_used(case.facts, draft)
    if draft.kind == kinds.CRASH and draft.lines:
        return notice_teardown(case, draft)
    return draft


def _of_possible_causes(case: Case, ranked: list[Match], scores: dict[int, float]) -> dict[int, float]:
    """The scores without lines after Slurm's stop and, if others are left, without those set aside."""
    possible = {index: score for index, score in scores.items() if case.stop is None or index <= case.stop}
    of_cluster = (found for found in case.matches if found.category.blames_cluster and found.from_tooling)
    ruled_out = {found.index for found in of_cluster if counts_here(case, found)}
    ruled_out -= {found.index for found in ranked}
    return {
        index: score
        for index, score in possible.items()
        if index not in ruled_out and case.steps.regions[index] is not LogRegion.PASSED_STEP
    } or possible


def _by_record(case: Case, ranked: list[Match]) -> DraftVerdict | None:
    """The cause that Slurm or the runner recorded, with a line that agrees with it if there is one."""
    record = records.proven_by_slurm(case.facts) or records.stopped_by_limit(case.facts)
    if record is None:
        return None
    agreeing = [found for found in case.matches if found.category is record.category]
    if record.category is Category.TIMEOUT:
        # A broken device often shows as a hang.
        if ranked and ranked[0].category is Category.NODE and ranked[0].precedence >= RECORD:
            return None
        agreeing = [found for found in agreeing if found in ranked and found.precedence < SAYS_WHY]
    if not agreeing:
        return record
    return dataclasses.replace(record, lines=(agreeing[0].index,), match=agreeing[0])


def _by_signature(case: Case, ranked: list[Match], scores: dict[int, float]) -> DraftVerdict | None:
    """The cause by the best-ranked match, or None if that cannot be trusted."""
    if not ranked:
        return None
    match = ranked[0]
    if match.category is Category.UNKNOWN:
        of_code = (found for found in ranked if found.category is Category.CODE)
        match = next((found for found in of_code if case.in_failed_step(found.index)), match)
    if case.steps.regions[match.index] is LogRegion.EARLIER_COMMAND and match.category.blames_cluster:
        return None
    summary = match.fill(match.signature.summary)
    lines: tuple[int, ...] = (match.index,)
    if (match.category.blames_cluster or match.kind == kinds.ARGUMENTS) and unexplained_errors(case, match):
        return None  # a consequence excuses nothing while an error before it is unexplained
    if (better := better_line(case, match, scores)) is not None:
        lines = (better, match.index)
        summary = f"{summary} The likeliest cause is '{quotation(case.log.texts[better])}'.".lstrip()
    return DraftVerdict(
        category=match.category,
        kind=match.kind,
        confidence=confidence_in(case, match),
        summary=summary or quotation(case.log.texts[match.index]),
        fix=match.fill(match.signature.fix) or None,
        lines=lines,
        match=match,
    )


def _by_own_service(case: Case) -> DraftVerdict | None:
    """Blame the code if the failed step ended with a failed call to the job's own service."""
    for found in reversed(case.matches[-_LAST_MATCHES:]):
        is_final_error = case.in_failed_step(found.index) and not was_survived(case, found)
        if is_final_error and found.kind in (kinds.SERVICE, kinds.NETWORK) and is_the_jobs_own(case, found):
            said = quotation(case.log.texts[found.index])
            summary = f"A call failed that seems to go to the job's own service or machine: '{said}'."
            fix = "Read that service's output. If the call went elsewhere, let it retry by itself."
            return DraftVerdict(Category.CODE, "own-service", Confidence.MEDIUM, summary, fix, (found.index,))
    return None


def _by_guess(case: Case, scores: dict[int, float], failed_tests: tuple[str, ...]) -> DraftVerdict:
    """The last resort: a failed test, a crash's exit code, a script's last check, or the best-scored line."""
    lines = tuple(best_lines(scores)[:1])
    if failed_tests:
        others = f" and {len(failed_tests) - 1} more" if len(failed_tests) > 1 else ""
        summary = f"The test {failed_tests[0]}{others} failed."
        lines = (*list(case.tests.failures)[:1], *lines)
        return DraftVerdict(Category.CODE, kinds.TEST, Confidence.HIGH, summary, lines=lines)
    if crash := records.crashed_by_signal(case.facts):
        return dataclasses.replace(crash, lines=lines)
    gave_up = where_script_gave_up(case)
    calm = not any(error_score(case.log.texts[index]) >= SUSPICIOUS for index in lines)
    if calm and (complaint := where_program_gave_up(case)) is not None:
        summary = f"The program gave up: '{quotation(case.log.texts[complaint])}'."
        return DraftVerdict(Category.UNKNOWN, "no-match", Confidence.LOW, summary, lines=(complaint,))
    if calm and case.tests.cut_off and not case.exits:
        return _at_cut(case)
    if gave_up is None and (check := final_check(case.log)) is not None:
        if calm:
            return _at_check(case, check)
        lines = (*lines, check)
    if gave_up is not None and calm:
        lines = (*lines, gave_up) if lines and lines[0] == gave_up - 1 else (gave_up, *lines)
    ended = f"It failed with exit code {case.facts.exit_code}, and no" if case.facts.exit_code else "No"
    best_line = f"; the most telling line is '{quotation(case.log.texts[lines[0]])}'" if lines else ""
    summary = f"{ended} signature matched{best_line}."
    return DraftVerdict(Category.UNKNOWN, "no-match", Confidence.LOW, summary, lines=lines)


def _at_check(case: Case, check: int) -> DraftVerdict:
    command = quotation(case.log.texts[check].lstrip("+"))
    doubt = "" if records.known_to_have_failed(case.facts) else " The log does not show its exit status."
    summary = f"The script ended at the check `{command}`.{doubt}"
    return DraftVerdict(Category.UNKNOWN, "no-match", Confidence.LOW, summary, lines=(check,))


def _at_cut(case: Case) -> DraftVerdict:
    """The draft for a log that ends within a run of tests."""
    if marks := case.log.starting(_PROGRESS_WITH_A_FAILURE):
        summary = "A test failed, and the log ends before the run's report."
        return DraftVerdict(Category.CODE, kinds.TEST, Confidence.MEDIUM, summary, lines=(marks[0][0],))
    last = tuple(last_lines(case.log, case.summary_start)[-1:])
    summary = "The log ends in the middle of a test run."
    return DraftVerdict(Category.UNKNOWN, "cut-off", Confidence.LOW, summary, lines=last)
