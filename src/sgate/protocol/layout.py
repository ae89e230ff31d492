"""Where things lie in a cluster's work directory, and how a workspace's path looks in a built file."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

ALIAS = "~"  # starts the name of a folder, beside the jobs', that holds a link to a workspace
_NAME = rb"[^/\0\n]+"
_BELOW_RUNS = rb"/%s/(?:%s\w+|%s/\d+(?:/turn-\d+)?)/workspace(?![\w.-])" % (_NAME, ALIAS.encode(), _NAME)


def import_lock(images: Path, subject: str) -> Path:
    """The lock file, in the folder of images, that is held while `subject` is imported."""
    return images / f"{hashlib.sha256(subject.encode()).hexdigest()[:16]}.lock"


@dataclass(frozen=True)
class WorkDir:
    """The paths in sgate's work directory, which a cluster's login node and compute nodes share."""

    root: Path

    @property
    def blobs(self) -> Path:
        return self.root / "blobs"

    @property
    def caches(self) -> Path:
        return self.root / "caches"

    @property
    def images(self) -> Path:
        return self.root / "images"

    @property
    def queues(self) -> Path:
        return self.root / "queues"

    @property
    def runners(self) -> Path:
        return self.root / "runners"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    def attempt(self, run_key: str, job: str, number: int) -> AttemptDir:
        return AttemptDir(self.runs / run_key / job / str(number))

    def allocation(self, run_key: str, number: int) -> AllocationDir:
        return AllocationDir(self.runs / run_key / ".allocations" / str(number))  # no job has such a name


@dataclass(frozen=True)
class ClaimedDir:
    """The paths that the folders of attempts and of allocations have in common."""

    root: Path

    @property
    def claim(self) -> Path:
        """A link that serves as a lock: whoever makes it does the work, and all others leave that alone."""
        return self.root / "claim"

    @property
    def progress(self) -> Path:
        return self.root / "progress.json"

    @property
    def end(self) -> Path:
        return self.root / "end.json"

    def scheduler_output(self, job_id: str) -> Path:
        """What the scheduler, or a runner that crashed, printed."""
        return self.root / f"scheduler-{job_id}.out"


@dataclass(frozen=True)
class AllocationDir(ClaimedDir):
    """The paths in one allocation's folder, `runs/RUN/.allocations/NUMBER`."""

    @property
    def offers(self) -> Path:
        return self.root / "offers.json"

    @property
    def token(self) -> str:
        """The end of the folder's path, by which the allocation's jobs are known in the scheduler."""
        return "/".join(self.root.parts[-3:])

    def attempt(self, job: str, number: int) -> AttemptDir:
        """The folder of an attempt of the same run."""
        return AttemptDir(self.root.parent.parent / job / str(number))


@dataclass(frozen=True)
class AttemptDir(ClaimedDir):
    """The paths in one attempt's folder, `runs/RUN/JOB/NUMBER`.

    The engine writes `spec` and `private`, the worker `claim` and `end`, and the runner the rest.
    """

    @property
    def spec(self) -> Path:
        return self.root / "spec.json"

    @property
    def private(self) -> Path:
        """The attempt's secrets, with mode 0600. The runner deletes the file once it is read."""
        return self.root / "private.json"

    @property
    def result(self) -> Path:
        return self.root / "result.json"

    @property
    def log(self) -> Path:
        """The attempt's log: lines of `2026-01-31T12:00:00.000Z [STEP] TEXT`, only ever appended."""
        return self.root / "log"

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def exchange(self) -> Path:
        """A folder for scripts and outputs that every node and container sees.

        Removed with the attempt's end.
        """
        return self.root / "exchange"

    @property
    def job(self) -> Path:
        """The job's folder, with what all its attempts share."""
        return self.root.parent

    def service_log(self, name: str) -> Path:
        """One service's lines of `log`."""
        return self.root / f"service-{name}.log"


def any_workspace(runs: str) -> re.Pattern[bytes]:
    """A pattern for the top of every workspace in `runs`, also with spaces escaped as by Make and Ninja."""
    return re.compile(rb"[\\$]? ".join(map(re.escape, os.fsencode(runs).split(b" "))) + _BELOW_RUNS)


def runs_of(path: str) -> str | None:
    """The `runs` folder above a path in a workspace."""
    found = re.match(rb"(.*/runs)" + _BELOW_RUNS, os.fsencode(path))
    return found and os.fsdecode(found[1])
