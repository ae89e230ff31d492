"""Frees disk in a work directory, which several state folders and the user's own files may share."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from sgate.host import ownership
from sgate.host.permissions import claim_blobs
from sgate.protocol import private
from sgate.protocol.files import remove_tree
from sgate.protocol.full_disk import file_stats
from sgate.protocol.layout import WorkDir

GRACE_S = 3600  # a blob this fresh may belong to a run that has not pinned it yet
_RUN_KEY = r"\d+-\w+"


def pin(workdir: WorkDir, run_key: str, digest: str, is_tree: bool = True) -> None:
    """Keep a blob, or a tree and all in it, for as long as the run's folder exists."""
    folder = workdir.runs / run_key / (ownership.TREE_PINS if is_tree else ownership.BLOB_PINS)
    private.make_folder(folder)
    (folder / digest).touch(0o600)


def remove_runs(workdir: WorkDir, run_keys: list[str], dry_run: bool) -> int:
    """Remove these runs' folders, and every blob that no other run needs. Returns the bytes freed.

    A key is random and comes from the state folder, which proves whose the run's folder is.
    """
    keys = {key for key in run_keys if re.fullmatch(_RUN_KEY, key)}
    released = ownership.stored_by_runs(workdir, keys).loose
    if not dry_run:
        claim_blobs(workdir, released)
    freed = sum(_remove(workdir.runs / key, dry_run) for key in keys)
    others = {folder.name for folder in ownership.named_like(workdir.runs, _RUN_KEY, links=True)} - keys
    needed, needed_packs = ownership.stored_by_runs(workdir, others)
    unneeded = ((digest, path) for digest, path in ownership.blob_paths(workdir) if digest not in needed)
    stale = ((digest, path) for digest, path in unneeded if _is_unused(path, GRACE_S))
    blobs = (path for digest, path in stale if ownership.is_blob(path, digest, digest in released))
    recipes = [path for path in ownership.recipes(workdir) if path.name not in needed]
    packs = [path for path in ownership.packs(workdir) if path.name not in needed_packs]
    unused = [*blobs, *packs, *recipes, *ownership.unfinished_blobs(workdir)]
    return freed + remove_unused(unused, GRACE_S, dry_run)


def remove_images(workdir: WorkDir, unused_s: float, dry_run: bool) -> int:
    """Remove the container images that were unused for this long. Returns the bytes freed.

    Each use touches an image. Lock files stay, since an importer may hold one.
    """
    return remove_unused(ownership.images(workdir), unused_s, dry_run)


def remove_unused(paths: Iterable[Path], unused_s: float, dry_run: bool) -> int:
    """Remove the paths that were unchanged for this long. Returns the bytes freed.

    The caller must have proved that they are sgate's.
    """
    return sum(_remove(path, dry_run) for path in paths if _is_unused(path, max(unused_s, GRACE_S)))


def _is_unused(path: Path, for_s: float) -> bool:
    times = [status.st_mtime for status in file_stats(path)]
    with contextlib.suppress(FileNotFoundError):
        return max([path.lstat().st_mtime, *times]) < _now_on(path.parent) - for_s
    return False


def _now_on(folder: Path) -> float:
    """The earlier of this host's time and that of a folder's file server, by which its files are dated."""
    with contextlib.suppress(OSError):
        os.utime(folder)
        return min(time.time(), folder.stat().st_mtime)
    return time.time()


def _remove(path: Path, dry_run: bool) -> int:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return 0
    if stat.S_ISDIR(status.st_mode):
        size = sum(inner.st_size for inner in file_stats(path) if inner.st_nlink == 1)
        if not dry_run:
            remove_tree(path)
        return size
    if not stat.S_ISREG(status.st_mode):
        return 0
    if not dry_run:
        path.unlink(missing_ok=True)
    return status.st_size
