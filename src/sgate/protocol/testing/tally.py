"""Counts the reports of a failure in output that is too long for a symptom to quote.

A tally such as `[#7:1 41:12]` follows the symptom's words. It sorts the lines into buckets by their words,
and gives each bucket's count. So it stays short, and a line whose count varies hides hardly any other.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

_BUCKETS = 64
_TALLY = re.compile(r" \[#(\d+:\d+(?: \d+:\d+)*)\]")
_WORD = re.compile(r"(?<!\S)[^\s\d/]+(?!\S)")  # one with a digit or a slash may be a time, an id or a path
# These only mention a failure: a compiler's warning or excerpt, a build's progress or probe, a passed case.
_MENTION = re.compile(
    r"^\s*(?:\d+ \||\[ *\d+(?:%|/\d+)\] (?:Buil|Link|Compil|Generat)|-- |checking |ok\b|\[ +(?:RUN|OK) +\])"
    r"|: (?:warning|note): |\b(?:PASS|PASSED|XFAIL)\b|\.\.\. *(?:ok|Passed)\b"
)
_VERDICT = re.compile(r"\bFAIL(?:ED)?\b")  # it counts whatever else its line says


def with_tally(words: str, lines: Iterable[str]) -> str:
    """The words of a symptom, and the tally of these lines that speak of a failure."""
    counts: Counter[int] = Counter()
    for line, count in Counter(lines).items():
        if _VERDICT.search(line) or not _MENTION.search(line):
            counts[zlib.crc32(" ".join(_WORD.findall(line)).encode(errors="replace")) % _BUCKETS] += count
    tally = " ".join(f"{bucket}:{count}" for bucket, count in sorted(counts.items()))
    return f"{words} [#{tally}]" if tally else words


def without_tally(symptom: str) -> str:
    return _TALLY.sub("", symptom)


def has_more(symptoms: Iterable[str], others: Sequence[str]) -> bool:
    """Whether a symptom has more lines of some sort than any of the others, beyond how much they vary."""
    ours: Counter[str] = Counter()
    for symptom in symptoms:
        ours |= _counts(symptom)  # the highest count in each bucket
    theirs = [_counts(other) for other in others]
    for bucket, count in ours.items():
        seen = [each[bucket] for each in theirs]
        if count > 2 * max(seen) - min(seen):
            return True
    return False


def _counts(symptom: str) -> Counter[str]:
    pairs = (pair.split(":") for tally in _TALLY.findall(symptom) for pair in tally.split())
    return Counter({bucket: int(count) for bucket, count in pairs})
