"""Looks past a consequence or a total, for the error behind it that no signature knows."""

from __future__ import annotations

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.line_scores import ALARMING, alarm, best_lines, only_sums_up
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import is_played_down
from sgate.triage.diagnose.scopes import counts_here

_LINES_BEFORE = 60
_LINES_AFTER = 15  # a tool may announce a failure and then give the details


def better_line(case: Case, finding: Match, scores: dict[int, float]) -> int | None:
    text = case.log.texts[finding.index]
    if finding.role is SignatureRole.CAUSE:
        is_total = finding.precedence < SAYS_WHY and only_sums_up(text)
        if finding.blames_environment or not (is_total or finding.precedence < SPECIFIC):
            return None
        least_score = 0.0 if is_total else scores.get(finding.index, 0.0)
    else:
        least_score = 0.0
    # What follows a crash or a lost peer is aftermath.
    announces = (
        finding.role is SignatureRole.CAUSE
        or finding.category is Category.UNKNOWN
        or finding.kind == kinds.ARGUMENTS
    )
    known = {found.index for found in case.findings if found.role is SignatureRole.CONSEQUENCE}.union(
        case.exits
    )
    if finding.kind == kinds.CRASH:  # trouble that was weighed, and found not to explain it
        known.update(
            found.index
            for found in case.findings
            if found.category.blames_cluster and counts_here(case, found)
        )
    near = range(finding.index - _LINES_BEFORE, finding.index + (_LINES_AFTER if announces else 0))
    candidates = {
        index: scores[index]
        for index in near
        if scores.get(index, least_score) > least_score
        and index not in known
        and alarm(case.log.texts[index]) >= ALARMING
        and not only_sums_up(case.log.texts[index])
        and not is_played_down(case.log.texts[index])
    }
    return next(iter(best_lines(candidates)), None)
