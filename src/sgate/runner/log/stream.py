"""Turns one process's output, as it comes, into whole lines of the log."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from sgate.runner.log.file import LogWriter, stamped

LONGEST_LINE_BYTES = 1 << 16
PROGRESS_INTERVAL_S = 5
_RETURN_WITHIN_A_LINE = re.compile(rb"\r[^\n]")


class Stream:
    """One process's output on its way to the logs. It holds an unfinished line until its end arrives."""

    def __init__(self, logs: Sequence[LogWriter], tag: str, label: str = "") -> None:
        self._logs = logs
        self._masker = logs[0].masker
        self._tag = tag
        self._label = label
        self._unfinished = b""
        self._heard_at = self._shown_at = time.time()

    def feed(self, data: bytes) -> None:
        """Take the next bytes of output, and write the lines that they complete."""
        self._heard_at = time.time()
        lines, line_break, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if line_break:
            self._emit(lines)
        if b"\r" in self._unfinished:
            self._thin_out_progress()
        if len(self._unfinished) > LONGEST_LINE_BYTES + self._masker.longest_bytes:
            self._break_long_line()

    def flush(self) -> None:
        """Write a line that has no end yet, with the time at which it came."""
        if self._unfinished:
            self._emit(self._unfinished)
            self._unfinished = b""

    def _thin_out_progress(self) -> None:
        """Show a progress bar now and then, so that the log does not look silent while it moves."""
        drawn, _, drawing = self._unfinished.rstrip(b"\r").rpartition(b"\r")
        self._unfinished = drawing + (b"\r" if self._unfinished.endswith(b"\r") else b"")
        if drawn and self._heard_at - self._shown_at >= PROGRESS_INTERVAL_S:
            self._emit(drawn)

    def _break_long_line(self) -> None:
        line = self._unfinished
        cut = len(line) - self._masker.longest_bytes - 1  # what stays may be the start of a secret
        for _ in range(3):
            if line[cut] & 0xC0 == 0x80:  # inside a UTF-8 character
                cut -= 1
        start, self._unfinished = self._masker.mask_start(line, cut)
        self._emit_masked(start)

    def _emit(self, lines: bytes) -> None:
        self._emit_masked(self._masker.mask(lines))

    def _emit_masked(self, lines: bytes) -> None:
        if b"\r" in lines:
            lines = _without_returns(lines)
        block = stamped(lines, self._tag, self._heard_at, self._label)
        for log in self._logs:
            log.append(block)
        self._shown_at = self._heard_at


def _without_returns(lines: bytes) -> bytes:
    """Remove carriage returns. Of a line that was redrawn, the last drawing is kept."""
    plain = lines.replace(b"\r", b"")
    all_crlf = plain.replace(b"\n", b"\r\n") + b"\r" == lines  # twice as fast as the search
    if all_crlf or not _RETURN_WITHIN_A_LINE.search(lines):
        return plain
    return b"\n".join(map(_last_drawn, lines.split(b"\n")))


def _last_drawn(line: bytes) -> bytes:
    return line.rstrip(b"\r").rpartition(b"\r")[2]
