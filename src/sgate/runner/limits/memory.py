"""Reads this process's memory control group, of version 1 or 2, and counts the kernel's kills in it."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

_VERSIONS = (
    (1, r"^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)", "sys/fs/cgroup/memory"),
    (2, r"^0::(.*)", "sys/fs/cgroup"),
)
_LATE_S = 2


KILL_TAG = "memory-kill"  # a step that is recorded only if there was one
POLL_S = 0.25


def memory_used_mb() -> int:
    """On the first node: the peak of Slurm's group for the job, or else that of the largest process."""
    job = job_group()
    return ((job and job.peak_bytes()) or largest_child_bytes()) >> 20


def watch_memory() -> int:
    """The chore for the other nodes. It prints a word when it has begun, and another if there was a kill."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if job := job_group():
        kills = JobKills(job)
        kills.seen()
        print("watching", flush=True)
        while not kills.seen() and not signal.sigtimedwait([signal.SIGTERM], POLL_S):
            pass
        if kills.seen_in_the_end():
            print(KILL_TAG, flush=True)
    return 0


def job_group() -> Cgroup | None:
    group = own_group()
    return group and group.of_slurm_job()


def largest_child_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10


class Cgroup(NamedTuple):
    folder: Path
    version: int
    top: Path

    def of_slurm_job(self) -> Cgroup | None:
        """The group above this one that holds all steps of the job."""
        steps = (each for each in (self.folder, *self.folder.parents) if each.name.startswith("step_"))
        return next((self._replace(folder=step.parent) for step in steps if self.top in step.parents), None)

    def peak_bytes(self) -> int | None:
        return _number(self.folder / ("memory.peak" if self.version == 2 else "memory.max_usage_in_bytes"))

    def limit_bytes(self) -> int:
        """The least of its own limit, those above it, and the machine's memory."""
        name = "memory.max" if self.version == 2 else "memory.limit_in_bytes"
        limits = (_number(each / name) for each in (self.folder, *self.folder.parents))
        return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *filter(None, limits)])

    def kills(self) -> int:
        """Version 2 counts those of the groups below it too, even removed ones. Version 1 does not."""
        name = "memory.events" if self.version == 2 else "memory.oom_control"
        return _number(self.folder / name, "oom_kill ") or 0


def own_group(root: Path = Path("/")) -> Cgroup | None:
    with contextlib.suppress(OSError):
        listing = (root / "proc/self/cgroup").read_text()
        for version, pattern, mount in _VERSIONS:
            if found := re.search(pattern, listing, re.MULTILINE):
                top = root / mount
                folder = top / found[1].lstrip("/")
                if not folder.is_dir():  # a container is shown only its own group
                    folder = top
                while version == 2 and folder != top and not (folder / "memory.events").exists():
                    folder = folder.parent
                return Cgroup(folder, version, top)
    return None


class JobKills:
    """The kills in a Slurm job's group on this node. With version 1, `seen` must be called now and then.

    There a step's counter goes with its group, a moment after the kill. So each group's alarm is set too.
    """

    def __init__(self, job: Cgroup) -> None:
        self._job = job
        self._alarms: dict[Path, int] = {}
        self._rings: Counter[Path] = Counter()
        self._removed_at: dict[Path, float] = {}
        self._seen = False
        self._on_node_before = _kills_on_node()

    def seen_in_the_end(self) -> bool:
        """One ring of a group that was just removed may be either. If the node had a kill, wait for more."""
        if not self.seen() and self._removed_at and _kills_on_node() != self._on_node_before:
            time.sleep(_LATE_S)
        return self.seen()

    def seen(self) -> bool:
        if self._job.version == 2:
            return self._job.kills() > 0
        self._hear_alarms()
        for parent, _, _ in os.walk(self._job.folder):
            folder = Path(parent)
            self._seen |= self._job._replace(folder=folder).kills() > 0
            if folder not in self._alarms and (alarm := _set_alarm(folder)) is not None:
                self._alarms[folder] = alarm
        return self._seen

    def close(self) -> None:
        while self._alarms:
            os.close(self._alarms.popitem()[1])

    def _hear_alarms(self) -> None:
        """An alarm also rings once, a little late, when its group is removed."""
        for folder, alarm in list(self._alarms.items()):
            with contextlib.suppress(BlockingIOError):
                self._rings[folder] += int.from_bytes(os.read(alarm, 8), sys.byteorder)
            is_removed = not folder.exists()
            self._seen |= self._rings[folder] > is_removed
            if (
                is_removed
                and time.monotonic() > self._removed_at.setdefault(folder, time.monotonic()) + _LATE_S
            ):
                os.close(self._alarms.pop(folder))
                del self._rings[folder], self._removed_at[folder]


def _set_alarm(folder: Path) -> int | None:
    """An eventfd that counts the times when the group runs out of memory. Anyone may ask for one."""
    alarm = -1
    try:
        import ctypes  # os.eventfd needs Python 3.10

        alarm = ctypes.CDLL(None).eventfd(0, os.O_NONBLOCK | os.O_CLOEXEC)
        with (
            open(folder / "memory.oom_control") as control,
            open(folder / "cgroup.event_control", "w") as events,
        ):
            events.write(f"{alarm} {control.fileno()}")
    except (OSError, ImportError):
        if alarm >= 0:
            os.close(alarm)
        return None
    return int(alarm)


def _kills_on_node() -> int | None:
    return _number(Path("/proc/vmstat"), "oom_kill ")


def _number(path: Path, label: str = "") -> int | None:
    with contextlib.suppress(OSError):
        if found := re.search(rf"^{label}(\d+)$", path.read_text(), re.MULTILINE):
            return int(found[1])
    return None
