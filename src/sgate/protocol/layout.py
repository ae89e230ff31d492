"""Where things lie in a cluster's work directory, and how a workspace's path looks in a built file."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmap import mmap

ALIAS = "~"  # starts the name of a folder, beside the jobs', that holds a link to a workspace
_NAME = rb"[^/\0\n]+"
SCRATCH_PATH = r"(?:/[\w.,+=@%-]+)*"  # what a scratch folder may be called; as bytes, up to 255
SCRATCH_NAME = r"sgate-([0-9a-f]{2})[0-9a-f]{10}"
_END = rb"/workspace(?![\w.-])"
_ALIAS, _ATTEMPT = ALIAS.encode() + rb"\w+", _NAME + rb"/\d+(?:/turn-\d+)?"
_BELOW_RUNS = rb"/%s/(?:%s|%s)%s" % (_NAME, _ALIAS, _ATTEMPT, _END)
_IN_SCRATCH = rb"/%s/(?:%s|%s/%s)%s" % (SCRATCH_NAME.encode(), _ALIAS, _NAME, _ATTEMPT, _END)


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
    def announcement(self) -> Path:
        """An empty file that its worker makes. One folder so tells which of a run's allocations began."""
        return self.root.parent / "started" / self.root.name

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


def new_scratch_folder(scratch: str) -> Path:
    """A path for one workspace's own folder in `scratch`.

    Its name holds the length of `scratch`, which may differ from job to job. So whoever meets such a path
    in a built file can tell where it starts.
    """
    return Path(f"{scratch}/sgate-{len(scratch):02x}{os.urandom(5).hex()}")


class Workspaces:
    """Finds the paths of workspaces in a file: those in any scratch folder, and below the given `runs`."""

    def __init__(self, runs: Iterable[str] = ()) -> None:
        # Make and Ninja escape spaces.
        tops = (rb"[\\$]? ".join(map(re.escape, os.fsencode(each).split(b" "))) for each in set(runs))
        self._patterns = [re.compile(top + _BELOW_RUNS) for top in tops]

    def find(self, data: bytes | mmap) -> list[tuple[int, int]]:
        """The start and end of each, in order."""
        spans = [match.span() for pattern in self._patterns for match in pattern.finditer(data)]
        for match in re.finditer(_IN_SCRATCH, data):
            start = match.start() - int(match[1], 16)
            if start >= 0 and re.fullmatch(SCRATCH_PATH.encode(), data[start : match.start()]):
                spans.append((start, match.end()))
        return sorted(
            (start, end) for end, start in {end: start for start, end in sorted(spans)[::-1]}.items()
        )

    def replaced(self, data: bytes, new: bytes) -> bytes:
        """The data with `new` in the place of each."""
        edges = [0, *(edge for span in self.find(data) for edge in span), len(data)]
        return new.join(data[start:end] for start, end in zip(edges[::2], edges[1::2]))


def runs_of(path: str) -> str | None:
    """The `runs` folder above a path in a workspace."""
    found = re.match(rb"(.*/runs)" + _BELOW_RUNS, os.fsencode(path))
    return found and os.fsdecode(found[1])
