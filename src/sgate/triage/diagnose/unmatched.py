"""Looks past a consequence or a total, for the error behind it that no signature knows."""

from __future__ import annotations

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.line_scores import CLEAR_ERROR, best_lines, error_score, is_only_a_summary
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import is_played_down
from sgate.triage.diagnose.scopes import counts_here

_LINES_BEFORE = 60
_LINES_AFTER = 15  # a tool may announce a failure and then give the details


def better_line(case: Case, match: Match, scores: dict[int, float]) -> int | None:
    """The index of an unmatched error near a vague match that explains the failure better, or None."""
    text = case.log.texts[match.index]
    if match.role is SignatureRole.CAUSE:
        is_total = match.precedence < SAYS_WHY and is_only_a_summary(text)
        if match.blames_environment or not (is_total or match.precedence < SPECIFIC):
            return None
        least_score = 0.0 if is_total else scores.get(match.index, 0.0)
    else:
        least_score = 0.0
    # Only an announcement has its details below it. What follows a crash or a lost peer results from it.
    announces = (
        match.role is SignatureRole.CAUSE
        or match.category is Category.UNKNOWN
        or match.kind == kinds.ARGUMENTS
    )
    known = {found.index for found in case.matches if found.role is SignatureRole.CONSEQUENCE}.union(
        case.exits
    )
    if match.kind == kinds.CRASH:  # skip the environment errors that were found not to explain it
        known.update(
            found.index
            for found in case.matches
            if found.category.blames_cluster and counts_here(case, found)
        )
    near = range(match.index - _LINES_BEFORE, match.index + (_LINES_AFTER if announces else 0))
    candidates = {
        index: scores[index]
        for index in near
        if scores.get(index, least_score) > least_score
        and index not in known
        and error_score(case.log.texts[index]) >= CLEAR_ERROR
        and not is_only_a_summary(case.log.texts[index])
        and not is_played_down(case.log.texts[index])
    }
    return next(iter(best_lines(candidates)), None)
