"""Files kept by their content, and trees of them. Source and artifacts both travel this way.

A blob is on the disk before it gets its name, and is checked whenever it is read. A damaged one is
removed, so that whoever has the original stores it again.
"""

from __future__ import annotations

import contextlib
import copy
import errno
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sgate.protocol import private
from sgate.protocol.files import clone, sync_all

BLOCK_BYTES = 1 << 20
RECIPES = "recipes"  # a folder in the store: the chunks of each large blob that was received
DIGEST = "[0-9a-f]{64}"
BLOB_MODE = 0o500  # private and read-only, and so unusual that it helps gc to tell a blob from a user's file
UNFINISHED = ".sgate-unfinished-"  # starts the name of each temporary file or folder in the store
_MOST_UNSYNCED = 2000

FILE = "file"
IMMUTABLE = "immutable"  # a file that nobody rewrites, such as a git object
LINK = "link"
FOLDER = "folder"
PARENT = "parent"  # the folder of other entries, listed only for its order


class TreeEntry(NamedTuple):
    """One file, link or folder in a tree. A tree is itself a blob, which lists its entries."""

    path: str  # relative, with "/"; parents need no entry
    kind: str
    mode: int
    content: str  # a blob's digest, a link's target, or "" for a folder
    order: float = 0  # higher for what was modified later; 0 if that is unknown


class Damaged(OSError):
    """A blob's content differs from its digest. The blob has been removed."""

    def __init__(self, blob: Path) -> None:
        message = "a stored file is damaged (it differs from its digest), and was removed to be stored again"
        super().__init__(errno.EIO, message, str(blob))


class Blobs:
    """A content-addressed store in a folder, where a blob's name is the SHA-256 digest of its content."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._unsynced: dict[str, Path] | None = None  # by digest, within `batch`

    def path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest[2:]

    def keep(self, digest: str, size: int | None = None) -> bool:
        """Whether the blob is here. If so, mark it as wanted, so that a concurrent gc spares it.

        It is read only if its size is in doubt.
        """
        path = self.path(digest)
        try:
            os.utime(path)
            found = path.stat().st_size
        except FileNotFoundError:
            return False
        return (found > 0 if size is None else found == size) or self.is_sound(digest)

    def is_sound(self, digest: str) -> bool:
        """Whether the blob is here and matches its digest. This reads all of it."""
        try:
            with open(self.path(digest), "rb") as file:
                self._check(file, digest, digest_of(file))
        except (FileNotFoundError, Damaged):
            return False
        return True

    def read(self, digest: str) -> bytes:
        with open(self.path(digest), "rb") as file:
            data = file.read()
            self._check(file, digest, hashlib.sha256(data).hexdigest())
        return data

    def copy_to(self, digest: str, path: str) -> None:
        with open(self.path(digest), "rb") as file, open(path, "xb") as target:
            is_cloned = os.fstat(file.fileno()).st_size >= BLOCK_BYTES and clone(file, target)
            self._check(file, digest, digest_of(file, None if is_cloned else target))

    def add_file(self, path: Path | str) -> str:
        with open(path, "rb") as file:
            return self._add(file)

    def add_bytes(self, data: bytes) -> str:
        return self._add(io.BytesIO(data))

    def add_tree(self, entries: Iterable[TreeEntry]) -> str:
        """Store a tree, and return its digest.

        The orders are stored apart, at the end: one edit shifts many, and the rows need not be sent again.
        """
        self._sync()
        entries = sorted(entries)
        rows: list[object] = [entry[:4] for entry in entries]
        if any(entry.order for entry in entries):
            rows.append({"order": [entry.order for entry in entries]})
        digest = self.add_bytes(json.dumps(rows, separators=(",", ":")).encode())
        self._sync()
        return digest

    def read_tree(self, digest: str, with_parents: bool = False) -> list[TreeEntry]:
        """A tree's entries; those of kind `PARENT` only if `with_parents`."""
        rows = json.loads(self.read(digest))
        orders = rows.pop().get("order") if rows and isinstance(rows[-1], dict) else [0] * len(rows)
        entries = (TreeEntry._make([*row, order]) for row, order in zip(rows, orders))
        return [entry for entry in entries if with_parents or entry.kind != PARENT]

    def contents(self, tree: str) -> set[str]:
        """The blobs that a tree refers to."""
        return {entry.content for entry in self.read_tree(tree) if entry.kind in (FILE, IMMUTABLE)}

    @contextlib.contextmanager
    def batch(self) -> Iterator[Blobs]:
        """Yield the same store, for adding many blobs.

        They are synced together, and can be read once a tree is added or the block ends.
        """
        batch, unsynced = copy.copy(self), dict[str, Path]()
        batch._unsynced = unsynced
        try:
            yield batch
            batch._sync()
        finally:
            for path in unsynced.values():
                path.unlink(missing_ok=True)

    def unfinished(self, name: str = "") -> Path:
        """A path in the store for a file that is still being written."""
        private.make_folder(self.root)
        return self.root / f"{UNFINISHED}{name or os.urandom(6).hex()}"

    def adopt(self, finished: dict[str, Path]) -> None:
        """Make blobs of complete files, which are given by digest and lie at `unfinished` paths."""
        for path in finished.values():
            path.chmod(BLOB_MODE)
        sync_all(finished.values())
        folders = {self.path(digest).parent for digest in finished}
        for folder in folders:
            private.make_folder(folder)
        for digest, path in finished.items():
            os.replace(path, self.path(digest))
        sync_all([*folders, self.root])

    def _add(self, file: BinaryIO) -> str:
        digest = digest_of(file)
        if digest in (self._unsynced or ()) or (self.keep(digest) and self.is_sound(digest)):
            return digest
        temporary = self.unfinished()
        file.seek(0)
        try:
            with open(temporary, "xb", opener=private.opener) as target:
                digest = digest_of(file, target)  # again: the file may have changed meanwhile
            if self._unsynced is None:
                self.adopt({digest: temporary})
            elif self._unsynced.setdefault(digest, temporary) != temporary:
                temporary.unlink()
            elif len(self._unsynced) >= _MOST_UNSYNCED:
                self._sync()
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        return digest

    def _sync(self) -> None:
        if self._unsynced:
            self.adopt(self._unsynced)
            self._unsynced.clear()

    def _check(self, file: BinaryIO, digest: str, found: str) -> None:
        if found == digest:
            return
        path = self.path(digest)
        with contextlib.suppress(FileNotFoundError):
            # A job's result may give any path for a digest, and another process may have stored it again.
            if re.fullmatch(DIGEST, digest) and os.path.samestat(os.fstat(file.fileno()), path.lstat()):
                path.unlink()
        raise Damaged(path)


def digest_of(file: BinaryIO, target: BinaryIO | None = None) -> str:
    """The SHA-256 digest of the rest of a file, which is copied to `target` meanwhile."""
    digest = hashlib.sha256()
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
        if target:
            target.write(block)
    return digest.hexdigest()
