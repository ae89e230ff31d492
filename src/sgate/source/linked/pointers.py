"""Finds a commit's Git LFS pointers: the small files that stand in git for large ones."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sgate.source.git import Repository, records
from sgate.source.linked.content import LinkedError

_MOST_BYTES = 1024
_START = rb"\s*version (?:https://(?:git-lfs|hawser)\.github\.com/spec/v1|http://git-media\.io/v/2)"
_POINTER = re.compile(_START + rb"[\r\n]+oid sha256:([0-9a-f]{64})[\r\n]+size \+?(\d{1,18})\s*")


class Pointer(NamedTuple):
    """What a pointer says of its file."""

    digest: str  # SHA-256
    size: int

    @property
    def text(self) -> str:
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.digest}\nsize {self.size}\n"

    def file_in(self, storage: Path) -> Path:
        """Where git-lfs keeps the file, given the folder that is `.git/lfs` by default."""
        return storage / "objects" / self.digest[:2] / self.digest[2:4] / self.digest


def pointers_of(repository: Repository, commit: str, prefix: str = "") -> dict[str, Pointer]:
    """The pointers by path. As for git, only a file with the attribute `filter=lfs` is one.

    Raises LinkedError for a broken one, whose path it shows after `prefix`.
    """
    blobs = _filtered(repository, commit)
    contents = _small_blobs(repository, set(blobs.values())) if blobs else {}
    pointers = {}
    for path, blob in blobs.items():
        content = contents.get(blob, b"")
        if found := _POINTER.fullmatch(content):
            pointers[path] = Pointer(found[1].decode(), int(found[2]))
        elif starts_as_pointer(content):
            raise LinkedError(
                f"{prefix}{path}: this Git LFS pointer is broken, or needs an extension of git-lfs. "
                "Add the file again with plain git-lfs."
            )
    return pointers


def starts_as_pointer(content: bytes) -> bool:
    return bool(re.match(_START, content))


def is_pointer(file: Path) -> bool:
    """Whether a file of a work tree is a pointer, as when git-lfs was told to leave it."""
    return file.is_file() and file.stat().st_size < _MOST_BYTES and bool(_POINTER.match(file.read_bytes()))


def _filtered(repository: Repository, commit: str) -> dict[str, str]:
    """The blob of each file that has `filter=lfs`, by path."""
    with tempfile.TemporaryDirectory(prefix="sgate-git-") as name:
        # In a work tree without files, git takes the attributes from the index.
        empty, env = replace(repository, top=Path(name)), {"GIT_INDEX_FILE": f"{name}/index"}
        empty.git("-c", "core.sparseCheckout=false", "read-tree", "--no-recurse-submodules", commit, env=env)
        listing = empty.git("ls-files", "-z", "--stage", "--", ":(attr:filter=lfs)", env=env)
    rows = (record.partition("\t") for record in records(listing))
    return {path: details.split(" ")[1] for details, _, path in rows if details.startswith("100")}


def _small_blobs(repository: Repository, blobs: set[str]) -> dict[str, bytes]:
    """The content of those blobs that are small enough to be pointers."""
    listing = repository.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=_lines(blobs))
    sizes = {blob: int(size) for blob, size in map(str.split, listing.splitlines()) if size.isdigit()}
    small = dict.fromkeys(blob for blob, size in sizes.items() if size < _MOST_BYTES)
    output = os.fsencode(repository.git("cat-file", "--batch=%(objectname)", stdin=_lines(small)))
    contents, end = {}, 0
    for blob in small:
        start = end + len(blob) + 1
        contents[blob], end = output[start : start + sizes[blob]], start + sizes[blob] + 1
    return contents


def _lines(blobs: set[str] | dict[str, None]) -> str:
    return "".join(f"{blob}\n" for blob in blobs)
