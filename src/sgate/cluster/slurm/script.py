"""Builds the sbatch options and the batch script of a submission."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence

from sgate.cluster.scheduler import Launch, Submission
from sgate.host.folders import batch_environment_file
from sgate.protocol.environment import LOGIN_ACCESS

# Slurm starts the next singleton as soon as a cancelled one is COMPLETING, while its processes still run.
_AWAIT_LAST_HOLDER = """\
while ((SECONDS < 300)) && squeue --me -n "$SLURM_JOB_NAME" -t COMPLETING -o %T | grep -q COMPLETING; do
    sleep 1
done"""


def resource_options(submission: Submission) -> list[str]:
    """The options that say what to allocate, for `sbatch --test-only` or srun.

    A site that wants a prefix in the job's name would refuse these calls too without it.
    """
    name = submission.job_prefix and f"{submission.job_prefix}sgate-probe"
    return [*_request_options(submission), *_options({"job-name": name})]


def _request_options(submission: Submission) -> list[str]:
    wanted = submission.resources
    values = {
        "partition": ",".join(wanted.partitions),
        "account": wanted.account,
        "qos": wanted.qos,
        "constraint": wanted.constraint,
        "nodes": wanted.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": wanted.cpus,
        "mem": None if wanted.memory_mb is None else f"{wanted.memory_mb}M",
        "time": submission.names_limit and submission.limit_s and math.ceil(submission.limit_s / 60),
        "comment": not _own_values(submission, "--comment") and submission.comment,
    }
    # The last of two equal options wins, so these include the stage's own.
    merged = {
        "gres": submission.gres and ",".join([submission.gres, *_own_values(submission, "--gres")]),
        "exclude": ",".join(submission.exclude),
        "nodelist": ",".join(submission.nodelist),
    }
    # If the stage's last option lacks its value, it swallows the next word. Give it a spare one.
    own = [*wanted.sbatch, *["--no-requeue"] * any("=" not in last for last in wanted.sbatch[-1:])]
    return [*_options(values), *["--exclusive"] * wanted.exclusive, *own, *_options(merged)]


def all_options(submission: Submission, launch: Launch) -> list[str]:
    """The options for sbatch: the resources, and the job's name, lock, folder and environment."""
    dependencies = [*_own_values(submission, "--dependency"), "singleton"]
    values = {
        "job-name": _job_name(submission, launch),
        "dependency": submission.lock and ",".join(dependencies),
        "chdir": launch.folder.root,
        "output": launch.folder.scheduler_output("%j").name,
        # By default sbatch writes all the caller's variables to the controller's disk. --export=NONE
        # prevents that too, but starts a login shell on the node for each job, and holds the job if it fails.
        "export-file": batch_environment_file(launch.folder),
        # All that is left beside the file: sbatch has dropped the caller's. Without it, 26.05 drops the file.
        "export": "ALL",
    }
    has_comment = submission.comment or _own_values(submission, "--comment")
    comment = _options({"comment": not has_comment and f"sgate:{launch.folder.token}"})
    # A requeue by Slurm would collide with sgate's own retry.
    return [*comment, *_request_options(submission), *_options(values), "--no-requeue"]


def batch_script(submission: Submission, launch: Launch, habits: Sequence[str] = ()) -> str:
    """The script that sbatch is given. `habits` are the variables that tell the runner about the site.

    It lists the options only in a comment, for readers. They go on the command line, where nothing can
    override them.
    """
    options = (shlex.quote(option).replace("\n", " ") for option in all_options(submission, launch))
    lines = ["#!/bin/bash", "# Submitted with:", *(f"#   {each}" for each in options)]
    name = shlex.quote(_job_name(submission, launch))
    lines.append(f"export SLURM_JOB_NAME={name}")  # --export-file drops it
    lines.append(f"unset {' '.join(LOGIN_ACCESS)}")  # without --export-file, sbatch passes them on
    lines += (f"export {name}=1" for name in habits)
    if submission.lock:
        lines.append(_AWAIT_LAST_HOLDER)
    return "\n".join([*lines, launch.command, ""])


def _job_name(submission: Submission, launch: Launch) -> str:
    """The Slurm job's name. Jobs with one lock share it, since Slurm runs such singletons in turn."""
    return submission.job_prefix + (f"sgate-lock-{submission.lock}" if submission.lock else launch.name)


def _own_values(submission: Submission, option: str) -> list[str]:
    return [word.partition("=")[2] for word in submission.resources.sbatch if word.startswith(f"{option}=")]


def _options(values: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]
