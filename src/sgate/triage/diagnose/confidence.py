"""Decides how sure a verdict is. `high` takes a specific cause, at the job's end, that nothing rivals."""

from __future__ import annotations

from dataclasses import replace

from sgate.host.scan.patterns import compiled
from sgate.model import kinds
from sgate.model.advice import with_experiment
from sgate.model.verdict import Category, Confidence
from sgate.triage.catalogue.signature import RECORD, SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.ambiguity import OF_LOGIC, may_be_code_or_set_up
from sgate.triage.diagnose.blame.explains_failure import is_about_the_outside
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.records import stopped_by_limit
from sgate.triage.diagnose.recovery import (
    has_recovered,
    is_played_down,
    is_tolerated,
    next_exit,
    was_survived,
)
from sgate.triage.diagnose.scopes import counts_here
from sgate.triage.fingerprints import shape
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.wording import SUSPICIOUS, error_score

_RIVAL_REACH = 60
_FAR_LINES = 400
# The different lines of ordinary output that may follow a cause.
_BEFORE_AN_EXIT = 30
_AFTER_AN_EXCEPTION = 4
_EPILOGUE = compiled(r"\W*$|[\w /()-]{1,30}(?::| =) +\S")  # a rule, or a name and a value
_SHELL_GOES_ON = compiled(r"\b(?:cd|source|mkdir|module|conda|activate)\b|Lmod|Conda")
_SUMMED_UP_KINDS = kinds.BEFORE_TESTS | {kinds.TEST, kinds.ASSERTION, kinds.BUILD}
_UNCAUGHT = compiled(r"(?!java\.|Conda|CommandNotFound)[\w.]+(?:Error|Exception): ")


def confidence_in(case: Case, match: Match) -> Confidence:
    """The confidence that a match gives by itself; `with_doubts` then weighs the rest of the log."""
    if not _is_specific(match):
        return Confidence.LOW
    if is_tolerated(match) or case.steps.regions[match.index] < LogRegion.OTHER_FAILED_STEP:
        return Confidence.MEDIUM
    return Confidence.HIGH


def with_doubts(case: Case, draft: DraftVerdict, ranked: list[Match]) -> DraftVerdict:
    """Lower a high confidence that the log does not bear out, and name the experiment that would."""
    match = draft.match
    if match is None or draft.confidence is Confidence.PROVEN:
        return draft
    experiment = _experiment_for(match, ranked)
    if experiment:
        draft = replace(draft, fix=with_experiment(draft.fix, experiment))
    if draft.confidence is Confidence.HIGH and (experiment or _is_in_doubt(case, draft, match, ranked)):
        return replace(draft, confidence=Confidence.MEDIUM)
    return draft


def _experiment_for(match: Match, ranked: list[Match]) -> str:
    """The match's experiment, or that of the error within it if it is only an exception by its form."""
    within = (found for found in ranked if found.index == match.index and found.category is match.category)
    readings = (match, *within) if match.kind == kinds.EXCEPTION else (match,)
    return next(filter(None, (found.fill(found.signature.experiment) for found in readings)), "")


def _is_in_doubt(case: Case, draft: DraftVerdict, match: Match, ranked: list[Match]) -> bool:
    if draft.category is Category.TIMEOUT and stopped_by_limit(case.facts):
        return False
    if draft.category is Category.UNKNOWN:
        return True
    if may_be_code_or_set_up(case, match):
        return True
    if case.stop is not None and match.precedence < RECORD and draft.category is not Category.TIMEOUT:
        return True  # the job was still running when Slurm stopped it
    if draft.category.blames_cluster and _leaves_something_open(case, match):
        return True
    return _has_rival(case, match, ranked) or _is_far_from_the_end(case, match, ranked)


def _leaves_something_open(case: Case, excuse: Match) -> bool:
    """Whether lines near the cluster's error tell of something else, even if the job seemed to outlive it."""
    texts = case.log.texts
    near = range(max(0, excuse.index - _RIVAL_REACH), min(len(texts), excuse.index + _RIVAL_REACH))
    if any(case.in_failed_step(index) for index, _ in case.log.holding(OF_LOGIC, near)):
        return True
    if not excuse.from_tooling or excuse.precedence >= RECORD:
        return False
    known = {found.index for found in case.matches if found.category.blames_cluster}
    others = [
        index
        for index in near
        if case.in_failed_step(index)
        and index not in known
        and index not in case.exits
        and texts[index][:1].isalnum()
        and not (is_about_the_outside(texts[index]) or is_played_down(texts[index]))
    ]
    if any(index < excuse.index and error_score(texts[index]) >= SUSPICIOUS for index in others):
        return True
    # A script that stops at a tool's error prints nothing more of its own.
    end = next_exit(case, excuse.index)
    return end < len(texts) and end - 1 > excuse.index and end - 1 in others


def _has_rival(case: Case, match: Match, ranked: list[Match]) -> bool:
    """Whether the log holds a cause of another category, which only lost by the rules of precedence."""
    near = (found for found in case.matches if abs(found.index - match.index) <= _RIVAL_REACH)
    overruled = (found for found in near if found.blames_environment and counts_here(case, found))
    agreeing = {found.index for found in case.matches if found.category is match.category}
    return any(
        _is_specific(found)
        and found.category not in (match.category, Category.UNKNOWN)
        and found.index not in agreeing
        and case.in_failed_step(found.index)
        and not _only_reports(found, match)
        and not (is_tolerated(found) or has_recovered(case, found) or was_survived(case, found))
        for found in (*ranked, *overruled)
    )


def _is_specific(match: Match) -> bool:
    return match.role is SignatureRole.CAUSE and match.precedence >= SPECIFIC


def _only_reports(other: Match, cause: Match) -> bool:
    """Whether a fault of the code is just how a program would report the cause."""
    if other.category is not Category.CODE:
        return False
    return other.precedence < SAYS_WHY or cause.precedence >= RECORD or cause.category is Category.MEMORY


def _is_far_from_the_end(case: Case, match: Match, ranked: list[Match]) -> bool:
    """Whether ordinary output follows the last error of this category, so that the job may have outlived it.

    A test run or a build goes on after a failure, and its exit line then bears the failure out.
    """
    is_summed_up = match.kind in _SUMMED_UP_KINDS or case.in_failed_test(match.index)
    if match.precedence >= RECORD or (is_summed_up and (case.failed_step_exits or case.facts.exit_code)):
        return False
    last = max(found.index for found in (match, *ranked) if found.category is match.category)
    end = next((index for index in reversed(case.failed_step_exits) if index >= last), len(case.log))
    if case.log.distance(last, end - 1) > _FAR_LINES:
        return True
    texts = case.log.texts[last + 1 : min(end, case.summary_start)]
    after = [text for text in texts if text[:1].strip() and error_score(text) <= 0]
    if end < len(case.log) or case.facts.exit_code:
        return len(set(map(shape, after))) > _BEFORE_AN_EXIT
    work = {shape(text) for text in after if not _EPILOGUE.match(text)}
    # An uncaught exception ends its program, but a script goes on after a tool's error.
    may_be_a_tools = match.category in (Category.CONFIG, Category.NODE, Category.INFRA)
    if may_be_a_tools and not _UNCAUGHT.match(match.text):
        return bool(work or _SHELL_GOES_ON.search(match.text))
    return len(work) > _AFTER_AN_EXCEPTION
