"""Tells whether the disk of a workspace is full, and how much of it the workspace took, and frees that."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sgate.protocol.files import NO_ROOM, remove_tree, temporary_beside, write_atomically

_NEARLY_FULL = 20  # one part in so many is free
_ENOUGH_BYTES, _ENOUGH_FILES = 1 << 30, 10_000


@dataclass(frozen=True)
class FullDisk:
    """What a workspace took of a disk that ran out of bytes or of inodes."""

    taken: int
    total: int  # 0 if a quota ran out, whose size is unknown
    of_files: bool = False
    node: str = ""  # for a scratch disk

    @property
    def is_its_own_doing(self) -> bool:
        return 0 < self.total < 2 * self.taken


def measure(workspace: Path) -> FullDisk | None:
    """None if the disk has room, or cannot be asked."""
    with contextlib.suppress(OSError):
        disk = os.statvfs(workspace.parent)
        if disk.f_files and disk.f_favail <= min(disk.f_files / _NEARLY_FULL, _ENOUGH_FILES):
            return FullDisk(sum(1 for _ in workspace.rglob("*")), disk.f_files, of_files=True)
        total = disk.f_blocks * disk.f_frsize
        is_full = total and disk.f_bavail * disk.f_frsize <= min(total / _NEARLY_FULL, _ENOUGH_BYTES)
        if is_full or _refuses_files(workspace.parent):
            return FullDisk(sum(status.st_size for status in file_stats(workspace)), total if is_full else 0)
    return None


def remove_workspaces(attempt: Path) -> None:
    """Removes the workspaces in an attempt's folder, with those of its turns."""
    for folder in (*attempt.glob("workspace*"), *attempt.glob("turn-*")):
        remove_tree(folder)


def file_stats(folder: Path) -> Iterator[os.stat_result]:
    """The status of each file below a folder, but for those on other disks."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not os.path.ismount(f"{parent}/{name}")]
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                yield Path(parent, name).lstat()


def _refuses_files(folder: Path) -> bool:
    try:
        write_atomically(probe := temporary_beside(folder / "probe"), "probe")
        probe.unlink()
    except OSError as error:
        return error.errno in NO_ROOM
    return False
