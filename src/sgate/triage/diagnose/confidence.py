"""Decides how sure a verdict is."""

from __future__ import annotations

from sgate.model.verdict import Confidence
from sgate.triage.catalogue.signature import SPECIFIC, SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import is_tolerated
from sgate.triage.parse.steps import LogRegion


def confidence_in(case: Case, match: Match) -> Confidence:
    if match.role is not SignatureRole.CAUSE or match.precedence < SPECIFIC:
        return Confidence.LOW
    if is_tolerated(match) or case.steps.regions[match.index] < LogRegion.OTHER_FAILED_STEP:
        return Confidence.MEDIUM
    return Confidence.HIGH
