"""The draft verdict, which the steps of the diagnosis pass on and refine."""

from __future__ import annotations

from dataclasses import dataclass

from sgate.model.verdict import Category, Confidence
from sgate.triage.diagnose.matches import Match
from sgate.triage.masking import mask

_QUOTED_CHARACTERS = 160


@dataclass(frozen=True)
class DraftVerdict:
    """A verdict before its evidence is picked and its text is masked, with the match that it rests on."""

    category: Category
    kind: str
    confidence: Confidence
    summary: str
    fix: str | None = None
    lines: tuple[int, ...] = ()  # indexes into the log, the most informative first
    match: Match | None = None


def quotation(text: str) -> str:
    """Shorten a line for a summary. It is masked first, since a cut could hide a secret's form."""
    text = " ".join(mask(text).split())
    return text if len(text) <= _QUOTED_CHARACTERS else text[: _QUOTED_CHARACTERS - 1] + "…"
