"""Finds the long silences of a large log by bisection, without reading each line's time."""

from __future__ import annotations

from sgate.host.scan.blocks import Block
from sgate.host.scan.markup import printable
from sgate.host.scan.timestamps import Time, time_of

_KEPT_BLOCKS = 3
_STAMP_BYTES = 120
_LINES_TRIED = 4


class SilenceKeeper:
    """Keeps the lines around the longest pauses in a log's output, which may be hangs.

    A silence is no longer than the time that its block spans, so only the slowest blocks are searched.
    """

    def __init__(self) -> None:
        self._slowest: list[tuple[float, Block]] = []
        self._previous: tuple[Time, Block] | None = None

    def search(self, block: Block) -> None:
        time = _time_from(block.data, 0)
        if time and self._previous:
            started, previous = self._previous
            span_s = time.since(started)
            if len(self._slowest) < _KEPT_BLOCKS or span_s > self._slowest[0][0]:
                # With the next line, since the silence may lie between the two blocks.
                joined = previous._replace(data=previous.data + block.around(0).data)
                self._slowest = sorted([*self._slowest, (span_s, joined)])[-_KEPT_BLOCKS:]
        self._previous = (time, block) if time else None

    def windows(self) -> list[Block]:
        return [block.around(_longest_silence(block.data)) for _, block in self._slowest]


def _longest_silence(data: bytes) -> int:
    low, high = 0, data.rfind(b"\n", 0, -1) + 1
    while (middle := data.find(b"\n", (low + high) // 2, high - 1) + 1) > low:
        first, between, last = (_time_from(data, start) for start in (low, middle, high))
        if not (first and between and last):
            break
        low, high = (low, middle) if between.since(first) >= last.since(between) else (middle, high)
    return high


def _time_from(data: bytes, start: int) -> Time | None:
    for _ in range(_LINES_TRIED):
        if time := time_of(printable(data[start : start + _STAMP_BYTES].decode(errors="replace"))):
            return time
        start = data.find(b"\n", start) + 1
        if not start:
            break
    return None
