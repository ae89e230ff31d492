"""Writes stamped lines to the log file, up to a limit on its size."""

from __future__ import annotations

import contextlib
import os
import time
from collections import deque
from pathlib import Path
from typing import Callable, NamedTuple

from sgate.protocol.log_format import NOTE, Indexer, line_prefix, prefix_of
from sgate.runner.log.masking import Masker, as_bytes
from sgate.runner.log.sync import Syncer

LIMIT_BYTES = 1 << 30
TAIL_BYTES = 4 << 20


class StampedLines(NamedTuple):
    """Whole lines, masked and stamped."""

    data: bytes
    lines: int


class LogWriter:
    """Appends to an attempt's log and its index. An error in writing is kept in `error`, and not raised.

    Past `limit_bytes` it holds lines back, and writes only the last `tail_bytes` at each call of `catch_up`.
    """

    def __init__(
        self, path: Path, masker: Masker, limit_bytes: int = LIMIT_BYTES, tail_bytes: int = TAIL_BYTES
    ) -> None:
        self.masker = masker
        self.size_bytes = 0
        self.error: OSError | None = None  # why lines were lost
        self.append: Callable[[StampedLines], None] = self._append  # a benchmark puts filters before it
        self._file: int | None = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        self._syncer = Syncer(self._file)
        self._indexer = Indexer(path)
        self._limit_bytes = limit_bytes
        self._tail_bytes = tail_bytes
        self._tail: deque[StampedLines] = deque()
        self._held_bytes = 0
        self._dropped_bytes = 0

    def note(self, tag: str, text: str) -> None:
        """Write a line of the runner's own, which starts with "sgate: "."""
        self.write(tag, NOTE + text)

    def write(self, tag: str, text: str) -> None:
        """Mask, stamp and write text that did not come through a `Stream`."""
        lines = as_bytes(text).replace(b"\r", b"").removesuffix(b"\n")
        self.append(stamped(self.masker.mask(lines), tag, time.time()))

    def _append(self, block: StampedLines) -> None:
        """Write lines that are masked and stamped already, or hold them back if the log is over its limit."""
        if self.size_bytes < self._limit_bytes:
            self._store(block)
            return
        self._tail.append(block)
        self._held_bytes += len(block.data)
        while self._held_bytes - len(self._tail[0].data) >= self._tail_bytes:
            dropped = len(self._tail.popleft().data)
            self._held_bytes -= dropped
            self._dropped_bytes += dropped

    def catch_up(self) -> None:
        """Write the lines that were held back, after a note of how much was left out."""
        if self._dropped_bytes:
            words = f"the log is over {self._limit_bytes >> 20} MiB; {self._dropped_bytes} bytes are left out"
            self._store(StampedLines(prefix_of(self._tail[0].data) + f"{NOTE}{words}\n".encode(), 1))
        while self._tail:
            self._store(self._tail.popleft())
        self._held_bytes = self._dropped_bytes = 0

    def close(self) -> None:
        """Write what was held back, and close the file. Later lines are dropped."""
        self.catch_up()
        self._syncer.stop()
        self.error = self.error or self._syncer.error
        file, self._file = self._file, None
        try:
            if file is not None:
                os.close(file)
        except OSError as error:  # NFS reports a full disk only now
            self.error = error

    def _store(self, block: StampedLines) -> None:
        if self._file is None:
            return
        try:
            rest = memoryview(block.data)
            while rest:
                rest = rest[os.write(self._file, rest) :]
            self.size_bytes += len(block.data)
            self._syncer.note_write()
            self._indexer.note(len(block.data), block.lines)
        except OSError as error:
            self.error = error
            with contextlib.suppress(OSError):
                os.ftruncate(self._file, self.size_bytes)


def stamped(lines: bytes, tag: str, at: float, label: str = "") -> StampedLines:
    """Put the time and the tag before each line, as valid UTF-8. `lines` lacks its last line break."""
    if not lines.isascii():
        try:
            lines.decode()
        except UnicodeDecodeError:
            lines = lines.decode(errors="replace").encode()
    prefix = (line_prefix(at, tag) + label).encode(errors="replace")
    data = b"".join((prefix, lines.replace(b"\n", b"\n" + prefix), b"\n"))
    count = (len(data) - len(lines) - 1) // len(prefix)  # counting line breaks would take as long again
    return StampedLines(data, count)
