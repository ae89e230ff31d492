"""Follows a file to which a framework's process appends one event a line."""

from __future__ import annotations

from pathlib import Path

from sgate.runner.testing.listing import read_listing


class EventFile:
    """A new, empty file of events. `what` names it in the error for one that grows too large."""

    def __init__(self, path: Path, what: str) -> None:
        path.write_bytes(b"")
        self._path = path
        self._what = what
        self._read_bytes = 0

    def new_lines(self) -> list[bytes]:
        """The whole lines that were added since the last call."""
        data = read_listing(self._path, self._what, self._read_bytes)
        *lines, unfinished = data.split(b"\n")
        self._read_bytes += len(data) - len(unfinished)
        return lines
