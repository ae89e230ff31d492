"""What makes two failures the same, and when too little is known to say."""

from __future__ import annotations

import re

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import SPECIFIC, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.diagnose.matches import Match
from sgate.triage.fingerprints import fingerprint, shape
from sgate.triage.masking import mask

_DISTINCTIVE_WORDS = 7
_WORD = re.compile(r"[A-Za-z]{2,}")
# These read the same whichever program they befall.
_ANONYMOUS_CATEGORIES = (Category.TIMEOUT, Category.MEMORY)
_ANONYMOUS_KINDS = (kinds.CRASH, kinds.TEARDOWN)


def identify(
    case: Case, conclusion: DraftVerdict, places: tuple[str, ...], failed_tests: tuple[str, ...]
) -> str:
    """Line numbers are left out, since an edit elsewhere in the file moves them."""
    label = (conclusion.category.value, conclusion.kind)
    finding = conclusion.finding
    if finding and _is_specific(finding) and conclusion.category.blames_cluster:
        return fingerprint(*label, finding.signature.id, shape(finding.match[0]))
    line = shape(mask(case.log.texts[conclusion.lines[0]])) if conclusion.lines else ""
    file = [place.rpartition("/")[2].partition(":")[0] for place in places[:1]]
    distinct = bool(failed_tests) or _is_distinct(conclusion, line, names_a_file=bool(file))
    return fingerprint(*label, line, *file, *sorted(failed_tests)[:1], generic=not distinct)


def _is_specific(finding: Match) -> bool:
    return finding.role is SignatureRole.CAUSE and finding.precedence >= SPECIFIC


def _is_distinct(conclusion: DraftVerdict, line: str, names_a_file: bool) -> bool:
    finding = conclusion.finding
    if conclusion.kind == kinds.HANG and line and (finding is None or finding.index != conclusion.lines[0]):
        return True  # the line is the program's last
    if finding is None or not _is_specific(finding):
        return False
    anonymous = conclusion.category in _ANONYMOUS_CATEGORIES or conclusion.kind in _ANONYMOUS_KINDS
    return names_a_file or (not anonymous and len(_WORD.findall(line)) >= _DISTINCTIVE_WORDS)
