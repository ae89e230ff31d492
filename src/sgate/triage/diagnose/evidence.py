"""Picks a verdict's evidence: the log lines to show."""

from __future__ import annotations

from collections.abc import Iterator

from sgate.model.verdict import Confidence, Evidence
from sgate.triage.catalogue.signature import SAYS_WHY
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.diagnose.matches import Match
from sgate.triage.fingerprints import shape
from sgate.triage.masking import mask
from sgate.triage.parse.wording import SUSPICIOUS, error_score
from sgate.triage.ranking.model import best_lines

MOST_LINES = 10
_MOST_MATCHES = 5
_MOST_FRAMES = 4
_SHOWN_CHARACTERS = 500
_WORTH_SHOWING = 0.001
_WORTH_SHOWING_WITHOUT_A_MATCH = 0.0002
_WORTH_SHOWING_BESIDE_A_CAUSE = 0.01
_WORTH_SHOWING_AN_ERROR = 0.0001
_PASSAGE_LINES = 3
_SAME_PASSAGE = 0.5


def pick_evidence(
    case: Case,
    draft: DraftVerdict,
    ranked: list[Match],
    scores: dict[int, float],
    frames: list[int],
    barred: set[int],
) -> tuple[Evidence, ...]:
    """Choose the log lines to show, the best first. Of lines that differ only in numbers, one is shown."""
    picked: dict[str, Evidence] = {}
    numbers = {case.log.lines[index].number for index in barred}
    ranked = [found for found in ranked if found.index not in barred]
    scores = {index: score for index, score in scores.items() if index not in barred}
    for index in _candidates(case, draft, ranked, scores, frames):
        line = case.log.lines[index]
        if line.number not in numbers and (key := shape(line.text)) not in picked:
            numbers.add(line.number)
            picked[key] = Evidence(line.number, _shown(line.shown, draft.match))
        if len(picked) == MOST_LINES:
            break
    return tuple(picked.values())


def _candidates(
    case: Case, draft: DraftVerdict, ranked: list[Match], scores: dict[int, float], frames: list[int]
) -> Iterator[int]:
    """The indexes of the lines that are worth showing, the best first, with repeats."""
    first = draft.lines or tuple(best_lines(scores)[:1])
    yield from first
    if first and draft.match and _continues(case, first[0], scores):
        yield first[0] + 1
    one_each = {found.signature.id: found.index for found in reversed(ranked)}
    firsts = [found.index for found in ranked if one_each[found.signature.id] == found.index]
    yield from firsts[:_MOST_MATCHES]
    yield from frames[:_MOST_FRAMES]
    vague = draft.match is not None and draft.match.precedence < SAYS_WHY
    sure = draft.confidence is not Confidence.LOW and not vague
    least = _WORTH_SHOWING_BESIDE_A_CAUSE if sure else _WORTH_SHOWING
    if not sure and not draft.match:
        least = _WORTH_SHOWING_WITHOUT_A_MATCH
    texts = case.log.texts
    worthy = {
        index: score
        for index, score in scores.items()
        if score >= least or (score >= _WORTH_SHOWING_AN_ERROR and error_score(texts[index]) >= SUSPICIOUS)
    }
    yield from _spread(worthy)
    yield from case.failed_step_exits[:1]


def _spread(scores: dict[int, float]) -> Iterator[int]:
    """The lines by score, but each lowers those around it, so that one passage does not take every place."""
    while scores:
        best = max(scores, key=scores.__getitem__)
        yield best
        scores = {
            index: score * (_SAME_PASSAGE if abs(index - best) <= _PASSAGE_LINES else 1)
            for index, score in scores.items()
            if index != best
        }


def _continues(case: Case, index: int, scores: dict[int, float]) -> bool:
    """Whether the next line may hold the details of this line's message."""
    below = index + 1
    return below in scores and below not in case.exits and not case.log.omits_between(index, below)


def _shown(text: str, match: Match | None) -> str:
    text = mask(text).strip()
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    start = max(0, text.find(match.regex_match[0][:40]) - _SHOWN_CHARACTERS // 3) if match else 0
    end = start + _SHOWN_CHARACTERS
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
