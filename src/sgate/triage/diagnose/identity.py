"""Chooses what goes into a failure's fingerprint, and so which failures count as the same."""

from __future__ import annotations

from sgate.host.scan.patterns import compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import SPECIFIC, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.diagnose.matches import Match
from sgate.triage.fingerprints import fingerprint, shape
from sgate.triage.masking import mask

_DISTINCTIVE_WORDS = 7
_WORD = compiled(r"[A-Za-z]{2,}")
# These read the same whichever program they happen to.
_ANONYMOUS_CATEGORIES = (Category.TIMEOUT, Category.MEMORY)
_ANONYMOUS_KINDS = (kinds.CRASH, kinds.TEARDOWN)


def fingerprint_of(
    case: Case, draft: DraftVerdict, locations: tuple[str, ...], failed_tests: tuple[str, ...]
) -> str:
    """The fingerprint of a draft verdict; a generic one if too little is known to tell failures apart.

    Line numbers are left out, since an edit elsewhere in the file moves them.
    """
    label = (draft.category.value, draft.kind)
    match = draft.match
    if match and _is_specific(match) and draft.category.blames_cluster:
        return fingerprint(*label, match.signature.id, shape(match.regex_match[0]))
    line = shape(mask(case.log.texts[draft.lines[0]])) if draft.lines else ""
    file = [location.rpartition("/")[2].partition(":")[0] for location in locations[:1]]
    distinct = bool(failed_tests) or _is_distinct(draft, line, names_a_file=bool(file))
    return fingerprint(*label, line, *file, *sorted(failed_tests)[:1], generic=not distinct)


def _is_specific(match: Match) -> bool:
    return match.role is SignatureRole.CAUSE and match.precedence >= SPECIFIC


def _is_distinct(draft: DraftVerdict, line: str, names_a_file: bool) -> bool:
    match = draft.match
    if draft.kind == kinds.HANG and line and (match is None or match.index != draft.lines[0]):
        return True  # the line is the program's last
    if match is None or not _is_specific(match):
        return False
    anonymous = draft.category in _ANONYMOUS_CATEGORIES or draft.kind in _ANONYMOUS_KINDS
    return names_a_file or (not anonymous and len(_WORD.findall(line)) >= _DISTINCTIVE_WORDS)
