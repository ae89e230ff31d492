"""Finds out whether the work directory is full, and how much of it an attempt's workspace takes."""

from __future__ import annotations

import contextlib
import os
import shutil

from sgate.protocol.layout import AttemptDir


def measure(folder: AttemptDir) -> tuple[int, ...]:
    """The bytes of the workspace and of its whole file system, if that is full. Else nothing."""
    if not folder.root.is_absolute():  # the attempt never got a folder
        return ()
    usage, taken = shutil.disk_usage(folder.root), 0
    if usage.free > min(usage.total / 20, 1 << 30):
        return ()
    for parent, folders, names in os.walk(folder.workspace):
        folders[:] = [name for name in folders if not os.path.ismount(f"{parent}/{name}")]
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                taken += os.lstat(f"{parent}/{name}").st_size
    return taken, usage.total
