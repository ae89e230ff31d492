"""Finds what an answer cites, and checks it against the log and the repository that the LLM was shown."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, Protocol

from sgate.model.verdict import Evidence

DROPPED = "[citation dropped]"


class CitationKind(str, Enum):
    """What a part of an answer cites."""

    WORDS = "words"  # cites nothing
    LINE = "line"
    FILE = "file"
    COMMIT = "commit"
    DIGEST = "digest"  # a commit, or any other hexadecimal name
    QUOTE = "quote"


@dataclass(frozen=True)
class AnswerPart:
    """A stretch of an answer: one citation, or the words between two."""

    kind: CitationKind
    text: str  # the words, path, hash or quotation; for a line, what the LLM says stands there
    line: int | None = None
    anchor: str | None = None  # a digest of what it pointed at when it was written; None if at nothing


_SUFFIXES = (
    "c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inl|hip|f|f90|F90|py|pyx|rs|go|java|kt|scala|groovy|cs|swift|[jt]sx?|rb|php|pl"
    "|lua|jl|sh|bash|cmake|txt|mk|am|ac|m4|md|rst|ya?ml|toml|json|xml|ini|cfg|conf|proto|log|sbatch"
)
_PATH = (
    rf"(?<![\w./+@~-])(?:[\w./+@~-]*\w\.(?:{_SUFFIXES})|[\w.+@~-]*/[\w./+@-]*\w\.[A-Za-z]\w*"
    r"|(?:[\w.+@~-]*/)*(?:Makefile|Dockerfile|Jenkinsfile)|[\w./+@~-]*\w\.[A-Za-z]\w*(?=:\d)"
    r"|[\w.+@~-]*/[\w./+@-]*[A-Za-z](?=:\d))(?![\w/]|\.\w)"
)
_NUMBER = r"[0-9]{1,18}"
_MORE = rf"(?:(?: ?[-\u2013] ?|, | and |, and | or | to )L?{_NUMBER}\b)*"
_LINE = r"\b(?:[Ll]og )?[Ll]ines?(?: numbers?| no\.)?[ :#]{0,3}"
_CITATION = re.compile(
    r"\b[a-z]+://\S+|\binclude ?<[\w./+-]+>|\bNode\.js\b"  # these name nothing in the checkout
    rf"|{_LINE}(?P<before>{_NUMBER}{_MORE}) (?:of|in) (?:the )?(?:file )?[`'\"]?(?P<of>{_PATH})[`'\"]?"
    rf"|(?P<path>{_PATH})(?:(?::L?|#L)(?P<colon>{_NUMBER}(?:-L?{_NUMBER})?)(?::\d+)?|\((?P<round>{_NUMBER})\))?"
    rf"|(?:{_LINE}|\bL(?=\d\d)|\blog:)(?P<lines>{_NUMBER}{_MORE})"
    r"|(?i:\b(?:commit|revision|sha):? +`?(?P<commit>[0-9a-f]{7,64})\b`?)"
    r"|\b(?P<digest>(?=\d*[a-f])(?:(?=[a-f]*\d)[0-9a-f]{7,64}|[a-f]{8,64}))\b"
)
_LINE_AFTER_PATH = re.compile(
    rf"([`'\"]?),? (?:(?:at|on|near|around) |(\())?{_LINE}({_NUMBER}{_MORE})(?(2)\))"
)
_QUOTATION = re.compile(
    r"(?i)\b(?:log|lines? ?\d*|message|error|output|says|shows|reports|prints|reads)\b[:,]? (?:with |that )?"
    r"([`'\"])(?P<quote>[^\s`'\"]+(?: [^\s`\"]+?){2,}?)\1(?!\w)"
)


def parts_of(text: str) -> Iterator[AnswerPart]:
    """Splits the LLM's prose into citations and the words between them."""
    start = 0
    for found in _QUOTATION.finditer(text):
        yield from _unquoted(text[start : found.start("quote")])
        yield AnswerPart(CitationKind.QUOTE, found["quote"])
        start = found.end("quote")
    yield from _unquoted(text[start:])


def _unquoted(text: str) -> Iterator[AnswerPart]:
    start = 0
    while found := _CITATION.search(text, start):
        yield AnswerPart(CitationKind.WORDS, text[start : found.start()])
        start = found.end()
        if path := found["of"] or found["path"]:
            numbers = found["before"] or found["colon"] or found["round"]
            after = None if numbers else _LINE_AFTER_PATH.match(text, start)
            yield from _numbered(CitationKind.FILE, path, after[3] if after else numbers)
            if after:
                yield AnswerPart(CitationKind.WORDS, after[1])
                start = after.end()
        elif found["lines"]:
            yield from _numbered(CitationKind.LINE, "", found["lines"])
        elif found["commit"]:
            yield AnswerPart(CitationKind.WORDS, "commit ")
            yield AnswerPart(CitationKind.COMMIT, found["commit"].lower())
        else:
            yield AnswerPart(CitationKind.DIGEST if found["digest"] else CitationKind.WORDS, found[0])
    yield AnswerPart(CitationKind.WORDS, text[start:])


def _numbered(kind: CitationKind, text: str, numbers: str | None) -> Iterator[AnswerPart]:
    """One citation for each number of a list or range, such as `lines 3, 7 and 9`."""
    if not numbers:
        yield AnswerPart(kind, text)
        return
    for part in re.findall(r"\d+|\D+", numbers.replace("L", "")):
        if part.isdigit():
            yield AnswerPart(kind, text, int(part))
        else:
            yield AnswerPart(CitationKind.WORDS, " to " if part.strip() in ("-", "\u2013") else part)


class Code(Protocol):
    """The checkout in which cited files, lines and commits are looked up."""

    def find(self, name: str) -> str | None: ...
    def lines(self, path: str) -> Sequence[str]: ...
    def commit(self, name: str) -> str | None: ...


class Target(NamedTuple):
    """What a true citation points at."""

    name: str  # as it is shown
    content: str  # must be equal for the citation to hold for another failure
    evidence: Evidence | None = None

    @property
    def anchor(self) -> str:
        return hashlib.sha256(self.content.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class CitableSources:
    """What the LLM was shown, and so may cite: the material, the log's lines and the checkout."""

    material: str  # all that is sent, masked
    evidence: tuple[Evidence, ...] = ()
    code: Code | None = None
    file: str | None = None  # whose lines are meant when the log has no such line

    def pin(self, parts: Iterable[AnswerPart]) -> tuple[AnswerPart, ...]:
        """Gives each part of a fresh answer its anchor: a digest of what it points at."""
        pinned = []
        for part in parts:
            if part.kind is CitationKind.LINE and not part.text and self._is_in_the_code(part.line):
                part = AnswerPart(CitationKind.FILE, self.file or "", part.line)
            target = self._target(part)
            pinned.append(replace(part, anchor=target and target.anchor))
        return tuple(pinned)

    def follow(self, part: AnswerPart) -> Target | None:
        """What a pinned part points at in these sources; None if that is not what it was pinned to.

        The same line may have another number in another log.
        """
        targets = [self._target(part)]
        if part.kind is CitationKind.LINE:
            targets += map(_log_line, self.evidence)
        return next((target for target in targets if target and target.anchor == part.anchor), None)

    def text_of(self, parts: Iterable[AnswerPart]) -> str:
        """The parts as text again, with a mark in place of each citation that does not hold."""
        return "".join(target.name if (target := self.follow(part)) else DROPPED for part in parts)

    def _is_in_the_code(self, line: int | None) -> bool:
        shown = re.search(rf"(?m)^\+?{line}: |{re.escape(self.file or '')}:{line}\b", self.material)
        return bool(self.file and shown) and all(each.line != line for each in self.evidence)

    def _target(self, part: AnswerPart) -> Target | None:
        if part.kind is CitationKind.LINE:
            return self._line(part)
        if part.kind is CitationKind.FILE:
            return self._file(part)
        may_be_commit = part.kind in (CitationKind.COMMIT, CitationKind.DIGEST)
        if may_be_commit and self.code and (found := self.code.commit(part.text)):
            return Target(part.text, found)
        shown = part.kind is not CitationKind.COMMIT and _squeezed(part.text) in _squeezed(self.material)
        return Target(part.text, part.text) if shown or part.kind is CitationKind.WORDS else None

    def _line(self, part: AnswerPart) -> Target | None:
        for cited in self.evidence:
            named = part.line == cited.line if part.line is not None else bool(_squeezed(part.text))
            if named and _squeezed(part.text) in _squeezed(cited.text):
                return _log_line(cited)
        return None

    def _file(self, part: AnswerPart) -> Target | None:
        name, suffix = part.text, "" if part.line is None else f":{part.line}"
        if self.code and (path := self.code.find(name)):
            if part.line is None:
                return Target(name, path)
            lines = self.code.lines(path)
            there = 0 < part.line <= len(lines)
            return Target(path + suffix, f"{path}:{lines[part.line - 1]}") if there else None
        if self.code and suffix and not name.startswith("/"):
            return None  # a log may name what the repository lacks
        at_line = rf"(?::|\(|\", line |: line ){part.line}\b" if suffix else r"(?!\w)"
        named = re.search(rf"(?<![\w.-]){re.escape(name)}{at_line}", self.material)
        return Target(name + suffix, name + suffix) if named else None


def _log_line(evidence: Evidence) -> Target:
    """A log line as a target. Its numbers do not count, since they differ between logs of one failure."""
    return Target(f"log line {evidence.line}", re.sub(r"0x\w+|\d+", "", evidence.text), evidence)


def _squeezed(text: str) -> str:
    return " ".join(text.lower().split()).strip(".… ")
