"""Both ends of copying blobs between two stores."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
from pathlib import Path

from sgate.protocol.blobs import Blobs, Damaged


def contents(store: Path, tree: str) -> list[str]:
    return sorted(Blobs(store).contents(tree))


def missing(store: Path, digests: list[str], sizes: list[int | None]) -> list[str]:
    blobs = Blobs(store)
    return [digest for digest, size in zip(digests, sizes) if not blobs.keep(digest, size)]


def holds_tree(store: Path, tree: str) -> bool:
    """Reads all of it, and removes every blob that is damaged."""
    blobs = Blobs(store)
    if not (blobs.keep(tree) and blobs.is_sound(tree)):
        return False
    return not [each for each in blobs.contents(tree) if not (blobs.keep(each) and blobs.is_sound(each))]


def sizes(store: Path, digests: list[str]) -> list[int | None]:
    """None for one that is missing."""
    return [_size(Blobs(store).path(digest)) for digest in digests]


def _size(path: Path) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return None


def read_blobs(store: Path, digests: list[str]) -> dict[str, bytes]:
    return {digest: Blobs(store).read(digest) for digest in digests}


def write_blobs(store: Path, blobs: dict[str, bytes]) -> None:
    with Blobs(store).batch() as batch:
        for digest, data in blobs.items():
            if batch.add_bytes(data) != digest:
                raise garbled(store, digest)


def garbled(store: Path, digest: str) -> OSError:
    return OSError(errno.EIO, f"the copy of {digest} differs from its original", str(store))


def add(store: Path, data: bytes) -> str:
    return Blobs(store).add_bytes(data)


def join_trees(store: Path, trees: list[str]) -> str:
    """One tree with the files of all. Where paths are equal, the last tree wins."""
    blobs = Blobs(store)
    return blobs.add_tree({entry.path: entry for tree in trees for entry in blobs.read_tree(tree)}.values())


def content_digest(store: Path, tree: str) -> str:
    """Equal for trees that differ only in the order of their times, as two builds of one source do."""
    try:
        rows = [entry[:4] for entry in Blobs(store).read_tree(tree)]
    except (FileNotFoundError, Damaged):
        return tree
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def require_tree(store: Path, tree: str) -> None:
    if not holds_tree(store, tree):
        fault = "stored source or artifacts were damaged or removed; a new run stores them again"
        raise OSError(errno.EIO, fault, str(store))
