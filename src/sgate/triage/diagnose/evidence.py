"""Picks a verdict's evidence: the log lines to show, and the source lines that they name."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from sgate.model.verdict import Confidence, Evidence
from sgate.protocol.log_format import DIAGNOSTICS_TAG
from sgate.triage.catalogue.signature import SAYS_WHY
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.diagnose.line_scores import best_lines
from sgate.triage.diagnose.matches import Match
from sgate.triage.fingerprints import shape
from sgate.triage.masking import mask
from sgate.triage.parse.log import Log

MOST_LINES = 10
_MOST_MATCHES = 5
_MOST_DIAGNOSTICS = 3
_SHOWN_CHARACTERS = 500
_WORTH_SHOWING = 1.0
_WORTH_SHOWING_BESIDE_A_CAUSE = 4.0
_REACH = 40
_MOST_LOCATIONS = 12
_SUFFIXES = (
    "c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inl|hip|[fF](?:90|95|03|08)?|py|pyx|rs|go|java|kt|scala|groovy|cs|swift|m|mm|[cm]?[jt]sx?"
    "|rb|php|p[lm]|t|lua|exs?|erl|hs|ml|clj|jl|R|sh|bash|cmake|txt|mk|s?[ac]ss|md|rst|tex|ya?ml|toml|json|proto"
)
_SOURCE_LOCATION = re.compile(
    r"File \"([^\"<]+)\", line (\d+)"
    rf"|(?<![\w./+@-])(?<!:/)([\w./+@-]+\.(?:{_SUFFIXES}))(?::|\(|: line | line |:\[)(\d+)"
)
_FRAME_STARTS = ("#0 ", "#1 ", 'File "')
_NEXT_TEST = re.compile(r"_{3,} .* _{3,}$|\[ RUN +\] ")
_NOT_OURS = re.compile(
    r"(?:site|dist)-packages/|node_modules/|^/usr/|/lib/python\d|\.cargo/registry|^/rustc/|^//"
    r"|/exchange/[\w-]+\.sh"
)


def pick_evidence(
    case: Case, draft: DraftVerdict, ranked: list[Match], scores: dict[int, float]
) -> tuple[Evidence, ...]:
    """Choose the log lines to show, the best first. Of lines that differ only in numbers, one is shown."""
    picked: dict[str, Evidence] = {}
    numbers = set()
    for index in _candidates(case, draft, ranked, scores):
        line = case.log.lines[index]
        if line.number not in numbers and (key := shape(line.text)) not in picked:
            numbers.add(line.number)
            picked[key] = Evidence(line.number, _shown(line.shown, draft.match))
        if len(picked) == MOST_LINES:
            break
    return tuple(picked.values())


def _candidates(
    case: Case, draft: DraftVerdict, ranked: list[Match], scores: dict[int, float]
) -> Iterator[int]:
    """The indexes of the lines that are worth showing, the best first, with repeats."""
    by_score = best_lines(scores)
    first = draft.lines or tuple(by_score[:1])
    yield from first
    if first and draft.match and _continues(case, first[0], scores):
        yield first[0] + 1
    one_each = {found.signature.id: found.index for found in reversed(ranked)}
    firsts = [found.index for found in ranked if one_each[found.signature.id] == found.index]
    yield from firsts[:_MOST_MATCHES]
    vague = draft.match is not None and draft.match.precedence < SAYS_WHY
    sure = draft.confidence is not Confidence.LOW and not vague
    least_score = _WORTH_SHOWING_BESIDE_A_CAUSE if sure else _WORTH_SHOWING
    yield from _diagnostics(case)[:_MOST_DIAGNOSTICS]
    yield from (index for index in by_score if scores[index] >= least_score)
    yield from case.failed_step_exits[:1]


def _continues(case: Case, index: int, scores: dict[int, float]) -> bool:
    """Whether the next line may hold the details of this line's message."""
    below = index + 1
    return below in scores and below not in case.exits and not case.log.omits_between(index, below)


def _diagnostics(case: Case) -> list[int]:
    """The innermost frames of the stacks that sgate's runner saved."""
    saved = ((index, line.text) for index, line in enumerate(case.log.lines) if line.tag == DIAGNOSTICS_TAG)
    return [index for index, text in saved if text.lstrip().startswith(_FRAME_STARTS) or ".py:" in text]


def _shown(text: str, match: Match | None) -> str:
    text = mask(text).strip()
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    start = max(0, text.find(match.regex_match[0][:40]) - _SHOWN_CHARACTERS // 3) if match else 0
    end = start + _SHOWN_CHARACTERS
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def find_source_locations(log: Log, index: int, match: Match | None) -> tuple[str, ...]:
    """Each "path:line" that a failure names: on the cause's line, then its stack from the innermost frame.

    A library's files are left out.
    """
    locations = []
    if match and (file := match.group("file")):
        line = match.group("line")
        locations.append(f"{file}:{line}" if line else file)
    for near in (index, *_stack(log, index)):
        for found in _SOURCE_LOCATION.finditer(log.texts[near]):
            locations.append(":".join(filter(None, found.groups())))
    ours = [location.removeprefix("./") for location in locations if not _NOT_OURS.search(location)]
    return tuple(dict.fromkeys(ours))[:_MOST_LOCATIONS]


def _stack(log: Log, index: int) -> list[int]:
    """The indexes of the lines that may hold the error's stack: above it in Python, else below it."""

    def same_stream(other: int) -> bool:
        return log.lines[other].stream == log.lines[index].stream

    above = list(filter(same_stream, range(index - 1, max(-1, index - 2 * _REACH), -1)))
    if not any('File "' in log.texts[other] for other in above[:4]):
        below: Iterator[int] = filter(same_stream, range(index + 1, min(len(log), index + _REACH)))
        below = itertools.takewhile(lambda other: not _NEXT_TEST.match(log.texts[other]), below)
        return [other for other in below if not re.search(r"(?i)warning|\*\*\* \[", log.texts[other])]
    start = next((count for count, other in enumerate(above) if "Traceback" in log.texts[other]), len(above))
    return above[:start]
