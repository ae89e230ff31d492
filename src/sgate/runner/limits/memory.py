"""Reads memory control groups, of version 1 or 2: the job's peak use, and out-of-memory kills."""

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

from sgate.protocol.log_format import MEMORY_KILL_TAG
from sgate.runner import clock

_VERSIONS = (
    (1, r"^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)", "sys/fs/cgroup/memory"),
    (2, r"^0::(.*)", "sys/fs/cgroup"),
)
_LATE_S = 2  # how long after a group's removal its alarm may still ring
_NEAR_LIMIT = 0.9
POLL_S = 0.25


def memory_used_mb(is_step: bool = False) -> int:
    """The peak memory use on the first node: of Slurm's group for the attempt, or of the largest process."""
    group = step_group() if is_step else job_group()
    return ((group and group.peak_bytes()) or largest_child_bytes()) >> 20


def stayed_far_below_limit() -> bool:
    """Whether a kill in this job step must have had another cause, such as others' files in memory."""
    group = step_group()
    peak_bytes = group and group.peak_bytes()
    return bool(group and peak_bytes and peak_bytes < _NEAR_LIMIT * group.limit_bytes())


def watch_memory() -> int:
    """The node task that watches for kills on the other nodes, for `MemoryWatch`.

    It prints one word when it has begun, and another if there was a kill.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if job := job_group():
        kills = JobKills(job, since_now=True)
        kills.seen()
        print("watching", flush=True)
        while not kills.seen() and not signal.sigtimedwait([signal.SIGTERM], POLL_S):
            pass
        if kills.seen_in_the_end():
            print(MEMORY_KILL_TAG, flush=True)
    return 0


def job_group() -> Cgroup | None:
    group = own_group()
    return group and group.of_slurm_job()


def step_group() -> Cgroup | None:
    group = own_group()
    return group and group.of_slurm_step()


def largest_child_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10


class Cgroup(NamedTuple):
    """A memory control group, by its folder under `top`, where the hierarchy is mounted."""

    folder: Path
    version: int
    top: Path

    def of_slurm_step(self) -> Cgroup | None:
        """The group at or above this one that holds all of the job step."""
        steps = (folder for folder in (self.folder, *self.folder.parents) if folder.name.startswith("step_"))
        return next((self._replace(folder=step) for step in steps if self.top in step.parents), None)

    def of_slurm_job(self) -> Cgroup | None:
        """The group above this one that holds all steps of the job."""
        step = self.of_slurm_step()
        return step and step._replace(folder=step.folder.parent)

    def peak_bytes(self) -> int | None:
        return _number(self.folder / ("memory.peak" if self.version == 2 else "memory.max_usage_in_bytes"))

    def limit_bytes(self) -> int:
        """The least of its own limit, those above it, and the machine's memory."""
        name = "memory.max" if self.version == 2 else "memory.limit_in_bytes"
        limits = (_number(folder / name) for folder in (self.folder, *self.folder.parents))
        return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *filter(None, limits)])

    def kills(self) -> int:
        """The number of out-of-memory kills. Only version 2 includes the groups below, even removed ones."""
        name = "memory.events" if self.version == 2 else "memory.oom_control"
        return _number(self.folder / name, "oom_kill ") or 0


def own_group(root: Path = Path("/")) -> Cgroup | None:
    """This process's memory control group, if it has one."""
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
    """Detects out-of-memory kills in the group of a Slurm job, or of one step, on this node.

    With version 1, `seen` must be called now and then. There a step's counter is removed with its group, a
    moment after the kill, so an alarm (an eventfd) is set on each group too.
    """

    def __init__(self, job: Cgroup, since_now: bool = False) -> None:
        self._job = job
        self._earlier = job.kills() if since_now else 0  # those of attempts that had the allocation before
        self._alarms: dict[Path, int] = {}
        self._rings: Counter[Path] = Counter()
        self._removed_at: dict[Path, float] = {}
        self._seen = False
        self._on_node_before = _kills_on_node()

    def seen_in_the_end(self) -> bool:
        """Like `seen`, for the last call.

        One alarm from a group that was just removed may mean a kill, or only the removal. If the node had a
        kill, this waits for a second alarm.
        """
        if not self.seen() and self._removed_at and _kills_on_node() != self._on_node_before:
            time.sleep(_LATE_S)
        return self.seen()

    def seen(self) -> bool:
        """Whether there has been a kill so far."""
        if self._job.version == 2:
            return self._job.kills() > self._earlier
        self._read_alarms()
        for parent, _, _ in os.walk(self._job.folder):
            folder = Path(parent)
            self._seen |= self._job._replace(folder=folder).kills() > self._earlier * (
                folder == self._job.folder
            )
            if folder not in self._alarms and (alarm := _set_alarm(folder)) is not None:
                self._alarms[folder] = alarm
        return self._seen

    def close(self) -> None:
        while self._alarms:
            os.close(self._alarms.popitem()[1])

    def _read_alarms(self) -> None:
        """Counts each group's alarms. One, a little late, comes from the group's removal and is no kill."""
        for folder, alarm in list(self._alarms.items()):
            with contextlib.suppress(BlockingIOError):
                self._rings[folder] += int.from_bytes(os.read(alarm, 8), sys.byteorder)
            is_removed = not folder.exists()
            self._seen |= self._rings[folder] > is_removed
            now = clock.now()
            if is_removed and now > self._removed_at.setdefault(folder, now) + _LATE_S:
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
