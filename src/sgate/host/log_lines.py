"""Reads and searches a log by line number. The caller keeps the `Index`, since a call leaves nothing here."""

from __future__ import annotations

import bisect
import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sgate.host.own_files import IN_ATTEMPT, open_own, read_own
from sgate.host.scan.markup import printable, without_escapes
from sgate.protocol.files import list_folder
from sgate.protocol.log_format import PREFIX_PATTERN, STRIDE_BYTES, Mark, index_path, parse_index

SHOWN_BYTES = 2000  # of a line
FOCUSED_BYTES = 1 << 17
_BLOCK_BYTES = 1 << 18
_HEAD_BYTES = 64
_CONTEXT_BYTES = 200  # on each side of a match that lies far into its line
_LOWER = bytes(range(256)).lower()
_NOT_VISIBLE_ASCII = bytes([*range(ord("!")), *range(ord("~") + 1, 256)])
_PREFIX = re.compile(PREFIX_PATTERN.encode())
_NEXT_PREFIX = re.compile(f"\n{PREFIX_PATTERN}".replace("(", "(?:").encode())  # groups would slow it down


@dataclass(frozen=True)
class Index:
    """Where some lines of a log start, kept between calls so that the next need not count from the top."""

    marks: tuple[Mark, ...] = ()
    head: bytes = b""  # how the file began, which tells when another has taken its name


@dataclass(frozen=True)
class Span:
    """A range of lines to read."""

    first: int  # below 1, it counts from the end: -1 is the last line
    count: int
    focus: int = 0  # a line to give at greater length


@dataclass(frozen=True)
class NumberedLines:
    """The lines that were read or found, with the log's size and the index to pass to the next call."""

    lines: list[tuple[int, bytes, int]]  # number, text, and how many bytes are left out
    total: int
    size_bytes: int
    index: Index
    resume_at: int | None = None  # the line at which a search stopped


def read_spans(path: Path, index: Index, spans: list[Span], finished: bool) -> NumberedLines:
    """Read these ranges of lines. A last line without its end counts only once the log is `finished`."""
    list_folder(path.parent)
    with open_own(path) as file:
        log = _Log(file, path, index, finished)
        found: dict[int, tuple[int, bytes, int]] = {}
        for span in spans:
            first = span.first if span.first > 0 else max(1, log.total + 1 + span.first)
            numbers = range(first, min(first + span.count, log.total + 1))
            if numbers:
                file.seek(log.start_of(first))
            for number in numbers:
                text, cut = _read_line(file, FOCUSED_BYTES if number == span.focus else SHOWN_BYTES)
                if number not in found or number == span.focus:
                    found[number] = number, text, cut
        return NumberedLines(sorted(found.values()), log.total, log.size, log.index)


def search(
    path: Path, index: Index, text: bytes, first: int, most: int, budget_s: float, finished: bool
) -> NumberedLines:
    """Find the lines from `first` on that hold `text`, whatever the case of its ASCII letters.

    It sees and gives lines as they are shown, without escape sequences, and passes over their times and tags.
    It stops after `most` lines or `budget_s` seconds, and then says where to resume.
    """
    with open_own(path) as file:
        log = _Log(file, path, index, finished)
        deadline, wanted = time.monotonic() + budget_s, text.lower()
        found: list[tuple[int, bytes, int]] = []
        number = min(first, log.total + 1)
        file.seek(log.start_of(number))
        for block in _whole_lines(file):
            for ahead, line in _matches(block, wanted):
                if len(found) == most:
                    return NumberedLines(found, log.total, log.size, log.index, number + ahead)
                if number + ahead <= log.total and (not found or found[-1][0] < number + ahead):
                    shown = _around(line, wanted)
                    found.append((number + ahead, shown, max(0, len(line) - len(shown))))
            number += block.count(b"\n")
            if time.monotonic() > deadline and block.endswith(b"\n") and number <= log.total:
                return NumberedLines(found, log.total, log.size, log.index, number)
        return NumberedLines(found, log.total, log.size, log.index)


class _Log:
    """An open log, as far as it went when it was opened, with its line count and an index of all of it."""

    def __init__(self, file: BinaryIO, path: Path, index: Index, finished: bool) -> None:
        self._file, self.size = file, os.fstat(file.fileno()).st_size
        head = file.read(_HEAD_BYTES)
        known = list(index.marks) if head.startswith(index.head) else []
        self._marks = known if known and self._is_sound(known) else [(1, 0)]
        if self.size - self._marks[-1][1] > 2 * STRIDE_BYTES:
            self._adopt_runners_marks(path)
        line, offset = self._marks[-1]
        block = b"\n"
        for block in self._blocks(offset):
            line += block.count(b"\n")
            if offset - self._marks[-1][1] >= STRIDE_BYTES and b"\n" in block:
                self._marks.append((line, offset + block.rfind(b"\n") + 1))
            offset += len(block)
        self.total = line - 1 + (finished and not block.endswith(b"\n"))
        self.index = Index(tuple(self._marks), head)

    def start_of(self, number: int) -> int:
        line, offset = self._marks[bisect.bisect_left(self._marks, (number + 1, 0)) - 1]
        for block in self._blocks(offset):
            ends = block.count(b"\n")
            if line + ends >= number:
                return offset + len(block) - len(block.split(b"\n", number - line)[-1])
            line, offset = line + ends, offset + len(block)
        return offset

    def _adopt_runners_marks(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            written = parse_index(read_own(index_path(path), IN_ATTEMPT, 0, 1 << 20))
            marks = self._marks + [mark for mark in written if self._marks[-1][1] < mark[1] <= self.size]
            if self._is_sound(marks):
                self._marks = marks

    def _is_sound(self, marks: list[Mark]) -> bool:
        last = marks[-1][1]
        rising = all(0 < b[0] - a[0] <= b[1] - a[1] for a, b in zip(marks, marks[1:]))
        return rising and (last == 0 or os.pread(self._file.fileno(), 1, last - 1) == b"\n")

    def _blocks(self, offset: int) -> Iterator[bytes]:
        while block := os.pread(self._file.fileno(), max(0, min(_BLOCK_BYTES, self.size - offset)), offset):
            yield block
            offset += len(block)


def _read_line(file: BinaryIO, most_bytes: int) -> tuple[bytes, int]:
    text = rest = file.readline(most_bytes)
    cut = 0
    while rest and not rest.endswith(b"\n"):
        rest = file.readline(_BLOCK_BYTES)
        cut += len(rest.removesuffix(b"\n"))
    return text.removesuffix(b"\n"), cut


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(_BLOCK_BYTES):
        yield block if block.endswith(b"\n") else block + file.readline(STRIDE_BYTES)


def _matches(block: bytes, wanted: bytes) -> Iterator[tuple[int, bytes]]:
    """Each line of the block that holds the text, with the number of lines before it."""
    if not _may_hold(block, wanted):
        return
    block = printable(block.decode(errors="replace")).encode()
    texts = _NEXT_PREFIX.sub(b"\n", b"\n" + block)[1:].lower()
    if wanted in texts:
        for ahead, (line, text) in enumerate(zip(block.split(b"\n"), texts.split(b"\n"))):
            if wanted in text:
                yield ahead, line


def _may_hold(block: bytes, wanted: bytes) -> bool:
    """A quick test that spares most blocks the decoding. It compares only the visible ASCII characters."""
    if b"\x1b" in block or b"^" in block:
        block = without_escapes(block.decode("latin-1")).encode("latin-1")
    part = max(re.split(rb"[\x80-\xff]", wanted), key=len)
    return part.translate(_LOWER, _NOT_VISIBLE_ASCII) in block.translate(_LOWER, _NOT_VISIBLE_ASCII)


def _around(line: bytes, wanted: bytes) -> bytes:
    start = prefix.end() if (prefix := _PREFIX.match(line)) else 0
    at = line.lower().find(wanted, start)
    head, end = start + _HEAD_BYTES, at + len(wanted)
    if end <= SHOWN_BYTES or at - _CONTEXT_BYTES <= head:
        return line[: max(end, SHOWN_BYTES)]
    return line[:head] + b" ... " + line[at - _CONTEXT_BYTES : end + _CONTEXT_BYTES]
