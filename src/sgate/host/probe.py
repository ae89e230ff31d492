"""What `sgate doctor` looks at on a host: file locks, and the disk of the workspace.

Doctor's jobs have a copy of this file as their source, and run it. So it imports nothing of sgate.
"""

from __future__ import annotations

import fcntl
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

PEER_TIMEOUT_S = 60
NOT_EXCLUSIVE = "a second lock was granted"
_MARKER = "written-on-the-first-node"


def make_folder(root: Path) -> Path:
    """A new folder in the work directory, in which the nodes meet and leave their reports."""
    return Path(tempfile.mkdtemp(prefix=".doctor-", dir=root))


def read_reports(folder: Path) -> dict[str, dict[str, Any]]:
    """The nodes' reports, by `JOB.RANK`."""
    names = (name for name in os.listdir(folder) if name.endswith(".json"))
    return {name[: -len(".json")]: json.loads((folder / name).read_bytes()) for name in names}


def lock_problem(folder: Path) -> str | None:
    """Why locks do not work in a folder, between processes of this host; None if they do."""
    with tempfile.NamedTemporaryFile(prefix=".lock-", dir=folder) as one, open(one.name, "ab") as other:
        try:
            _lock(one)
            return NOT_EXCLUSIVE if _lock(other) else None
        except OSError as error:
            return f"flock: {error.strerror}"


def file_system(path: str, mounts: str) -> str:
    """The type of the file system that holds a real path, by the text of /proc/mounts."""
    rows = (line.split() for line in mounts.splitlines())
    kinds = {row[1].replace("\\040", " ").rstrip("/") + "/": row[2] for row in rows if len(row) > 2}
    return kinds.get(max(filter(f"{path}/".startswith, kinds), key=len, default=""), "unknown")


def _lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _look(folder: Path) -> dict[str, Any]:
    here = os.path.realpath(".")
    disk = os.statvfs(here)
    return {
        "node": os.environ["SGATE_NODE"],
        "lock_problem": lock_problem(folder),
        "file_system": file_system(here, Path("/proc/mounts").read_text("utf-8", "replace")),
        "free_bytes": disk.f_bavail * disk.f_frsize,
        "free_inodes": disk.f_favail if disk.f_files else None,  # some file systems do not count them
        "beside_workdir": os.stat(here).st_dev == folder.stat().st_dev,
    }


def _wait_for(path: Path) -> None:
    deadline = time.monotonic() + PEER_TIMEOUT_S
    while path.name not in os.listdir(path.parent):  # NFS remembers a missing name until its folder is listed
        if time.monotonic() > deadline:
            sys.exit(f"What the other node wrote in {path.parent} did not show in {PEER_TIMEOUT_S} seconds.")
        time.sleep(0.1)


def main(folder: Path, job: str) -> None:
    """Reports on this node. Of two, the first holds a lock while the second tries to take it."""
    rank, are_two = os.environ.get("SGATE_RANK", "0"), "," in os.environ["SGATE_NODES"]
    report = _look(folder)
    with open(folder / f"{job}.lock", "ab") as shared:
        if are_two and rank == "0":
            Path(_MARKER).touch()
            report["holds_lock"] = not report["lock_problem"] and _lock(shared)
            (folder / f"{job}.held").touch()
            _wait_for(folder / f"{job}.1.json")
        elif are_two:
            _wait_for(folder / f"{job}.held")
            report["holds_lock"] = not report["lock_problem"] and _lock(shared)
            report["sees_first"] = _MARKER in os.listdir(".")
    (folder / f"{job}.{rank}").write_text(json.dumps(report), "ascii")
    os.rename(folder / f"{job}.{rank}", folder / f"{job}.{rank}.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
