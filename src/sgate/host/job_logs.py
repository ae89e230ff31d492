"""Finds the logs of the attempts that one of sgate's own Slurm jobs ran."""

from __future__ import annotations

from pathlib import Path

from sgate.protocol.allocation import read_claim
from sgate.protocol.layout import AllocationDir, AttemptDir


def attempt_logs(folder: AllocationDir, job_id: str) -> list[Path]:
    """The logs of the attempts that the job claimed or, without any, what its batch script printed."""
    folders = sorted(folder.root.parent.parent.glob("[!.]*/*"))
    attempts = (each for each in map(AttemptDir, folders) if each.claim.is_symlink())
    logs = [each.log for each in attempts if read_claim(each.claim).job_id == job_id]
    return logs or [folder.scheduler_output(job_id)]
