"""Splits a log into lines, and separates each line's own text from its timestamp, tag and rank."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import compress, count
from typing import NamedTuple

from sgate.host.scan.excerpt import Excerpt
from sgate.host.scan.markup import RANK, STAMP, printable
from sgate.host.scan.patterns import compiled
from sgate.protocol.log_format import TIME_PATTERN

CONTINUED = "… "  # starts the later parts of a huge line

_LONGEST = 2000
_OVERLAP = 200
_INTERLEAVED_LINES = 64
_SAMPLE_CHARACTERS = 4000
_TAG = compiled(r"\[([^\]\n]{1,100})\](?: |$)")
_SGATE_LINE = compiled(rf"{TIME_PATTERN} \[(?!(?:INFO|WARN|WARNING|ERROR|DEBUG)\])[^\]]+\]")
_PADDED_STAMP = compiled(f"(?m)^({STAMP.pattern}) ")
_JENKINS_BRANCH = compiled(r"\(Branch: (.+)\)|Failed in branch (.*\S)")


_Found = list[tuple[int, re.Match[str]]]


class Line(NamedTuple):
    """One line of a log, or one part of a line that is huge or redrawn."""

    number: int  # shared by the parts of a line that is huge or redrawn
    raw: str  # without colours
    shown: str  # also without its timestamp
    text: str  # also without tag and rank
    tag: str  # sgate's step or Jenkins' parallel branch
    rank: str

    @property
    def stream(self) -> tuple[str, str]:
        """The tag and the rank, which together tell one program's output from that of others."""
        return self.tag, self.rank

    def may_continue(self, earlier: Line) -> bool:
        """Whether this line may come from the same program as an earlier one.

        A line without a rank may be the launcher's, or that of a rank which labels only some lines.
        """
        return self.tag == earlier.tag and (self.rank == earlier.rank or not (self.rank and earlier.rank))


class Log:
    """The parsed lines of an excerpt. Triage refers to a line by its index here, not by its number."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        passages = [(passage.line, printable(passage.text)) for passage in excerpt.passages]
        if passages and _pads_stamps(passages[0][1]):
            passages = [(first, _PADDED_STAMP.sub(r"\1", text)) for first, text in passages]
        self.from_sgate = bool(passages) and _is_from_sgate(passages[0][1])
        branches = {
            a or b for _, text in passages if "ranch" in text for a, b in _JENKINS_BRANCH.findall(text)
        }

        def is_tag(name: str) -> bool:
            return self.from_sgate or name in branches

        self.lines: list[Line] = []
        for first, text in passages:
            for number, raw in enumerate(map(str.rstrip, text.removesuffix("\n").split("\n")), first):
                if "\r" in raw or len(raw) > _LONGEST:
                    self.lines += _parts(number, raw, is_tag)
                else:
                    self.lines.append(_line(number, raw, is_tag))
        self.texts = [line.text for line in self.lines]

    def __len__(self) -> int:
        return len(self.lines)

    def starting(self, pattern: re.Pattern[str], span: range | None = None) -> _Found:
        """The index and the match of each line that starts with the pattern."""
        return self._found(pattern.match, range(len(self)) if span is None else span)

    def holding(self, pattern: re.Pattern[str], span: range) -> _Found:
        """The index and the match of each line in the span that holds the pattern anywhere."""
        return self._found(pattern.search, span)

    def _found(self, find: Callable[[str], re.Match[str] | None], span: range) -> _Found:
        start = max(0, span.start)
        matches = list(map(find, self.texts[start : span.stop]))
        return list(zip(compress(count(start), matches), filter(None, matches), strict=True))

    def following(self, index: int) -> Iterator[int]:
        """The indexes of the next few lines of the same stream. Other streams may print between."""
        near = range(index + 1, min(len(self), index + _INTERLEAVED_LINES))
        return (other for other in near if self.lines[other].stream == self.lines[index].stream)

    def distance(self, earlier: int, later: int) -> int:
        """How many lines apart two indexes are in the log itself, of which an excerpt omits some."""
        return max(later - earlier, self.lines[later].number - self.lines[earlier].number)

    def omits_between(self, earlier: int, later: int) -> bool:
        return self.distance(earlier, later) > later - earlier


def _is_from_sgate(text: str) -> bool:
    sample = [line for line in text[:_SAMPLE_CHARACTERS].split("\n")[:20] if line.strip()]
    return sum(bool(_SGATE_LINE.match(line)) for line in sample) > len(sample) * 0.6


def _pads_stamps(text: str) -> bool:
    """Whether two spaces follow every timestamp, as in the export of Jenkins' Timestamper."""
    stamps = filter(None, map(STAMP.match, text[:_SAMPLE_CHARACTERS].split("\n")))
    return {stamp.string[stamp.end() :][:1] for stamp in stamps} - {"", "\r"} == {" "}


def _parts(number: int, raw: str, is_tag: Callable[[str], bool]) -> Iterator[Line]:
    # Each drawing of a progress bar is a part, since an error may lie under the next one.
    first = None
    for drawing in filter(None, map(str.rstrip, raw.split("\r"))):
        for cut in _cuts(drawing):
            line = _line(number, cut, is_tag)
            if first and line.text == line.raw:
                line = line._replace(tag=first.tag, rank=first.rank)
            first = first or line
            yield line


def _cuts(text: str) -> Iterator[str]:
    """Cut a huge line into overlapping parts, at spaces where possible, so that the mask misses no secret."""
    while len(text) > _LONGEST:
        end = text.rfind(" ", _LONGEST // 2, _LONGEST) + 1 or _LONGEST
        yield text[:end]
        text = CONTINUED + text[text.find(" ", end - _OVERLAP, end) + 1 or end - _OVERLAP :]
    yield text


def _line(number: int, raw: str, is_tag: Callable[[str], bool]) -> Line:
    tag = rank = ""
    shown = text = raw[found.end() :] if (found := STAMP.match(raw)) else raw
    if text.startswith("[") and (found := _TAG.match(text)) and is_tag(found[1]):
        tag, text = found[1], text[found.end() :]
    if found := RANK.match(text):
        rank, text = found["torch"] or found["mpi"] or found["label"] or "", text[found.end() :]
        rank = rank and str(int(rank))
    if text is not shown and (found := STAMP.match(text)):
        text = text[found.end() :]
    return Line(number, raw, shown, text, tag, rank)
