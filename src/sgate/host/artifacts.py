"""Work on stored artifacts: joining those of a job's shards, and looking for texts in them."""

from __future__ import annotations

import contextlib
import io
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from sgate.protocol.blobs import BLOCK_BYTES, FILE, FOLDER, Blobs, TreeEntry
from sgate.protocol.files import is_bookkeeping, is_compiled
from sgate.protocol.layout import Workspaces

COMPARED_BYTES = 1 << 26
_PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")


@dataclass(frozen=True)
class Joined:
    """The artifacts of all shards as one tree, and what was wrong with them."""

    tree: str
    clashes: tuple[str, ...]  # paths
    is_empty: bool  # but for folders and placeholders
    missing: tuple[str, ...]  # of the paths that were asked for


def join(
    store: Path, runs: str, trees: list[str], given: list[tuple[str, str, str]], wanted: list[str]
) -> Joined:
    """Join the artifact trees of a job's shards into one. Files that clash are all kept, under new names.

    `given` has each tree that the shards began with, the part of it that they got, and where. `wanted` are
    the paths that the job declares.
    """
    blobs = Blobs(store)
    versions: dict[str, dict[tuple[str, str], TreeEntry]] = defaultdict(dict)
    for tree in trees:
        for entry in blobs.read_tree(tree):
            versions[entry.path][entry.kind, entry.content] = entry
    several = [path for path, found in versions.items() if len(found) > 1]
    received = _received(blobs, given) if several else {}
    chosen = {path: list(found.values())[-1] for path, found in versions.items()}
    clashes, chooser = [], _Chooser(blobs, runs)
    for path in several:
        if whole := chooser.choose(list(versions[path].values()), received.get(path)):
            chosen[path] = whole
        else:
            clashes.append(path)
            chosen |= _set_aside(entry for entry in versions[path].values() if entry != chosen[path])
    folders = {folder for path in chosen for folder in _parents(path)}
    for path in folders & chosen.keys():
        if chosen[path].kind != FOLDER:
            clashes.append(path)
            chosen |= _set_aside([chosen.pop(path)])
    files = (entry.path for entry in chosen.values() if entry.kind != FOLDER)
    return Joined(
        blobs.add_tree(chosen.values()) if len(set(trees)) > 1 else trees[0],
        tuple(sorted(set(clashes))),
        all(posixpath.basename(path) in _PLACEHOLDERS for path in files),
        tuple(path for path in wanted if posixpath.normpath(path) not in {".", *chosen, *folders}),
    )


def _set_aside(entries: Iterable[TreeEntry]) -> dict[str, TreeEntry]:
    """Rename the files to PATH~HASH, so that clashing versions can lie side by side."""
    files = (entry for entry in entries if entry.kind != FOLDER)
    renamed = {f"{file.path}~{sha256(os.fsencode(file.content)).hexdigest()[:8]}": file for file in files}
    return {path: file._replace(path=path) for path, file in renamed.items()}


def _received(blobs: Blobs, given: list[tuple[str, str, str]]) -> dict[str, TreeEntry]:
    """The files that the shards got as inputs, by their path in the workspace."""
    return {
        posixpath.normpath(posixpath.join(into, entry.path[len(folder) :].lstrip("/"))): entry
        for tree, folder, into in given
        for entry in blobs.read_tree(tree)
        if not folder or entry.path.startswith(f"{folder}/")
    }


def _parents(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]


class _Chooser:
    """Chooses between the shards' versions of one file."""

    def __init__(self, blobs: Blobs, runs: str) -> None:
        self._blobs = blobs
        self._workspaces = Workspaces([runs, os.path.realpath(runs)])

    def choose(self, versions: list[TreeEntry], received: TreeEntry | None) -> TreeEntry | None:
        """The version that holds all that the others do, or None if they clash."""
        made = [entry for entry in versions if not (received and self._is_same(entry, received))] or versions
        if len(made) == 1 or is_bookkeeping(made[0].path):
            return made[-1]
        if any(entry.kind != FILE for entry in made):
            return None
        largest = max(made, key=self._size)
        others = (entry for entry in made if entry != largest and self._size(entry))
        alike = (self._is_same(entry, largest) or self._is_same_build(entry, largest) for entry in others)
        return largest if all(alike) else None

    def _is_same(self, one: TreeEntry, other: TreeEntry) -> bool:
        """Whether two versions are equal but for the paths of their workspaces."""
        if (one.kind, one.content) == (other.kind, other.content):
            return True
        if {one.kind, other.kind} != {FILE} or max(self._size(one), self._size(other)) > COMPARED_BYTES:
            return False
        return self._essence(one) == self._essence(other)

    def _is_same_build(self, one: TreeEntry, largest: TreeEntry) -> bool:
        """Whether both seem one compiled file. A compiler stamps what it makes, so only the size tells."""
        with self._blobs.open(one.content) as file:
            return is_compiled(file) and self._size(one) >= 0.99 * self._size(largest)

    def _essence(self, entry: TreeEntry) -> object:
        data = self._blobs.read(entry.content)
        if data.startswith(b"PK\3\4"):  # such as a wheel, which has the times of its files
            import zipfile

            with contextlib.suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
                members = zipfile.ZipFile(io.BytesIO(data)).filelist
                return sorted((member.filename, member.CRC) for member in members)
        return self._workspaces.replaced(data, b"/sgate/workspace")

    def _size(self, entry: TreeEntry) -> int:
        return self._blobs.size(entry.content)


def texts_in_tree(store: Path, tree: str, texts: list[str]) -> list[str]:
    """Those of the texts that some file of the tree holds."""
    blobs, missing = Blobs(store), {text: os.fsencode(text.strip()) for text in texts}
    overlap = max(map(len, missing.values()), default=0)
    for digest in sorted(blobs.contents(tree), key=blobs.stored_order):
        with blobs.open(digest) as file:
            window = b""
            while missing and (block := file.read(BLOCK_BYTES)):
                window = window[-overlap:] + block
                missing = {text: data for text, data in missing.items() if data not in window}
    return [text for text in texts if text not in missing]
