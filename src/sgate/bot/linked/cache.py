"""What the server keeps of submodules and Git LFS files from run to run, for one repository of the site."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from sgate.protocol.files import remove_tree
from sgate.protocol.private import make_folder

_DAY_S = 24 * 3600
_KEPT_S = 30 * _DAY_S


def folder_name(*key: object) -> str:
    """A name for a folder, in which nothing that a commit says can act as a path."""
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:24]


class LinkedCache:
    """Folders, by key, each with what one repository gave out. What is unused for 30 days is removed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._locks: dict[Path, threading.Lock] = {}
        self._pruned = 0.0

    @contextlib.contextmanager
    def folder(self, *key: object) -> Iterator[Path]:
        """Yield the key's folder, which no other thread has meanwhile."""
        folder = self._root / folder_name(*key)
        with self._lock:
            self._prune()
            make_folder(folder)
            os.utime(folder)
            if folder not in self._locks:
                self._locks[folder] = threading.Lock()
                for pattern in ("*.lock", "refs/**/*.lock"):  # git's, from a server that was killed
                    for left in folder.glob(pattern):
                        left.unlink(missing_ok=True)
        with self._locks[folder]:
            yield folder

    def _prune(self) -> None:
        if (now := time.time()) < self._pruned + _DAY_S:
            return
        self._pruned = now
        for folder in self._root.glob("*"):
            if folder.stat().st_mtime < now - _KEPT_S:
                remove_tree(folder)
        for file in self._root.glob("*/objects/??/??/*"):  # Git LFS files, which `touch` marks as used
            if file.stat().st_mtime < now - _KEPT_S:
                file.unlink()
