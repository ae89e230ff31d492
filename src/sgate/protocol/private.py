"""Files and folders that only their owner can open, whatever the umask and the folder around them."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

_OTHERS = 0o077


def make_folder(folder: Path) -> None:
    """With its missing parents. A folder that exists keeps its mode: it may be the user's own."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except FileNotFoundError:
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def opener(path: str | Path, flags: int) -> int:
    """For `open`."""
    return os.open(path, flags, 0o600)


def is_open(path: Path) -> bool:
    """Whether it is there, and its mode lets others in."""
    try:
        return bool(path.stat().st_mode & _OTHERS)
    except OSError:
        return False


def close(path: Path) -> None:
    """Shut others out of something that sgate made. A link is not followed."""
    with contextlib.suppress(OSError):  # gone, or on a disk that is read-only or has no modes
        status = path.lstat()
        if status.st_mode & _OTHERS and status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode):
            path.chmod(stat.S_IMODE(status.st_mode) & ~_OTHERS)
