"""Asks Slurm whether it is preempting this job.

With a grace time, Slurm sends SIGTERM to the job's steps and not to its batch script, and lets the job end as
FAILED or COMPLETED. A program that catches the signal may exit with any code. Only the job's `PreemptTime`
tells, which Slurm sets before it sends anything.
"""

from __future__ import annotations

import os
import re

from sgate.protocol.allocation import PREEMPTIBLE

PATTERN = "(^| )PreemptTime=[0-9]"  # in the output of `scontrol show job`
_TIMEOUT_S = 10


def is_possible() -> bool:
    """Whether the cluster preempts jobs like this one. Elsewhere the controller is spared the questions."""
    return PREEMPTIBLE in os.environ


def has_begun() -> bool:
    """Whether Slurm says that the job is preempted. Without an answer, it is not."""
    if not (job_id := os.environ.get("SLURM_JOB_ID")):
        return False
    from sgate.runner.processes.system_tool import run_tool

    reply = run_tool(["scontrol", "show", "job", job_id], _TIMEOUT_S)
    return bool(re.search(PATTERN, reply.output.partition("Comment=")[0]))
