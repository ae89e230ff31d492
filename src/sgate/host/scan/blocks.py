"""Blocks: stretches of a log's bytes, each with its offset and line number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

WHOLE_LINES = 30_000  # a log with more is cut down to an excerpt
_BEFORE_BYTES = 2000
_AFTER_BYTES = 2500
_MARK_BYTES = 1 << 16


class Block(NamedTuple):
    """A stretch of a log, and where in the log it lies."""

    offset: int
    line: int  # the number of its first line
    data: bytes
    marks: tuple[int, ...] = ()  # the line numbers at each further multiple of _MARK_BYTES, where known

    def part(self, start: int, end: int) -> Block:
        mark = min(start // _MARK_BYTES, len(self.marks))
        line = (self.line, *self.marks)[mark] + _line_ends(self.data[mark * _MARK_BYTES : start])
        return Block(self.offset + start, line, self.data[start:end])

    def around(self, position: int) -> Block:
        """The few kilobytes around a position, in whole lines unless they are huge."""
        start, end = max(0, position - _BEFORE_BYTES), position + _AFTER_BYTES
        if start:
            start = self.data.find(b"\n", start, position) + 1 or start
        return self.part(start, self.data.rfind(b"\n", position, end) + 1 or end)


def row_count(data: bytes) -> int:
    """The number of lines, with each drawing of a progress bar counted as one."""
    return _line_ends(data) + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def _line_ends(data: bytes) -> int:
    # Three times as fast as bytes.count, which does not use memchr.
    return len(data) - len(data.replace(b"\n", b""))


def numbered(chunks: Iterable[bytes]) -> Iterator[Block]:
    """Make blocks of a log's consecutive chunks."""
    offset, line = 0, 1
    for data in chunks:
        lines = [line]
        for start in range(0, len(data), _MARK_BYTES):
            lines.append(lines[-1] + _line_ends(data[start : start + _MARK_BYTES]))
        yield Block(offset, line, data, tuple(lines[1:-1]))
        offset, line = offset + len(data), lines[-1]


def merged(blocks: Iterable[Block]) -> list[Block]:
    """The blocks in order, with those that touch or overlap joined."""
    joined: list[Block] = []
    for block in sorted(blocks):
        overlap = joined[-1].offset + len(joined[-1].data) - block.offset if joined else -1
        if overlap < 0:
            joined.append(block)
        else:
            joined[-1] = joined[-1]._replace(data=joined[-1].data + block.data[overlap:])
    return joined
