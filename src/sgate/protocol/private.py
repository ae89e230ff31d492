"""Files and folders that only their owner can open, whatever the umask and the folder around them."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

_OTHERS = 0o077


def make_folder(folder: Path) -> None:
    """Make a private folder and its missing parents. One that exists keeps its mode: it may be the user's."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except FileNotFoundError:
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def opener(path: str | Path, flags: int) -> int:
    """An `opener` for `open` that creates the file with mode 0600."""
    return os.open(path, flags, 0o600)


def is_open(path: Path) -> bool:
    """Whether the path exists, and its mode lets other users in."""
    try:
        return bool(path.stat().st_mode & _OTHERS)
    except OSError:
        return False


def close(path: Path) -> None:
    """Take away other users' access to a file or folder that sgate made. A link is not followed."""
    with contextlib.suppress(OSError):  # gone, or on a disk that is read-only or has no modes
        status = path.lstat()
        if status.st_mode & _OTHERS and status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode):
            path.chmod(stat.S_IMODE(status.st_mode) & ~_OTHERS)
