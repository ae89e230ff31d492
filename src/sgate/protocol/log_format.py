"""A sparse index beside a log, so that any line of a long one is found without reading all before it."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

STRIDE_BYTES = 4 << 20

Mark = tuple[int, int]  # a line's number, from 1, and the offset at which it starts


def index_path(log: Path) -> Path:
    return log.with_name(f"{log.name}.index")


def parse_index(text: bytes) -> list[Mark]:
    return [(int(line), int(offset)) for line, offset in re.findall(rb"(\d{1,18}) (\d{1,18})\n", text)]


class Indexer:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._line, self._offset, self._marked = 1, 0, 0

    def note(self, size_bytes: int, lines: int) -> None:
        """Whole lines that were just appended."""
        self._line += lines
        self._offset += size_bytes
        if self._offset - self._marked < STRIDE_BYTES:
            return
        self._marked = self._offset
        with contextlib.suppress(OSError):  # readers count for themselves where the index ends
            if self._log.stat().st_size == self._offset:  # else something else has written to it too
                # A step in a container may have put a link there, to a file that it cannot reach itself.
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(index_path(self._log), flags, 0o666), "w") as index:
                    index.write(f"{self._line} {self._offset}\n")
