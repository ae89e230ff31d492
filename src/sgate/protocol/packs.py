"""Packs: files that each hold many small blobs, since a shared disk counts files and calls, not bytes.

A pack is its blobs one after another, an index of their digests and sizes, and their count. Its name is the
index's digest, and it never changes. A tree's pack list names the packs that hold its files, so that a job
opens no others.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import struct
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sgate.protocol import private
from sgate.protocol.files import list_folder, read_if_there

# The ends of the names. Only a common pack is searched for files that are stored already.
COMMON, OWN, DAMAGED, LIST = ".sgate-pack", ".sgate-own-pack", ".sgate-damaged-pack", ".sgate-list"
PACK_NAME = f"[0-9a-f]{{64}}(?:{COMMON}|{OWN}|{DAMAGED})"
_ROW, _COUNT = struct.Struct(">32sI"), struct.Struct(">I")
_BUFFER_BYTES = 1 << 16
_MOST_OPEN = 32


class Place(NamedTuple):
    """Where a blob lies in a pack."""

    pack: str
    offset: int
    size: int


class PackWriter:
    """Writes one pack, at a temporary path."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sizes: dict[str, int] = {}  # by digest, in the pack's order
        self.size = 0
        self._file = open(path, "x+b", _BUFFER_BYTES, opener=private.opener)  # noqa: SIM115

    def add(self, digest: str, data: bytes) -> None:
        if digest not in self.sizes:
            self._file.write(data)
            self.sizes[digest] = len(data)
            self.size += len(data)

    def contents(self) -> list[bytes]:
        self._file.seek(0)
        return [self._file.read(size) for size in self.sizes.values()]

    def finish(self) -> str:
        """Write the index and close the file. Returns the start of the pack's name."""
        index = b"".join(_ROW.pack(bytes.fromhex(digest), size) for digest, size in self.sizes.items())
        with self._file:
            self._file.write(index + _COUNT.pack(len(self.sizes)))
        return hashlib.sha256(index).hexdigest()

    def discard(self) -> None:
        with contextlib.suppress(OSError):  # a full disk fails the last write too
            self._file.close()
        self.path.unlink(missing_ok=True)


class Packs:
    """The packs of one store. It knows the blobs of those that it was told to `learn`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.places: dict[str, Place] = {}  # by digest
        self._learnt: dict[str, int] = {}  # each pack's number of blobs
        self._touched: set[str] = set()
        self._open: dict[str, BinaryIO] = {}
        weakref.finalize(self, _close_all, self._open)

    def names(self, end: str = "") -> list[str]:
        """The packs whose names end so. The damaged ones come last."""
        found = (name for name in list_folder(self.folder) if re.fullmatch(PACK_NAME, name))
        return sorted((name for name in found if name.endswith(end)), key=lambda name: name.endswith(DAMAGED))

    def list_path(self, tree: str) -> Path:
        return self.folder / f"{tree}{LIST}"

    def listed(self, tree: str) -> list[str]:
        """The packs in a tree's pack list. A tree of loose blobs has none."""
        return re.findall(PACK_NAME, (read_if_there(self.list_path(tree)) or b"").decode("latin-1"))

    def index(self, name: str) -> dict[str, Place]:
        """A pack's blobs by digest; none if it is gone, or its index is damaged."""
        try:
            file = self._file(name)
        except FileNotFoundError:
            return {}
        end = file.seek(0, os.SEEK_END) - _COUNT.size
        if end < 0:
            return {}
        file.seek(end)
        start = end - _COUNT.unpack(file.read())[0] * _ROW.size
        if start < 0:
            return {}
        file.seek(start)
        rows = file.read(end - start)
        if not name.startswith(hashlib.sha256(rows).hexdigest()):
            return {}
        places, offset = {}, 0
        for digest, size in _ROW.iter_unpack(rows):
            places[digest.hex()] = Place(name, offset, size)
            offset += size
        return places

    def learn(self, names: Iterable[str]) -> None:
        """Read these packs' indexes. Of two copies of a blob, that in the fuller pack is used."""
        for name in names:
            if name not in self._learnt:
                self._learnt[name] = len(index := self.index(name))
                both = index.keys() & self.places.keys()
                for digest in [each for each in both if self._learnt[self.places[each].pack] >= len(index)]:
                    del index[digest]
                self.places.update(index)

    def prefer(self, name: str) -> None:
        """Use a pack that was just written, for all its blobs. It may have replaced a damaged one."""
        self._forget(name)
        self._learnt[name] = len(index := self.index(name))
        self._touched.add(name)
        self.places.update(index)

    def search(self, digest: str) -> None:
        """Learn the pack that has a blob, if any does. This is slow, and only for what no list names."""
        if name := next((name for name in self.names() if digest in self.index(name)), None):
            self._forget(name)
            self.learn([name])

    def keep(self, name: str) -> bool:
        """Whether the pack is here. If so, mark it as wanted, so that a concurrent gc spares it."""
        if name not in self._touched:
            try:
                os.utime(self.folder / name)
                self._touched.add(name)
            except FileNotFoundError:
                self._forget(name)
        return name in self._touched

    def read(self, place: Place) -> bytes | None:
        """A blob's bytes, unchecked. None if its pack has gone."""
        try:
            file = self._file(place.pack)
        except FileNotFoundError:
            self._forget(place.pack)
            return None
        file.seek(place.offset)
        return file.read(place.size)

    def set_aside(self, name: str) -> None:
        """Mark a pack as damaged, so that its blobs are stored again. The sound ones can still be read."""
        path = self.folder / name
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._file(name).fileno()), path.lstat()):  # else it is a new copy
                os.replace(path, path.with_suffix(DAMAGED))
        self._forget(name)

    def _forget(self, name: str) -> None:
        self._touched.discard(name)
        if self._learnt.pop(name, None):
            self.places = {digest: place for digest, place in self.places.items() if place.pack != name}
        if file := self._open.pop(name, None):
            file.close()

    def _file(self, name: str) -> BinaryIO:
        if name not in self._open:
            if len(self._open) >= _MOST_OPEN:
                self._open.pop(next(iter(self._open))).close()
            self._open[name] = open(self.folder / name, "rb", _BUFFER_BYTES)  # noqa: SIM115
        return self._open[name]


def _close_all(files: dict[str, BinaryIO]) -> None:
    for file in files.values():
        file.close()
