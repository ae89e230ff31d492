"""Copies a large blob in chunks, and skips the chunks that the receiver has from earlier blobs.

The sender gives a `recipe` and answers `read`; the receiver calls `begin`, `write` and `finish`. Cuts depend
on the content near them, so an edit changes only the chunks that it touches.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sgate.host.transfer import garbled
from sgate.protocol import private
from sgate.protocol.blobs import RECIPES, Blobs, digest_of
from sgate.protocol.codec import DAMAGED
from sgate.protocol.files import list_folder, write_atomically

_SHORTEST_BYTES = 256 << 10
_LONGEST_BYTES = 2 << 20
_WINDOW_BYTES = 48
_ONE_CUT_IN = 512
_MOST_TRIES = 8192  # lines that are all alike never give a cut
_MOST_KNOWN = 200_000  # about 80 GB of the latest blobs

Chunk = tuple[str, int, int]  # digest, offset and size


def recipe(store: Path, digest: str) -> list[Chunk]:
    """The list of chunks that a blob consists of."""
    chunks, offset = [], 0
    with open(Blobs(store).path(digest), "rb") as file:
        for data in _cut(file):
            chunks.append((_name(data), offset, len(data)))
            offset += len(data)
    return chunks


def begin(store: Path, chunks: list[Chunk], transfer_id: str) -> list[Chunk]:
    """Start the copy from what this store has. Returns the chunks that it lacks."""
    known, lacking = _known_chunks(store), []
    with open(Blobs(store).unfinished(transfer_id), "wb", opener=private.opener) as copy:
        for name, offset, size in chunks:
            data = b""
            if name in known:
                with contextlib.suppress(OSError, *DAMAGED):  # gc may have taken it, or its recipe is damaged
                    [data] = read(store, known[name][0], [(name, known[name][1], size)])
            if _name(data) == name:
                copy.seek(offset)
                copy.write(data)
            else:
                lacking.append((name, offset, size))
    return lacking


def read(store: Path, digest: str, chunks: list[Chunk]) -> list[bytes]:
    parts = []
    with open(Blobs(store).path(digest), "rb") as file:
        for _, offset, size in chunks:
            file.seek(offset)
            parts.append(file.read(size))
    return parts


def write(store: Path, chunks: list[Chunk], parts: list[bytes], transfer_id: str) -> None:
    with open(Blobs(store).unfinished(transfer_id), "r+b") as copy:
        for index, (_, offset, _) in enumerate(chunks):
            copy.seek(offset)
            copy.write(parts[index])


def finish(store: Path, digest: str, chunks: list[Chunk], transfer_id: str) -> None:
    """Check the copy against its digest, store it, and keep its recipe for later copies."""
    blobs = Blobs(store)
    with open(copy := blobs.unfinished(transfer_id), "rb") as file:
        is_sound = digest_of(file) == digest
    if not is_sound:
        copy.unlink()
        raise garbled(store, digest)
    blobs.adopt({digest: copy})
    private.make_folder(store / RECIPES)
    write_atomically(store / RECIPES / digest, json.dumps(chunks))


def _known_chunks(store: Path) -> dict[str, tuple[str, int]]:
    """The chunks in this store's recipes, each with a blob that holds it and its offset there."""
    used_at = {}
    for digest in list_folder(store / RECIPES):
        with contextlib.suppress(OSError):
            used_at[digest] = Blobs(store).path(digest).stat().st_mtime
    known: dict[str, tuple[str, int]] = {}
    for digest in sorted(used_at, key=used_at.__getitem__, reverse=True):
        with contextlib.suppress(OSError, *DAMAGED):
            for name, offset, _ in json.loads((store / RECIPES / digest).read_bytes()):
                known.setdefault(name, (digest, offset))
        if len(known) > _MOST_KNOWN:
            break
    return known


def _cut(file: BinaryIO) -> Iterator[bytes]:
    data = b""
    while data := data + file.read(_LONGEST_BYTES - len(data)):
        end = _first_cut(data)
        yield data[:end]
        data = data[end:]


def _first_cut(data: bytes) -> int:
    """Where the first chunk ends. Only line breaks are tried: `find` is far faster than a rolling hash."""
    position = _SHORTEST_BYTES
    for _ in range(_MOST_TRIES):
        if (position := data.find(b"\n", position + 1)) < 0:
            break
        if zlib.crc32(data[position - _WINDOW_BYTES : position]) % _ONE_CUT_IN == 0:
            return position
    return len(data)


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
