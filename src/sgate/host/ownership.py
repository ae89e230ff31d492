"""Finds the files that sgate can prove it made in a work directory or a cache, and so may change or remove.

The user may keep `images/`, `runs/` or `blobs/` of their own there, so neither a place nor a name is proof.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sgate.protocol.blobs import BLOB_MODE, DIGEST, PACKS, RECIPES, UNFINISHED, Blobs, Damaged, digest_of
from sgate.protocol.codec import DAMAGED
from sgate.protocol.files import list_folder, read_if_there
from sgate.protocol.layout import WorkDir, import_lock
from sgate.protocol.packs import LIST, PACK_NAME
from sgate.protocol.private import is_open

TREE_PINS, BLOB_PINS = ".trees", ".blobs"  # no job has such a name
DIGESTS_MARK = b"sgate digests "  # starts a cache of digests
_NOT_OURS = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)
_RECIPE = rb'\[\["[0-9a-f]{32}", 0, \d+\]'
_DIGESTS_OF_0_1 = rb'\{"((-?\d+ ){4}|[0-9a-f]{40,64} [0-9a-f]{16} ).+?": "[0-9a-f]{64}"'
_IMAGE = r"sha256-[0-9a-f]{64}\.\w+\.(?:sif|sqsh)"


def named_like(folder: Path, pattern: str, links: bool = False) -> list[Path]:
    """The paths in a folder whose names match the pattern; links only if asked for."""
    names: list[str] = []
    with contextlib.suppress(*_NOT_OURS):
        names = os.listdir(folder)
    paths = (folder / name for name in names if re.fullmatch(pattern, name))
    return [path for path in paths if links or not os.path.islink(path)]


def open_run_folders(workdir: WorkDir) -> list[Path]:
    """The run folders, of every state folder, that others can enter. A pinned source proves one sgate's."""
    folders = named_like(workdir.runs, r"\d+-[0-9a-f]{8}")
    return [folder for folder in folders if is_open(folder) and named_like(folder / TREE_PINS, DIGEST)]


class Stored(NamedTuple):
    """Files in a store of blobs."""

    loose: set[str]  # digests
    packs: set[str]  # the names of packs and of pack lists


def stored_by_runs(workdir: WorkDir, run_keys: set[str]) -> Stored:
    """The files with the blobs and trees that these runs pinned or made."""
    trees: set[str] = set()
    blobs: set[str] = set()
    for folder in (workdir.runs / key for key in run_keys):
        with contextlib.suppress(*_NOT_OURS):
            trees.update(list_folder(folder / TREE_PINS))
            blobs.update(list_folder(folder / BLOB_PINS))
            for result in folder.glob("*/*/result.json"):
                with contextlib.suppress(*_NOT_OURS, *DAMAGED):
                    trees.add(str(json.loads(read_if_there(result) or "{}").get("artifacts")))
    trees = {tree for tree in trees if re.fullmatch(DIGEST, tree)}
    names: set[str] = set()
    for tree in trees:
        store = Blobs(workdir.blobs)
        with contextlib.suppress(FileNotFoundError, Damaged, LookupError, *DAMAGED):
            blobs.update(digest for digest in store.contents(tree) if not store.place(digest))
        names.update([tree + LIST, *store.packs.listed(tree)])
    loose, store = {blob for blob in blobs if re.fullmatch(DIGEST, blob)} | trees, Blobs(workdir.blobs)
    if unlisted := {digest for digest in loose if not store.path(digest).exists()}:
        with contextlib.suppress(*_NOT_OURS):  # as after damage, or while a tree is being copied here
            names.update(name for name in store.packs.names() if unlisted & store.packs.index(name).keys())
    return Stored(loose, names)


def packs(workdir: WorkDir) -> list[Path]:
    """The packs and pack lists, whose names hold sgate's."""
    return named_like(workdir.blobs / PACKS, f"{PACK_NAME}|{DIGEST}{LIST}")


def blob_paths(workdir: WorkDir) -> Iterator[tuple[str, Path]]:
    """Each file whose path is like a blob's, with that blob's digest. `is_blob` must confirm it."""
    for folder in named_like(workdir.blobs, "[0-9a-f]{2}"):
        yield from ((folder.name + path.name, path) for path in named_like(folder, "[0-9a-f]{62}"))


def is_blob(path: Path, digest: str, is_of_a_run: bool) -> bool:
    """Whether the file is a blob of sgate's.

    One that no run names must have the mode of a blob, and its content must give its name.
    """
    with contextlib.suppress(*_NOT_OURS):
        mode = path.lstat().st_mode
        if is_of_a_run:  # unless it is an ordinary file, which the user's own store had there before
            return stat.S_ISREG(mode) and mode & stat.S_IRWXU != 0o600
        if mode == stat.S_IFREG | BLOB_MODE:
            with open(path, "rb") as file:
                return digest_of(file) == digest
    return False


def recipes(workdir: WorkDir) -> list[Path]:
    """The files that list the chunks of large blobs."""
    return [path for path in named_like(workdir.blobs / RECIPES, DIGEST) if _starts_like(path, _RECIPE)]


def digest_caches(folder: Path) -> list[Path]:
    """The files in which snapshots keep the digests of a checkout."""
    paths = named_like(folder, r"[0-9a-f]{32}\.json")
    return [path for path in paths if _starts_like(path, DIGESTS_MARK + b"|" + _DIGESTS_OF_0_1)]


def _starts_like(path: Path, pattern: bytes) -> bool:
    with contextlib.suppress(*_NOT_OURS):
        if path.is_file():
            with open(path, "rb") as file:
                return re.match(pattern, file.read(8192)) is not None
    return False


def unfinished_blobs(workdir: WorkDir) -> list[Path]:
    """The files and folders of copies that never finished. Those without sgate's name are of release 0.1."""
    return named_like(workdir.blobs, rf"{re.escape(UNFINISHED)}[0-9a-f]{{12}}|\.blob\.[0-9a-f]{{12}}\.tmp")


def images(workdir: WorkDir) -> list[Path]:
    """The container images, unfinished ones too. An importer's lock beside one shows that it is sgate's."""
    pattern = rf"({_IMAGE})|\.({_IMAGE})\.[0-9a-f]{{12}}\.tmp"
    names = {path: re.sub(pattern, r"\1\2", path.name) for path in named_like(workdir.images, pattern)}
    return [path for path, name in names.items() if import_lock(workdir.images, name).is_file()]
