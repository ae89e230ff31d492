"""The folders that jobs keep from run to run: what engine and runner say of them, and their archives.

Each archive is one file in the work directory's `caches`, named SCOPE-CACHE-VERSION. It is written under
another name and never changed, so nothing needs a lock.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from dataclasses import dataclass
from pathlib import Path

ARCHIVE = r"[0-9a-f]{16}-[0-9a-f]{32}-[0-9a-f]{16}"
MARK = b"sgate cache 1\n"  # starts an archive, and with its name proves that it is sgate's
UNFINISHED = ".sgate-unfinished-"
DEFAULT_LIMIT_MB = 20 * 1024
_ABANDONED_S = 3600  # an unfinished archive that has not grown for this long


@dataclass(frozen=True)
class CachePlan:
    """Which archives an attempt restores, and where it saves. A scope stands for one branch of a pipeline."""

    job: str  # a digest of what sets its caches apart from other jobs'
    reads: tuple[
        str, ...
    ] = ()  # scopes: of each cache it restores the newest archive in the first that has one
    only: tuple[str, ...] = ()  # if given, it restores just these archives
    writes: str | None = None  # a scope
    limit_bytes: int = DEFAULT_LIMIT_MB << 20  # of all archives in the work directory

    @property
    def largest_bytes(self) -> int:
        """The limit of one archive."""
        return self.limit_bytes // 2


@dataclass(frozen=True)
class CacheReport:
    """What an attempt did with its caches."""

    restored: tuple[str, ...] = ()  # the archives, by their names in the work directory's `caches`
    warnings: tuple[str, ...] = ()
    saved: tuple[str, ...] = ()  # the folders


def scope_of(archive: str) -> str:
    return archive.partition("-")[0]


def evict(folder: Path, limit_bytes: int, unused_s: float | None = None, dry_run: bool = False) -> int:
    """Remove the archives that were unused for this long, and the least recently used beyond the limit.

    Returns the bytes freed. A job that is reading one of them goes on, at worst without it.
    """
    now, total, doomed = time.time(), 0, []
    for path, status in sorted(_files(folder, ARCHIVE), key=lambda each: -each[1].st_mtime_ns):
        total += status.st_size
        is_due = total > limit_bytes or (unused_s is not None and status.st_mtime < now - unused_s)
        if is_due:
            total -= status.st_size
            doomed += [(path, status)] if _has_mark(path) else []
    unfinished = _files(folder, re.escape(UNFINISHED) + ARCHIVE)
    doomed += [(path, status) for path, status in unfinished if status.st_mtime < now - _ABANDONED_S]
    for path, _ in () if dry_run else doomed:
        path.unlink(missing_ok=True)
    return sum(status.st_size for _, status in doomed)


def _files(folder: Path, pattern: str) -> list[tuple[Path, os.stat_result]]:
    found = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for path in (folder / name for name in os.listdir(folder) if re.fullmatch(pattern, name)):
            with contextlib.suppress(OSError):
                found.append((path, path.lstat()))
    return [(path, status) for path, status in found if stat.S_ISREG(status.st_mode)]


def _has_mark(path: Path) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(len(MARK)) == MARK
    return False
