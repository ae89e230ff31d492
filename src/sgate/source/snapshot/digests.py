"""Stores files as blobs, without reading those that are unchanged since the last snapshot."""

from __future__ import annotations

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

from sgate.host.ownership import DIGESTS_MARK
from sgate.protocol import private
from sgate.protocol.blobs import Blobs
from sgate.protocol.files import write_atomically

# A file can change twice within one tick of its file system's clock, and the coarsest ticks every 2 s.
SETTLED_AFTER_NS = 2_000_000_000


class Digests:
    """A cache, on disk, from a file's identity to the digest of its blob. There is one for each `subject`.

    Each entry is true by itself, so it does no harm when concurrent processes overwrite each other.
    """

    def __init__(self, blobs: Blobs, cache_dir: Path, subject: str) -> None:
        self.blobs = blobs
        self._file = cache_dir / f"{hashlib.sha256(os.fsencode(subject)).hexdigest()[:32]}.json"
        self._before = _read_cache(self._file)
        self._now: dict[str, list[Any]] = {}  # by key: a digest and a size

    def known(self, key: str) -> str | None:
        """The digest that is cached for a key, if its blob is still in the store."""
        if key not in self._before or not self.blobs.keep(*self._before[key]):
            return None
        self._now[key] = self._before[key]
        return str(self._now[key][0])

    def add(self, key: str, path: str) -> str:
        """Store a file. `key` must change whenever the content does."""
        digest = self.blobs.add_file(path)
        self._now[key] = [digest, os.stat(path).st_size]
        return digest

    def of_file(self, path: str, status: os.stat_result) -> str:
        """The digest of a file's blob. The file is read only if its inode, size or times are new."""
        key = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"
        if time.time_ns() - status.st_ctime_ns < SETTLED_AFTER_NS:
            return self.blobs.add_file(path)
        return self.known(key) or self.add(key, path)

    def save(self) -> None:
        if self._now != self._before:
            private.make_folder(self._file.parent)
            text = json.dumps(self._now).encode()
            write_atomically(self._file, _heading(text) + b"\n" + text)


def _heading(text: bytes) -> bytes:
    return DIGESTS_MARK + hashlib.sha256(text).hexdigest().encode()


def _read_cache(path: Path) -> dict[str, list[Any]]:
    """The entries in a cache file.

    A damaged one could give a file another's content, so it counts as empty.
    """
    try:
        heading, _, text = path.read_bytes().partition(b"\n")
    except OSError:
        return {}
    return dict(json.loads(text)) if heading == _heading(text) else {}
