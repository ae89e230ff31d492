"""Trouble in the environment that came with a failure but did not cause it."""

from __future__ import annotations

import re

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import RECORD, Scope, SignatureRole
from sgate.triage.diagnose.blame.explains_failure import is_about_the_outside
from sgate.triage.diagnose.blame.nearby import monitors
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.line_scores import only_sums_up, shouts
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.records import crashed_by_signal
from sgate.triage.diagnose.recovery import is_played_down, is_tolerated, next_exit, went_on
from sgate.triage.parse.steps import LogRegion

_REACH = 60
_SEGFAULT = 139
_SEGFAULT_CODE = re.compile(rf"(?:code|status|with):? {_SEGFAULT}\b")


def is_incidental(case: Case, excuse: Match, in_failure: list[Match]) -> bool:
    """`in_failure` are the findings that count within the failed steps."""
    if excuse.role is SignatureRole.CAUSE and excuse.precedence >= RECORD:
        return False
    from_tooling = excuse.signature.scope is not Scope.ANYWHERE
    could_be_aftermath = excuse.role is SignatureRole.CONSEQUENCE or (
        from_tooling and excuse.category.blames_cluster
    )
    if could_be_aftermath and _follows_a_crash(excuse, in_failure):
        return True
    if not excuse.category.blames_cluster:
        return False
    if (excuse.category is Category.INFRA or monitors(excuse)) and _exits_with_segfault(case, excuse):
        return True
    if not from_tooling:
        return is_tolerated(excuse) and _precedes_another_error(case, excuse)
    if case.facts.failed_tests or crashed_by_signal(case.facts):
        return True
    return _follows_another_failure(case, excuse, in_failure) or _precedes_another_error(case, excuse)


def _exits_with_segfault(case: Case, excuse: Match) -> bool:
    """Also where nothing but the exit code shows it."""
    end = next_exit(case, excuse.index)
    return case.facts.exit_code == _SEGFAULT or bool(case.log.holding(_SEGFAULT_CODE, range(end, end + 1)))


def _follows_a_crash(excuse: Match, in_failure: list[Match]) -> bool:
    """After a crash, the other processes are killed and their links break."""
    first = next((found for found in in_failure if found.category is not Category.UNKNOWN), excuse)
    return (
        first.index < excuse.index
        and first.category is Category.CODE
        and first.kind in (kinds.CRASH, kinds.ABORT)
    )


def _follows_another_failure(case: Case, excuse: Match, in_failure: list[Match]) -> bool:
    """Such as an upload of the results, after a command that failed or ended with an exception."""
    places, texts = case.steps.places, case.log.texts
    last_words = [
        found.index
        for found in case.findings
        if found.category is Category.CODE
        and found.role is SignatureRole.CAUSE
        and 0 < excuse.index - found.index < _REACH
        and texts[found.index + 1].startswith("+ ")
    ]
    first = min(
        (index for index in (*case.exits, *last_words) if places[index] is LogRegion.FAILED_STEP),
        default=None,
    )
    if first is None or first >= excuse.index:
        return False
    if any(found.category.blames_cluster and found.index <= first for found in in_failure):
        return False
    return went_on(case, first, excuse.index)


def _precedes_another_error(case: Case, excuse: Match) -> bool:
    """Whether the job went on to an error that no signature knows, and that is not of the excuse's kind."""
    known = {found.index for found in case.findings} | case.inert
    later = range(excuse.index + 1, min(next_exit(case, excuse.index), excuse.index + _REACH))
    return any(
        shouts(text) and not (is_played_down(text) or only_sums_up(text) or is_about_the_outside(text))
        for text in (case.log.texts[index] for index in later if index not in known)
    )
