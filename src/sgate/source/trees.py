"""Reads the files of snapshots, and tells how two differ."""

from __future__ import annotations

import os
from functools import cached_property

from sgate.protocol.blobs import FILE, LINK, Blobs


class Tree:
    """A snapshot's files and links, without `.git`."""

    def __init__(self, blobs: Blobs, digest: str) -> None:
        self._blobs = blobs
        self.entries = {
            entry.path: entry
            for entry in blobs.read_tree(digest)
            if entry.kind in (FILE, LINK) and ".git" not in entry.path.split("/")
        }

    def identity(self, path: str) -> tuple[str, int] | None:
        """What tells versions of a file apart: its content and, as in git, the mode's executable bit."""
        entry = self.entries.get(path)
        return (entry.content, entry.mode & 0o100) if entry else None

    def size(self, path: str) -> int:
        entry = self.entries.get(path)
        return self._blobs.size(entry.content) if entry and entry.kind == FILE else 0

    def read(self, path: str) -> bytes:
        """A file's content; empty if it is not there. A link reads as its target's name."""
        if not (entry := self.entries.get(path)):
            return b""
        if entry.kind == LINK:
            return os.fsencode(entry.content)
        return self._blobs.read(entry.content)

    def text(self, path: str) -> str:
        return self.read(path).decode(errors="replace")

    def ending_in(self, end: str) -> list[str]:
        """The paths whose last parts are those of `end`."""
        named = self._by_name.get(end.rpartition("/")[2], ())
        return [path for path in named if f"/{path}".endswith(f"/{end}")]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self.entries:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths


class TreeDiff:
    """Two snapshots, and the `paths` that differ between them, apart from Python's caches."""

    def __init__(self, blobs: Blobs, old: str, new: str) -> None:
        self.old, self.new = Tree(blobs, old), Tree(blobs, new)
        self.paths = frozenset(
            path
            for path in {*self.old.entries, *self.new.entries}
            if self.old.identity(path) != self.new.identity(path) and "__pycache__/" not in path
        )
