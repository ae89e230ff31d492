"""The lease: a lock that lets only one process drive a run. It ends with the process, however that dies."""

from __future__ import annotations

import contextlib
import fcntl
import os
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
    with contextlib.suppress(OSError):  # a run on a full disk must still be driven to its end
        os.truncate(file.fileno(), 0)
        os.write(file.fileno(), f"{os.getpid()} {os.uname().nodename}".encode())
    return file


def is_leased(folder: Path) -> bool:
    """Whether some process holds the lease of this folder."""
    try:
        with open(folder / "lease", "rb") as file:
            return not _lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def suspended_holder(folder: Path) -> int | None:
    """The process that holds the lease, if it is suspended. Only Linux tells that, of its own processes."""
    with contextlib.suppress(OSError, ValueError, IndexError):
        pid, host = (folder / "lease").read_text().split()
        state = Path(f"/proc/{int(pid)}/stat").read_bytes().rpartition(b")")[2].split()[0]
        if host == os.uname().nodename and state == b"T" and is_leased(folder):
            return int(pid)
    return None


def _lock(file: BinaryIO, kind: int) -> bool:
    return locks.lock(file, kind | fcntl.LOCK_NB, "SGATE_HOME")
