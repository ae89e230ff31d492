"""Looks for a line that explains the failure better than a vague match, such as a count of failed tests."""

from __future__ import annotations

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import JOB_LIMIT, SAYS_WHY, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import is_played_down
from sgate.triage.diagnose.scopes import counts_here
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.wording import CLEAR_ERROR, error_score, only_sums_up
from sgate.triage.ranking.model import best_lines
from sgate.triage.ranking.traits import says_no_reason

_LINES_BEFORE = 60
_LINES_AFTER = 15  # a tool may announce a failure and then give the details
_WORTH_OF_A_TOTAL = 0.2  # it is often part of the right passage, but says the least there
_REPORTS = {
    kinds.BUILD,
    kinds.TEST,
    *kinds.BEFORE_TESTS,
}  # their findings may have any words, and be anywhere


def unexplained_errors(case: Case, match: Match) -> list[int]:
    """The indexes of the clear errors near a vague match that no signature accounts for.

    They can change the category, so rules alone find them.
    """
    if not _is_vague(match):
        return []
    texts, regions, known = case.log.texts, case.steps.regions, _known(case, match)
    return [
        index
        for index in _surroundings(case, match)
        if index not in known
        and index not in case.ignored
        and regions[index] >= min(LogRegion.EARLIER_COMMAND, regions[match.index])
        and error_score(texts[index]) >= CLEAR_ERROR
        and not only_sums_up(texts[index])
        and not is_played_down(texts[index])
    ]


def better_line(case: Case, match: Match, scores: dict[int, float]) -> int | None:
    """The index of the line to cite before a vague match, or None. It leaves the category as it is."""
    if not (_is_vague(match) or _is_doubtful(match)) or match.category.blames_cluster:
        return None
    texts, known, own = case.log.texts, _known(case, match), scores.get(match.index, 0.0)
    if says_no_reason(match.text):
        own *= _WORTH_OF_A_TOTAL
    likelier = {index: score for index, score in scores.items() if score > own and index not in known}
    if not _is_vague(match):
        # A list of failed tests may repeat the message, but has neither its place nor its details.
        likelier = {
            index: score
            for index, score in likelier.items()
            if not (is_played_down(texts[index]) or index in case.tests.failures)
        }
    if match.role is not SignatureRole.CAUSE and match.kind not in _REPORTS:
        # What a program printed last before it died is seldom why it did.
        near = (index for index in _surroundings(case, match) if index in likelier)
        likelier = {index: scores[index] for index in near if error_score(texts[index]) > 0}
    if match.role is not SignatureRole.CAUSE or only_sums_up(match.text):
        likelier |= {index: scores.get(index, 0.0) for index in unexplained_errors(case, match)}
    return next((index for index in best_lines(likelier) if not says_no_reason(texts[index])), None)


def _is_vague(match: Match) -> bool:
    if match.role is not SignatureRole.CAUSE:
        return True
    is_total = (match.precedence < SAYS_WHY or match.kind == kinds.EXCEPTION) and only_sums_up(match.text)
    return not match.blames_environment and (is_total or match.precedence < JOB_LIMIT)


def _is_doubtful(match: Match) -> bool:
    """Whether the match is a tool's closing line, or an exception, which a program may log and survive."""
    is_closing = match.kind in _REPORTS and says_no_reason(match.text)
    return match.category is Category.CODE and (is_closing or match.kind == kinds.EXCEPTION)


def _surroundings(case: Case, match: Match) -> range:
    """The lines around a match that may hold its reason."""
    # Only an announcement has its details below it. What follows a crash or a lost peer results from it.
    is_cause = match.role is SignatureRole.CAUSE
    announces = is_cause or match.category is Category.UNKNOWN or match.kind == kinds.ARGUMENTS
    stop = match.index + (_LINES_AFTER if announces else 0)
    return range(max(0, match.index - _LINES_BEFORE), min(len(case.log), stop))


def _known(case: Case, match: Match) -> set[int]:
    """The lines that signatures know not to be the cause."""
    known = {*case.exits, *(found.index for found in case.matches if found.role is SignatureRole.CONSEQUENCE)}
    if case.stop is not None:
        known.update(range(case.stop + 1, len(case.log)))
    if match.category is Category.CODE:  # the environment errors that were found not to explain it
        of_cluster = (found for found in case.matches if found.category.blames_cluster)
        known.update(found.index for found in of_cluster if counts_here(case, found))
    return known
