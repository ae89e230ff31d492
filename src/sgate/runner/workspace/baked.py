"""Finds the paths of workspaces that a build has baked into a file, also inside an archive."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from sgate.protocol.blobs import BLOCK_BYTES
from sgate.protocol.files import starts_compiled
from sgate.protocol.layout import Workspaces

if TYPE_CHECKING:
    from mmap import mmap

# Such files only record what happened.
RECORDS = (".csv", ".html", ".jsonl", ".log", ".md", ".out", ".tsv", ".txt", ".xml")
CHECKSUMS = re.compile(r"(sums?(\.txt)?|\.(md5|sha\d*|sig|asc))$", re.IGNORECASE)
_REST = re.compile(rb"""[^\s\0"';:,)\]}>\\$]*""")
_LONGEST_PATH = 4096
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\3\4")


class BakedPaths(NamedTuple):
    """The paths in one file, or in one member of an archive."""

    paths: set[str]
    in_program: bool


def rest_of(data: bytes | mmap, end: int) -> str:
    """What follows the path of a workspace that ends at `end`: nothing, or from a slash on."""
    after = _REST.match(data, end, end + _LONGEST_PATH)
    return os.fsdecode(after[0]) if after and after[0][:1] == b"/" else ""


def is_archive(head: bytes) -> bool:
    return head.startswith(_PACKED) or head[257:262] == b"ustar"


def in_file(file: IO[bytes], workspaces: Workspaces) -> BakedPaths:
    window = file.read(BLOCK_BYTES)
    found = BakedPaths(set(), starts_compiled(window))
    while window:
        block = file.read(BLOCK_BYTES)
        last = len(window) - _LONGEST_PATH if block else len(window)  # the next window has the others whole
        spans = ((start, end) for start, end in workspaces.find(window) if start < last)
        found.paths.update(os.fsdecode(window[start:end]) + rest_of(window, end) for start, end in spans)
        window = block and window[last:] + block
    return found


def in_archive(path: Path, workspaces: Workspaces) -> list[BakedPaths] | None:
    """The paths in each member that has any, records apart. None if it is of a kind that cannot be read."""
    try:
        members = _members(path)
        found = [(name, in_file(file, workspaces)) for name, file in members]
    except Exception:  # each decompressor has errors of its own
        return None
    return [
        each
        for name, each in found
        if each.paths and (each.in_program or not name.endswith((*RECORDS, ".pyc")))
    ]


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    import tarfile  # these are slow to import
    import zipfile

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as packed:
            yield from ((each.filename, packed.open(each)) for each in packed.infolist())
        return
    with tarfile.open(path, "r|*") as archive:
        yield from (
            (each.name, file) for each in archive if each.isfile() and (file := archive.extractfile(each))
        )
