"""Copies a tree of files from one blob store to another, on any two hosts."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sgate.cluster.transport.interface import T, Transport
from sgate.host import transfer
from sgate.protocol.blobs import LARGE_BYTES

BATCH_BYTES = 16 << 20  # each becomes a pack
_MOST_IN_A_BATCH = 20_000
_LONG_TREE_BYTES = 1 << 19  # from here on, only the changed parts of a tree's list are sent


def copy_tree(
    tree: str, source: Transport, source_store: Path, target: Transport, target_store: Path
) -> None:
    """Copy the blobs of a tree that the target lacks, in batches and through this process.

    The tree's own blob goes first, so that the target can tell what it lacks without being sent a list.
    """

    def send(batch: list[str], in_chunks: bool) -> None:
        if in_chunks:
            _copy_in_chunks(batch[0], source, source_store, target, target_store)
        else:
            target.call(
                transfer.write_blobs,
                target_store,
                source.call(transfer.read_blobs, source_store, tree, batch),
            )

    try:
        sizes = source.call(transfer.contents, source_store, tree)
        if (there := target.call(transfer.loose_sizes, target_store, tree)) is None:
            send([tree], sizes[tree] >= _LONG_TREE_BYTES)
            there = target.call(transfer.loose_sizes, target_store, tree)
        if there is None:
            raise transfer.garbled(target_store, tree)
        for batch in _batches(each for each in sizes.items() if there.get(*each) != each[1]):
            send(batch, sizes[batch[0]] >= LARGE_BYTES)
        target.call(transfer.gather, target_store, tree)
    except OSError as error:
        if error.errno in (errno.EIO, errno.ENOENT):  # drops all damaged blobs, for the next run to store
            source.call(transfer.holds_tree, source_store, tree)
        raise


def _copy_in_chunks(
    digest: str, source: Transport, source_store: Path, target: Transport, target_store: Path
) -> None:
    """Copy a large blob, sending only the chunks that the target does not have from other blobs."""
    from sgate.host import chunks  # most trees have no large file

    transfer_id = os.urandom(6).hex()
    recipe = source.call(chunks.recipe, source_store, digest)
    lacking = target.call(chunks.begin, target_store, recipe, transfer_id)
    for batch in _batches((chunk, chunk[2]) for chunk in lacking):
        parts = source.call(chunks.read, source_store, digest, batch)
        target.call(chunks.write, target_store, batch, parts, transfer_id)
    target.call(chunks.finish, target_store, digest, recipe, transfer_id)


def _batches(sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Group items into batches of at most BATCH_BYTES. A large item gets a batch of its own."""
    batch: list[T] = []
    room = BATCH_BYTES
    for item, size in sized:
        needs = BATCH_BYTES + 1 if size >= LARGE_BYTES else size
        if batch and (needs > room or len(batch) == _MOST_IN_A_BATCH):
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(item)
        room -= needs
    if batch:
        yield batch
