"""A verdict in the making: its lines are still indexes, and nothing is masked yet."""

from __future__ import annotations

from dataclasses import dataclass

from sgate.model.verdict import Category, Confidence
from sgate.triage.diagnose.matches import Match
from sgate.triage.masking import mask

_QUOTED_CHARACTERS = 160


@dataclass(frozen=True)
class DraftVerdict:
    category: Category
    kind: str
    confidence: Confidence
    summary: str
    fix: str | None = None
    lines: tuple[int, ...] = ()  # the most telling first
    finding: Match | None = None


def quotation(text: str) -> str:
    """A line, short enough for a summary. It is masked first, since a cut could hide a secret's form."""
    text = " ".join(mask(text).split())
    return text if len(text) <= _QUOTED_CHARACTERS else text[: _QUOTED_CHARACTERS - 1] + "…"
