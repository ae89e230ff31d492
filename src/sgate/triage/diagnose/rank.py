"""Drops the matches that did not cause the failure, and orders the rest by how likely each is the cause."""

from __future__ import annotations

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import ENVIRONMENT, JOB_LIMIT, RECORD, SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.blame.bystanders import is_ignored_exception
from sgate.triage.diagnose.blame.event_order import is_ruled_out_by_order
from sgate.triage.diagnose.blame.explains_failure import explains, failures_of_code
from sgate.triage.diagnose.blame.separation import first_failures, is_ruled_out_by_separation
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import has_recovered, is_tolerated, was_survived
from sgate.triage.diagnose.scopes import counts_here, is_kernel_message
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.test_runs import LoggedResult

_WEIGHED_AT_EACH_END = 25  # of one signature's matches in one region

# Causes rank by their band. Consequences fit between the low bands: some say more than a list of failures.
_BAND = 10
_INFORMATIVE_CONSEQUENCE = 45
_ORDINARY_CONSEQUENCE = 35
_UNEXPLAINED_CONSEQUENCE = 21


def rank_matches(case: Case) -> list[Match]:
    """Return the matches that count, the likeliest cause first.

    Left out are those that are out of scope, that the job recovered from, or that `blame` rules out.
    """
    in_scope = [found for found in _bounded(case) if counts_here(case, found)]
    candidates = _without(in_scope, {found for found in in_scope if has_recovered(case, found)})
    survived = {found for found in candidates if _may_be_survived(case, found) and was_survived(case, found)}
    exceptions = (found for found in candidates if found.kind == kinds.EXCEPTION)
    survived |= {found for found in exceptions if is_ignored_exception(case, found.index)}
    candidates = [found for found in candidates if found not in survived or _outlasts_new_work(found)]
    in_failed_steps = [
        found
        for found in candidates
        if found not in survived and case.steps.regions[found.index] >= LogRegion.OTHER_FAILED_STEP
    ]
    code_failures = failures_of_code(in_failed_steps)
    failures = first_failures(case, in_failed_steps)
    unrelated = {found for found in candidates if is_ruled_out_by_separation(case, found, failures)}
    candidates = _without(candidates, unrelated)
    explaining = [
        found
        for found in candidates
        if not found.blames_environment or all(explains(case, found, failure) for failure in code_failures)
    ]
    misplaced = {
        found
        for found in explaining
        if found.blames_environment and is_ruled_out_by_order(case, found, in_failed_steps)
    }
    counted = _without(explaining, misplaced)
    consequences = {found.index for found in candidates if found.role is SignatureRole.CONSEQUENCE}
    # If the cluster's error excuses only one failure, another is the job's fault.
    consequences |= {
        found.index for found in set(candidates) - set(explaining) if found.category.blames_cluster
    }
    return sorted(
        counted, key=lambda found: _likelihood(case, found, found in survived, consequences), reverse=True
    )


def _without(matches: list[Match], dropped: set[Match]) -> list[Match]:
    """The other matches, but for those that read a dropped cluster error as a bare exception or time-out."""
    causes = (found for found in dropped if found.role is SignatureRole.CAUSE)
    lines = {found.index for found in causes if found.category.blames_cluster}
    kept = (found for found in matches if found not in dropped)
    return [found for found in kept if not (found.index in lines and _reads_only_the_form(found))]


def _reads_only_the_form(match: Match) -> bool:
    return match.category is Category.UNKNOWN or match.kind in (kinds.EXCEPTION, kinds.UNCLEAR)


def _bounded(case: Case) -> list[Match]:
    """The matches without the middle ones of a signature that repeats, which bounds the time of the rest."""
    groups: dict[tuple[str, LogRegion], list[Match]] = {}
    for found in case.matches:
        group = groups.setdefault((found.signature.id, case.steps.regions[found.index]), [])
        group.append(found)
        del group[_WEIGHED_AT_EACH_END:-_WEIGHED_AT_EACH_END]
    return sorted((found for group in groups.values() for found in group), key=lambda found: found.index)


def _may_be_survived(case: Case, match: Match) -> bool:
    """Whether new work after this match would show that it did not end the job.

    It would not after a compiler's or a test's error, since those tools go on after a failure, nor after a
    kernel message, which is printed whenever it is asked for.
    """
    if match.blames_environment:
        is_final = match.precedence >= RECORD and match.category is not Category.NODE
        return not (is_final or is_kernel_message(case, match))
    return match.kind == kinds.EXCEPTION or match.precedence < SPECIFIC


def _outlasts_new_work(match: Match) -> bool:
    """Whether an error that the job survived may still be the cause, for want of a better one."""
    if match.category.blames_cluster:
        return False
    return match.precedence >= (ENVIRONMENT if match.blames_environment else SAYS_WHY)


def _likelihood(case: Case, match: Match, survived: bool, consequences: set[int]) -> tuple[float, ...]:
    """The sort key of a match: the greater, the likelier it is the cause."""
    region = case.steps.regions[match.index]
    if match.precedence >= RECORD and match.role is SignatureRole.CAUSE:
        region = LogRegion.FAILED_STEP
    rank = _rank(match)
    if match.kind == kinds.EXCEPTION and match.index in consequences:
        rank = _INFORMATIVE_CONSEQUENCE  # such as a client's ConnectionError
    in_failed_step = region >= LogRegion.OTHER_FAILED_STEP and not survived
    return (
        in_failed_step and rank >= SAYS_WHY,
        in_failed_step and rank >= JOB_LIMIT,
        in_failed_step and rank >= SPECIFIC,
        not survived,
        region,
        match.blames_environment or case.tests.outcomes[match.index] is not LoggedResult.UNKNOWN,
        match.precedence >= ENVIRONMENT or not is_tolerated(match),
        rank,
        -match.index,
        match.precedence,
    )


def _rank(match: Match) -> int:
    if match.role is SignatureRole.CAUSE:
        return match.precedence // _BAND * _BAND
    if match.category is Category.UNKNOWN:
        return _UNEXPLAINED_CONSEQUENCE
    if match.precedence < SAYS_WHY:
        return _UNEXPLAINED_CONSEQUENCE + 1 + match.precedence // _BAND
    return _INFORMATIVE_CONSEQUENCE if match.precedence >= SAYS_WHY + _BAND else _ORDINARY_CONSEQUENCE
