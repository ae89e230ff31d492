"""The calls at both ends of a copy of blobs between two stores. `chunks` has those for large blobs."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
from pathlib import Path

from sgate.protocol.blobs import Blobs, Damaged


def contents(store: Path, tree: str) -> list[str]:
    """The digests of the blobs in a tree."""
    return sorted(Blobs(store).contents(tree))


def missing(store: Path, digests: list[str], sizes: list[int | None]) -> list[str]:
    """The digests that this store lacks. The blobs that it has are marked as used."""
    blobs = Blobs(store)
    return [digest for digest, size in zip(digests, sizes) if not blobs.keep(digest, size)]


def holds_tree(store: Path, tree: str) -> bool:
    """Whether the store has all of the tree. Reads every blob, and removes those that are damaged."""
    blobs = Blobs(store)
    if not (blobs.keep(tree) and blobs.is_sound(tree)):
        return False
    return not [blob for blob in blobs.contents(tree) if not (blobs.keep(blob) and blobs.is_sound(blob))]


def sizes(store: Path, digests: list[str]) -> list[int | None]:
    """Each blob's size in bytes, or None for one that is missing."""
    return [_size(Blobs(store).path(digest)) for digest in digests]


def _size(path: Path) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return None


def read_blobs(store: Path, digests: list[str]) -> dict[str, bytes]:
    return {digest: Blobs(store).read(digest) for digest in digests}


def write_blobs(store: Path, blobs: dict[str, bytes]) -> None:
    """Store these blobs, or raise OSError if one does not match its digest."""
    with Blobs(store).batch() as batch:
        for digest, data in blobs.items():
            if batch.add_bytes(data) != digest:
                raise garbled(store, digest)


def garbled(store: Path, digest: str) -> OSError:
    """The error for a blob that changed on its way."""
    return OSError(errno.EIO, f"the copy of {digest} differs from its original", str(store))


def add(store: Path, data: bytes) -> str:
    return Blobs(store).add_bytes(data)


def content_digest(store: Path, tree: str) -> str:
    """A digest of a tree without the order of its files' times, so that two builds of one source agree."""
    try:
        rows = [entry[:4] for entry in Blobs(store).read_tree(tree)]
    except (FileNotFoundError, Damaged):
        return tree
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def require_tree(store: Path, tree: str) -> None:
    """Raise OSError unless the store has all of the tree, undamaged."""
    if not holds_tree(store, tree):
        message = "stored source or artifacts were damaged or removed; a new run stores them again"
        raise OSError(errno.EIO, message, str(store))
