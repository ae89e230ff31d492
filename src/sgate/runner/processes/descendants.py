"""Finds and ends the processes that a command started, even those that left its process tree."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from functools import partial
from typing import Callable

from sgate.runner import clock

MARKER = "SGATE_PROCESS"  # finds what a daemon, such as Docker or slurmd, started for a command
UNKILLABLE_AFTER_S = 5  # a process that is stuck in a driver ignores SIGKILL
_PR_SET_CHILD_SUBREAPER = 36
_STATE, _PARENT, _THREADS, _BORN = 0, 1, 17, 19  # in /proc/PID/stat, after the name


def adopt_orphans() -> None:
    """Makes this process stay an ancestor of all that it starts, even of what forks twice."""
    with contextlib.suppress(ImportError):  # in a Python without ctypes, the marker has to do
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def read_proc(pid: int, name: str) -> bytes:
    """The file /proc/PID/NAME; empty if the process is gone or belongs to someone else."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def parents(born_since: int = 0) -> dict[int, int]:
    """The parent of each live process that started at or after the clock tick `born_since`."""
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        fields = _status(pid)
        # A process whose first thread has ended looks like a zombie while its other threads run.
        is_alive = len(fields) > _BORN and (fields[_STATE] != b"Z" or fields[_THREADS] != b"1")
        if is_alive and int(fields[_BORN]) >= born_since:
            found[pid] = int(fields[_PARENT])
    return found


def find(ancestor: int | None, marker: str | None, born_since: int = 0) -> set[int]:
    """The descendants of `ancestor`, and the processes whose marker starts with `marker`, with theirs."""
    children: dict[int, list[int]] = {}
    todo: list[int] = []
    wanted = f"\0{MARKER}={marker}".encode()
    for pid, parent in parents(born_since).items():
        children.setdefault(parent, []).append(pid)
        if parent == ancestor or (marker and wanted in b"\0" + read_proc(pid, "environ")):
            todo.append(pid)
    found: set[int] = set()
    while todo:
        pid = todo.pop()
        if pid not in found:
            found.add(pid)
            todo += children.get(pid, ())
    return found


def end(marker: str | None, grace_s: float, pause: Callable[[float], object] = time.sleep) -> None:
    """Ends this process's descendants and the marked processes: SIGTERM, then SIGKILL after `grace_s`."""
    started = clock.now()
    # Older ones cannot be ours, and reading the variables of one that is stuck in a driver may block.
    find_ours = partial(find, os.getpid(), marker, int(_status(os.getpid())[_BORN]))
    living = find_ours()
    _signal(living, signal.SIGTERM, signal.SIGCONT)
    while living and (waited_s := clock.now() - started) < grace_s + UNKILLABLE_AFTER_S:
        if waited_s >= grace_s:
            _signal(living, signal.SIGKILL)
        pause(min(0.1, 0.005 + waited_s / 2))
        living = find_ours()


def _status(pid: int) -> list[bytes]:
    return read_proc(pid, "stat").rpartition(b") ")[2].split(b" ", _BORN + 1)


def _signal(pids: set[int], *signals: int) -> None:
    for pid in sorted(pids):
        for number in signals:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
