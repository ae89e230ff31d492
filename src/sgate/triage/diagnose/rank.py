"""Orders the findings, the likeliest cause first."""

from __future__ import annotations

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import ENVIRONMENT, JOB_LIMIT, RECORD, SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.blame.explains_failure import explains, faults_of_code
from sgate.triage.diagnose.blame.incidental import is_incidental
from sgate.triage.diagnose.blame.nearby import is_ignored_exception
from sgate.triage.diagnose.blame.unrelated import first_failures, is_coincidence
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import has_recovered, is_tolerated, was_survived
from sgate.triage.diagnose.scopes import counts_here, is_kernel_message
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.test_runs import LoggedResult

_WEIGHED_AT_EACH_END = 25  # of one signature's findings in one place

# Causes rank by their band. Consequences fit between the low bands: some say more than a list of failures.
_BAND = 10
_TELLING_CONSEQUENCE = 45
_ORDINARY_CONSEQUENCE = 35
_UNEXPLAINED_CONSEQUENCE = 21


def rank_findings(case: Case) -> list[Match]:
    """Those that are left out do not count at all."""
    standing = [
        found for found in _bounded(case) if counts_here(case, found) and not has_recovered(case, found)
    ]
    survived = {found for found in standing if _may_be_survived(case, found) and was_survived(case, found)}
    survived |= {
        found for found in standing if found.kind == kinds.EXCEPTION and is_ignored_exception(case, found)
    }
    standing = [found for found in standing if found not in survived or _outlasts_new_work(found)]
    in_failure = [
        found
        for found in standing
        if found not in survived and case.steps.places[found.index] >= LogRegion.OTHER_FAILED_STEP
    ]
    faults = faults_of_code(in_failure)
    failures = first_failures(case, in_failure)
    unrelated = {found for found in standing if is_coincidence(case, found, failures)}
    # The exception that reported such trouble is as unrelated.
    reports = {found.index for found in unrelated if found.role is SignatureRole.CAUSE}
    standing = [
        found
        for found in standing
        if found not in unrelated and not (found.kind == kinds.EXCEPTION and found.index in reports)
    ]
    counted = [
        found
        for found in standing
        if not found.blames_environment
        or (
            all(explains(case, found, fault) for fault in faults)
            and not is_incidental(case, found, in_failure)
        )
    ]
    consequences = {found.index for found in standing if found.role is SignatureRole.CONSEQUENCE}
    return sorted(
        counted, key=lambda found: _likelihood(case, found, found in survived, consequences), reverse=True
    )


def _bounded(case: Case) -> list[Match]:
    groups: dict[tuple[str, LogRegion], list[Match]] = {}
    for found in case.findings:
        group = groups.setdefault((found.signature.id, case.steps.places[found.index]), [])
        group.append(found)
        del group[_WEIGHED_AT_EACH_END:-_WEIGHED_AT_EACH_END]
    return sorted((found for group in groups.values() for found in group), key=lambda found: found.index)


def _may_be_survived(case: Case, finding: Match) -> bool:
    """Compilers and test runners go on after a failure, and a kernel's log comes whenever it is asked for."""
    if finding.blames_environment:
        return not is_kernel_message(case, finding) and (
            finding.precedence < RECORD or finding.category is Category.NODE
        )
    return finding.kind == kinds.EXCEPTION or finding.precedence < SPECIFIC


def _outlasts_new_work(finding: Match) -> bool:
    """Whether an error that the job survived may still be the cause, for want of a better one."""
    if finding.category.blames_cluster:
        return False
    return finding.precedence >= (ENVIRONMENT if finding.blames_environment else SAYS_WHY)


def _likelihood(case: Case, finding: Match, survived: bool, consequences: set[int]) -> tuple[float, ...]:
    place = case.steps.places[finding.index]
    if finding.precedence >= RECORD and finding.role is SignatureRole.CAUSE:
        place = LogRegion.FAILED_STEP
    rank = _rank(finding)
    if finding.kind == kinds.EXCEPTION and finding.index in consequences:
        rank = _TELLING_CONSEQUENCE  # such as a client's ConnectionError
    in_failure = place >= LogRegion.OTHER_FAILED_STEP and not survived
    return (
        in_failure and rank >= SAYS_WHY,
        in_failure and rank >= JOB_LIMIT,
        in_failure and rank >= SPECIFIC,
        not survived,
        place,
        finding.blames_environment or case.tests.outcomes[finding.index] is not LoggedResult.UNTOLD,
        finding.precedence >= ENVIRONMENT or not is_tolerated(finding),
        rank,
        -finding.index,
        finding.precedence,
    )


def _rank(finding: Match) -> int:
    if finding.role is SignatureRole.CAUSE:
        return finding.precedence // _BAND * _BAND
    if finding.category is Category.UNKNOWN:
        return _UNEXPLAINED_CONSEQUENCE
    if finding.precedence < SAYS_WHY:
        return _UNEXPLAINED_CONSEQUENCE + 1 + finding.precedence // _BAND
    return _TELLING_CONSEQUENCE if finding.precedence >= SAYS_WHY + _BAND else _ORDINARY_CONSEQUENCE
