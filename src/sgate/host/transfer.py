"""The calls at both ends of a copy of blobs between two stores. `chunks` has those for large blobs."""

from __future__ import annotations

import errno
import hashlib
import json
from pathlib import Path

from sgate.protocol.blobs import Blobs, Damaged
from sgate.protocol.files import list_folder

_MOST_LOOKED_UP = 512  # for more blobs, listing the store's folders takes fewer calls


def contents(store: Path, tree: str) -> dict[str, int]:
    """The sizes of a tree's own blob and of its files', by digest and as they lie on the disk."""
    blobs = Blobs(store)
    return {each: blobs.size(each) for each in (tree, *sorted(blobs.contents(tree), key=blobs.stored_order))}


def loose_sizes(store: Path, tree: str) -> dict[str, int | None] | None:
    """The size of each of a tree's blobs that is in no pack here; None for one that is missing.

    The answer is None if the tree itself is missing. What the store has counts as used.
    """
    blobs = Blobs(store).look_everywhere()
    if not (blobs.keep(tree) and blobs.is_sound(tree)):
        return None
    places = {digest: blobs.place(digest) for digest in blobs.contents(tree)}
    loose = {digest for digest, place in places.items() if not (place and blobs.packs.keep(place.pack))}
    sizes: dict[str, int | None] = dict.fromkeys(loose)
    if len(loose) > _MOST_LOOKED_UP:
        folders = {digest[:2] for digest in loose} & set(list_folder(store))
        loose &= {folder + name for folder in folders for name in list_folder(store / folder)}
    return sizes | {digest: blobs.size(digest) for digest in loose if blobs.keep(digest)}


def holds_tree(store: Path, tree: str) -> bool:
    """Whether the store has all of the tree. Reads every blob, and removes those that are damaged."""
    blobs = Blobs(store)
    if not (blobs.keep(tree) and blobs.is_sound(tree)):
        return False
    return blobs.are_sound(blobs.contents(tree))


def gather(store: Path, tree: str) -> None:
    """Note which packs hold a tree that has been copied here."""
    with Blobs(store).look_everywhere().batch() as batch:
        batch.gather(tree, batch.contents(tree))


def read_blobs(store: Path, tree: str, digests: list[str]) -> dict[str, bytes]:
    blobs = Blobs(store).look_in(tree)
    return {digest: blobs.read(digest) for digest in digests}


def write_blobs(store: Path, blobs: dict[str, bytes]) -> None:
    """Store these blobs, or raise OSError if one does not match its digest."""
    with Blobs(store).batch() as batch:
        for digest, data in blobs.items():
            if batch.add_bytes(data) != digest:
                raise garbled(store, digest)


def garbled(store: Path, digest: str) -> OSError:
    """The error for a blob that changed on its way."""
    return OSError(errno.EIO, f"the copy of {digest} differs from its original", str(store))


def has(store: Path, digest: str, size: int) -> bool:
    """Whether the store has this blob, of no tree."""
    return Blobs(store).keep(digest, size)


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
