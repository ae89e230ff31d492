"""Tells which containers belong to Slurm jobs that have ended.

At a cancel, a time limit or a preemption, Slurm may kill a container's node task before that has cleaned up.
So a container's name holds its job, and a later attempt on the node removes it.
"""

from __future__ import annotations

import os
import re
import subprocess
import zlib
from collections.abc import Sequence

from sgate.protocol.environment import without_slurm_job

_TIMEOUT_S = 20


def job_suffix(job_id: str) -> str:
    """What names a job of this cluster in a container's name."""
    return f"-j{job_id}c{_cluster()}"


def of_ended_jobs(names: Sequence[str]) -> list[str]:
    """Those of the names whose job Slurm no longer lists. None, if it does not answer."""
    pattern = re.compile(rf"sgate-[0-9a-f]{{12}}-\d+-j(\d+)c{_cluster()}\b")
    jobs = {name: found[1] for name in names if (found := pattern.search(name))}
    if not set(jobs.values()) - {os.environ.get("SLURM_JOB_ID")}:
        return []
    argv = ["squeue", "--all", "--noheader", f"--user={os.getuid()}", "--format=%A"]
    try:
        said = subprocess.check_output(
            argv, env=without_slurm_job(os.environ), stderr=subprocess.DEVNULL, text=True, timeout=_TIMEOUT_S
        )
    except (OSError, subprocess.SubprocessError):
        return []
    if os.environ.get("SLURM_JOB_ID") not in (live := set(said.split())):  # so the list is not to be trusted
        return []
    return [name for name, job in jobs.items() if job not in live]


def _cluster() -> str:
    """A home, with enroot's data folder in it, may serve several clusters."""
    return f"{zlib.crc32(os.environ.get('SLURM_CLUSTER_NAME', '').encode()):08x}"
