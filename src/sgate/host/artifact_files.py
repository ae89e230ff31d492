"""Lists and reads stored artifacts, for those who fetch them."""

from __future__ import annotations

import errno
import heapq
import json
import os
import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from sgate.host.own_files import open_own
from sgate.protocol.artifacts import Artifact, ArtifactSummary
from sgate.protocol.blobs import DIGEST, FOLDER, LINK, PACKS, Blobs, TreeEntry

_MOST_SUMMARISED = 100


class StoredFile(NamedTuple):
    """A tree's entry, with the place of its content in the store."""

    path: str
    kind: str
    mode: int
    content: str  # as in `TreeEntry`
    size_bytes: int = 0
    holder: str = ""  # the blob's file or its pack, relative to the store
    offset: int = 0

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.path, self.size_bytes, self.content if self.kind == LINK else None)


def summarise(store: Path, tree: str) -> ArtifactSummary:
    files = [each for each in _stored_files(store, tree, "") if each.kind != FOLDER]
    first = heapq.nsmallest(_MOST_SUMMARISED, files, key=lambda each: (each.path.count("/"), each.path))
    size_bytes = sum(each.size_bytes for each in files)
    return ArtifactSummary(tree, len(files), size_bytes, tuple(each.artifact for each in sorted(first)))


def listing(store: Path, tree: str, below: str) -> bytes:
    """The `StoredFile`s at or below a path, as JSON: so many rows would be slow on the wire."""
    return json.dumps(_stored_files(store, tree, below)).encode()


def read(store: Path, pieces: list[tuple[str, int, int]]) -> list[bytes]:
    """The bytes of each (holder, offset, size). The caller checks them against their digests."""
    found = []
    for holder, inside in groupby(pieces, key=lambda piece: piece[0]):
        with open_own(store / holder, depth=2, may_be_shared=True) as file:
            for _, offset, size in inside:
                file.seek(offset)
                found.append(file.read(size))
    return found


def _stored_files(store: Path, tree: str, below: str) -> list[StoredFile]:
    blobs = Blobs(store)
    try:
        entries = blobs.read_tree(_digest(tree))
        wanted = (each for each in entries if not below or f"{each.path}/".startswith(f"{below}/"))
        return [_located(blobs, each) for each in wanted]
    except (ValueError, TypeError, AttributeError):  # a job names its tree itself, and may have made it up
        raise OSError(errno.EIO, "the list of the artifacts is damaged", str(store)) from None


def _located(blobs: Blobs, entry: TreeEntry) -> StoredFile:
    os.fsencode(entry.path + entry.content)  # raises unless both are text that a disk can hold
    if entry.kind in (FOLDER, LINK):
        return StoredFile(*entry[:4])
    size_bytes = blobs.size(digest := _digest(entry.content))
    place = blobs.place(digest)
    holder, offset = (f"{PACKS}/{place.pack}", place.offset) if place else (f"{digest[:2]}/{digest[2:]}", 0)
    return StoredFile(*entry[:4], size_bytes, holder, offset)


def _digest(text: str) -> str:
    if not re.fullmatch(DIGEST, text):
        raise ValueError(text)
    return text
