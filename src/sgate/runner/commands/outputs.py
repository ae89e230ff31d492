"""The files that SGATE_OUTPUT names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sgate.protocol.result import Cause, Failure
from sgate.runner.failure import Failed
from sgate.runner.log.masking import Masker

LONGEST_LINE_BYTES = 100_000  # Linux starts no program with a variable over 128 KiB
_LINE = re.compile(rb"([A-Za-z_]\w*)=([^\0]*)")
_FIX = 'Write one line for each value: echo "KEY=value" >> "$SGATE_OUTPUT". Pass larger things as files.'


class OutputFile:
    def __init__(self, path: Path, tag: str, masker: Masker) -> None:
        self.path = path
        self._tag = tag
        self._masker = masker
        self._taken: list[bytes] = []
        path.touch()  # reopening a known file sees another node's writes even on NFS

    def read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""

    def take(self, finished: bool) -> dict[str, str]:
        """The values written since the last call. A line without its end waits until `finished`."""
        lines = self.read().split(b"\n")
        if not finished or not lines[-1]:
            lines.pop()
        known = len(self._taken) if lines[: len(self._taken)] == self._taken else 0
        self._taken = lines
        numbered = enumerate(lines[known:], known + 1)
        return dict(
            self._parse(number, line.removesuffix(b"\r")) for number, line in numbered if line.strip()
        )

    def _parse(self, number: int, line: bytes) -> tuple[str, str]:
        match = _LINE.fullmatch(line)
        if match and len(line) <= LONGEST_LINE_BYTES:
            return os.fsdecode(match[1]), os.fsdecode(match[2])
        fault = f"is over {LONGEST_LINE_BYTES} bytes long" if match else "is not KEY=value"
        quoted = self._masker.mask(line)[:80].decode(errors="replace")
        message = f"Line {number} that '{self._tag}' wrote to SGATE_OUTPUT {fault}: {quoted!r}."
        raise Failed(Failure(Cause.CONFIG, self._tag, message, fix=_FIX))
