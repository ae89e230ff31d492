"""Files kept by their content, and trees of them. Source and artifacts both travel this way.

A blob is on the disk before it gets its name, and is checked whenever it is read. A damaged one is
set aside, so that whoever has the original stores it again. Large blobs are loose, a file each, and so are
small ones that come in small numbers. The others lie in packs.
"""

from __future__ import annotations

import contextlib
import copy
import errno
import hashlib
import io
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sgate.protocol import private
from sgate.protocol.files import clone, sync_all, write_atomically
from sgate.protocol.packs import COMMON, OWN, Packs, PackWriter, Place

BLOCK_BYTES = 1 << 20
LARGE_BYTES = 4 << 20  # from here on, a blob is always loose, and is copied between stores in chunks
PACKS = "packs"  # a folder in the store
RECIPES = "recipes"  # a folder in the store: the chunks of each large blob that was received
DIGEST = "[0-9a-f]{64}"
BLOB_MODE = 0o500  # private and read-only, and so unusual that it helps gc to tell a blob from a user's file
UNFINISHED = ".sgate-unfinished-"  # starts the name of each temporary file or folder in the store
_FULL_PACK_BYTES = 256 << 20
_MOST_LOOSE = 16  # so few new blobs are not worth a pack
_SCRAP_BYTES = 1 << 20  # a scrap is a pack or a loose blob from which a tree takes less than this
_MOST_SCRAPS = 32
_MOST_SEARCHES = 50  # for blobs that are missing or damaged: a lost pack means thousands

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
    """A blob's content differs from its digest. The blob has been removed or set aside."""

    def __init__(self, blob: Path) -> None:
        message = "a stored file is damaged (it differs from its digest), and is to be stored again"
        super().__init__(errno.EIO, message, str(blob))


class Blobs:
    """A content-addressed store in a folder, where a blob's name is the SHA-256 digest of its content."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.packs = Packs(root / PACKS)
        self._unlisted: list[str] = []  # the trees whose pack lists are yet to be read
        self._batch: _Batch | None = None

    def path(self, digest: str) -> Path:
        """Where the blob lies if it is loose."""
        return self.root / digest[:2] / digest[2:]

    def look_in(self, tree: str) -> Blobs:
        """Find this tree's blobs without a search from now on. Reading a tree does that too."""
        self._unlisted.append(tree)
        return self

    def look_everywhere(self) -> Blobs:
        """Know all that snapshots and copies have stored here, so that it is not stored again."""
        self.packs.learn(self.packs.names(COMMON))
        return self

    def place(self, digest: str) -> Place | None:
        """Where the blob lies in a known pack."""
        while self._unlisted:
            self.packs.learn(self.packs.listed(self._unlisted.pop()))
        return self.packs.places.get(digest)

    def keep(self, digest: str, size: int | None = None) -> bool:
        """Whether the blob is loose or in a known pack. If so, a concurrent gc will spare it.

        It is read only if its size is in doubt.
        """
        if (place := self.place(digest)) and self.packs.keep(place.pack):
            return True
        path = self.path(digest)
        try:
            os.utime(path)
            found = path.stat().st_size
        except FileNotFoundError:
            return False
        return (found > 0 if size is None else found == size) or self.is_sound(digest)

    def size(self, digest: str) -> int:
        if not self.place(digest):
            with contextlib.suppress(FileNotFoundError):
                return self.path(digest).stat().st_size
            self.packs.search(digest)
        return place.size if (place := self.place(digest)) else self.path(digest).stat().st_size

    def is_sound(self, digest: str) -> bool:
        """Whether the blob is here and matches its digest. This reads all of it."""
        try:
            with self.open(digest) as file:
                self._check(file, digest, digest_of(file))
        except (FileNotFoundError, Damaged):
            return False
        return True

    def are_sound(self, digests: Iterable[str]) -> bool:
        """Whether all these blobs are sound. It keeps them, and reads on after damage, to find all of it."""
        in_order = sorted(digests, key=self.stored_order)
        unsound = (each for each in in_order if not (self.is_sound(each) and self.keep(each)))
        return not list(itertools.islice(unsound, _MOST_SEARCHES))

    def open(self, digest: str) -> BinaryIO:
        """The blob as a file, unchecked."""
        if (data := self._packed(digest)) is None:
            with contextlib.suppress(FileNotFoundError):
                return open(self.path(digest), "rb")
            self.packs.search(digest)
            data = self._packed(digest)
        return open(self.path(digest), "rb") if data is None else io.BytesIO(data)

    def read(self, digest: str) -> bytes:
        with self.open(digest) as file:
            data = file.read()
            self._check(file, digest, hashlib.sha256(data).hexdigest())
        return data

    def copy_to(self, digest: str, path: str) -> None:
        with self.open(digest) as file, open(path, "xb") as target:
            is_loose = not isinstance(file, io.BytesIO)
            is_cloned = is_loose and os.fstat(file.fileno()).st_size >= BLOCK_BYTES and clone(file, target)
            self._check(file, digest, digest_of(file, None if is_cloned else target))

    def stored_order(self, digest: str) -> Place:
        """A key that sorts blobs as they lie on the disk, which is the quickest order to read them in."""
        return self.place(digest) or Place(digest, 0, 0)

    def add_file(self, path: Path | str) -> str:
        with open(path, "rb") as file:
            is_small = self._batch and os.fstat(file.fileno()).st_size < LARGE_BYTES
            return self.add_bytes(file.read()) if is_small else self._add_loose(file)

    def add_bytes(self, data: bytes) -> str:
        if not self._batch or len(data) >= LARGE_BYTES:
            return self._add_loose(io.BytesIO(data))
        digest = hashlib.sha256(data).hexdigest()
        # Whether it is here as a loose blob is not asked, since that would be a call for each file.
        if not ((place := self.place(digest)) and self.packs.keep(place.pack) and self.is_sound(digest)):
            self._pack(self._batch, digest, data)
        return digest

    def add_tree(self, entries: Iterable[TreeEntry]) -> str:
        """Store a tree, and return its digest.

        The orders are stored apart, at the end: one edit shifts many, and the rows need not be sent again.
        """
        entries = sorted(entries)
        self._sync()
        rows: list[object] = [entry[:4] for entry in entries]
        if any(entry.order for entry in entries):
            rows.append({"order": [entry.order for entry in entries]})
        # A long list is cut into chunks at its line breaks.
        text = ",\n".join(map(json.JSONEncoder(separators=(",", ":")).encode, rows))
        digest = self._add_loose(io.BytesIO(f"[{text}]".encode()))
        self._sync()
        self.gather(digest, _contents(entries))
        return digest

    def gather(self, tree: str, contents: Iterable[str]) -> None:
        """Write a tree's pack list. If its blobs are scattered, as after many small changes, pack them."""
        loose, taken = {}, Counter[str]()  # the sizes of loose blobs, and the bytes taken from each pack
        for digest in (contents := sorted(contents, key=self.stored_order)):
            if place := self.place(digest):
                taken[place.pack] += place.size
            else:
                with contextlib.suppress(FileNotFoundError):  # whoever needs it will say so
                    loose[digest] = self.path(digest).stat().st_size
        scraps = {name for name, size in (*taken.items(), *loose.items()) if size < _SCRAP_BYTES}
        if len(scraps) > _MOST_SCRAPS:
            moved = [digest for digest in contents if self.stored_order(digest).pack in scraps]
            batch = _Batch(self._batch.kind if self._batch else OWN)
            with contextlib.closing(batch), contextlib.suppress(Damaged, FileNotFoundError):
                for digest in moved:
                    self._pack(batch, digest, self.read(digest))
                self._finish_pack(batch)
        names = {place.pack for place in map(self.place, contents) if place}
        if (names := set(filter(self.packs.keep, names))) != set(self.packs.listed(tree)):
            write_atomically(self.packs.list_path(tree), "\n".join(sorted(names)), BLOB_MODE)

    def read_tree(self, digest: str, with_parents: bool = False) -> list[TreeEntry]:
        """A tree's entries; those of kind `PARENT` only if `with_parents`."""
        rows = json.loads(self.look_in(digest).read(digest))
        orders = rows.pop().get("order") if rows and isinstance(rows[-1], dict) else [0] * len(rows)
        entries = (TreeEntry._make([*row, order]) for row, order in zip(rows, orders))
        return [entry for entry in entries if with_parents or entry.kind != PARENT]

    def contents(self, tree: str) -> set[str]:
        """The blobs that a tree refers to."""
        return _contents(self.read_tree(tree))

    @contextlib.contextmanager
    def batch(self, common: bool = True) -> Iterator[Blobs]:
        """Yield the same store, for adding many blobs. They can be read once a tree is added or this ends.

        A job's batch is not `common`: `look_everywhere` passes over its packs, of which there are many.
        """
        blobs = copy.copy(self)
        with contextlib.closing(batch := _Batch(COMMON if common else OWN)):
            blobs._batch = batch
            yield blobs
            blobs._sync()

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

    def _packed(self, digest: str) -> bytes | None:
        return self.packs.read(place) if (place := self.place(digest)) else None

    def _add_loose(self, file: BinaryIO) -> str:
        digest, unsynced = digest_of(file), self._batch.unsynced if self._batch else {}
        if digest in unsynced or self._is_soundly_loose(digest):
            return digest
        temporary = self.unfinished()
        file.seek(0)
        try:
            with open(temporary, "xb", opener=private.opener) as target:
                digest = digest_of(file, target)  # again: the file may have changed meanwhile
            if not self._batch:
                self.adopt({digest: temporary})
            elif unsynced.setdefault(digest, temporary) != temporary:
                temporary.unlink()
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        return digest

    def _is_soundly_loose(self, digest: str) -> bool:
        with contextlib.suppress(FileNotFoundError, Damaged), open(self.path(digest), "rb") as file:
            os.utime(self.path(digest))
            self._check(file, digest, digest_of(file))
            return True
        return False

    def _pack(self, batch: _Batch, digest: str, data: bytes) -> None:
        batch.pack = batch.pack or PackWriter(self.unfinished())
        batch.pack.add(digest, data)
        if batch.pack.size >= _FULL_PACK_BYTES:
            self._finish_pack(batch)

    def _finish_pack(self, batch: _Batch) -> None:
        if not (pack := batch.pack):
            return
        name = pack.finish() + batch.kind
        pack.path.chmod(BLOB_MODE)
        sync_all([pack.path])
        private.make_folder(self.packs.folder)
        os.replace(pack.path, self.packs.folder / name)
        batch.pack = None
        sync_all([self.packs.folder, self.root])
        self.packs.prefer(name)

    def _sync(self) -> None:
        """Put all that the batch has taken so far on the disk."""
        if not (batch := self._batch):
            return
        if (pack := batch.pack) and len(pack.sizes) <= _MOST_LOOSE and pack.size < LARGE_BYTES:
            for data in pack.contents():
                self._add_loose(io.BytesIO(data))
            pack.discard()
            batch.pack = None
        self._finish_pack(batch)
        if batch.unsynced:
            self.adopt(batch.unsynced)
            batch.unsynced.clear()

    def _check(self, file: BinaryIO, digest: str, found: str) -> None:
        if found == digest:
            return
        if isinstance(file, io.BytesIO):
            pack = self.packs.places[digest].pack
            self.packs.set_aside(pack)
            raise Damaged(self.packs.folder / pack)
        path = self.path(digest)
        with contextlib.suppress(FileNotFoundError):
            # A job's result may give any path for a digest, and another process may have stored it again.
            if re.fullmatch(DIGEST, digest) and os.path.samestat(os.fstat(file.fileno()), path.lstat()):
                path.unlink()
        raise Damaged(path)


class _Batch:
    """The blobs that were added and are not yet on the disk."""

    def __init__(self, kind: str) -> None:
        self.kind = kind  # the end of its packs' names
        self.pack: PackWriter | None = None
        self.unsynced: dict[str, Path] = {}  # the loose ones, by digest

    def close(self) -> None:
        """Remove what is unfinished."""
        if self.pack:
            self.pack.discard()
        for path in self.unsynced.values():
            path.unlink(missing_ok=True)


def _contents(entries: Iterable[TreeEntry]) -> set[str]:
    return {entry.content for entry in entries if entry.kind in (FILE, IMMUTABLE)}


def digest_of(file: BinaryIO, target: BinaryIO | None = None) -> str:
    """The SHA-256 digest of the rest of a file, which is copied to `target` meanwhile."""
    digest = hashlib.sha256()
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
        if target:
            target.write(block)
    return digest.hexdigest()
