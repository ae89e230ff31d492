"""The lease: a lock that lets only one process drive a run. It ends with the process, however that dies."""

from __future__ import annotations

import fcntl
import time
from pathlib import Path
from typing import BinaryIO

from sgate.protocol import locks, private


def take_lease(folder: Path, timeout_s: float = 0.5) -> BinaryIO | None:
    """An open file that holds the lease until it is closed, or None if another process has it."""
    private.make_folder(folder)
    file = open(folder / "lease", "ab", opener=private.opener)  # noqa: SIM115
    deadline = time.monotonic() + timeout_s  # `is_leased` holds the lock for an instant
    while not _lock(file, fcntl.LOCK_EX):
        if time.monotonic() >= deadline:
            file.close()
            return None
        time.sleep(0.02)
    return file


def is_leased(folder: Path) -> bool:
    """Whether some process holds the lease of this folder."""
    try:
        with open(folder / "lease", "rb") as file:
            return not _lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _lock(file: BinaryIO, kind: int) -> bool:
    return locks.lock(file, kind | fcntl.LOCK_NB, "SGATE_HOME")
