"""Classifies sbatch's errors: a request that can never run, one that must wait, or no answer at all."""

from __future__ import annotations

import re

from sgate.cluster.scheduler import SUBMIT_LIMIT, SubmissionRefused
from sgate.cluster.transport.interface import NoAnswer
from sgate.host.commands import NOT_FOUND, TIMED_OUT, Completed
from sgate.model.verdict import Category

NO_SUCH_NODES = "no-such-nodes"
CLOSED = "closed"

_NO_ANSWER = re.compile(
    r"timed out|unable to contact|zero bytes were|connection (refused|reset)|transport endpoint|munge|"
    r"authentication|standby mode|unexpected message|i/o error writing|communication|slurmdbd|"
    r"no route to host|persistent connection|missing socket|message (send|receive) failure|"
    r"insane message|broken pipe|rate limit exceeded, please retry",
    re.IGNORECASE,
)
# One message about "accounting/QOS policy" covers both a full quota and an impossible request.
# Only the reason on the line before it tells them apart.
_SUBMIT_LIMIT = re.compile(
    r"(Max|Grp)Submit|temporarily (unavailable|unable)|queue (is )?full|MaxJobCount|create job record"
)
_NOT_NOW = re.compile(r"Required (partition|node) not available|not available now|nodes are busy")


def refusal(answer: Completed) -> SubmissionRefused | NoAnswer:
    """The exception that a failed sbatch call stands for."""
    lines = (line.removeprefix("sbatch: ").removeprefix("error: ") for line in answer.error_text.splitlines())
    said = "; ".join(line for line in lines if line.strip() and not line.startswith('Try "'))
    if answer.returncode == NOT_FOUND:
        fix = "Load Slurm's tools, name a login node with `ssh` in the site file, or use --cluster local."
        return SubmissionRefused(Category.CONFIG, "no-slurm", f"Slurm is not there: {said}.", fix)
    reason = f"Slurm refused the job: {said}."
    if _SUBMIT_LIMIT.search(said):
        fix = "Lower `max_jobs` in the site file, or wait."
        return SubmissionRefused(Category.CAPACITY, SUBMIT_LIMIT, reason, fix)
    if answer.returncode == TIMED_OUT or answer.returncode < 0 or _NO_ANSWER.search(said):
        return NoAnswer(f"Slurm does not answer: {said}")
    if _NOT_NOW.search(said):
        return SubmissionRefused(Category.CAPACITY, CLOSED, reason, "Wait, or list another `partition`.")
    kind = NO_SUCH_NODES if "node configuration is not available" in said else "refused"
    fix = "Correct the stage's resources; `sgate plan` shows the request."
    return SubmissionRefused(Category.CONFIG, kind, reason, fix)
