"""The sbatch options and batch script of a request."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping

from sgate.cluster.scheduler import Launch, Submission
from sgate.host.workdir import batch_environment_file
from sgate.protocol.environment import LOGIN_ACCESS

# Slurm starts the next singleton as soon as a cancelled one is COMPLETING, while its processes still run.
_AWAIT_LAST_HOLDER = """\
while ((SECONDS < 300)) && squeue --me -n "$SLURM_JOB_NAME" -t COMPLETING -o %T | grep -q COMPLETING; do
    sleep 1
done"""


def resource_options(request: Submission) -> list[str]:
    wanted = request.resources
    values = {
        "partition": ",".join(wanted.partitions),
        "account": wanted.account,
        "qos": wanted.qos,
        "constraint": wanted.constraint,
        "nodes": wanted.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": wanted.cpus,
        "mem": None if wanted.memory_mb is None else f"{wanted.memory_mb}M",
        "time": request.names_limit and request.limit_s and math.ceil(request.limit_s / 60),
    }
    # The last of two equal options wins, so these include the stage's own.
    merged = {
        "gres": request.gres and ",".join([request.gres, *_own_values(request, "--gres")]),
        "exclude": ",".join(request.exclude),
        "nodelist": ",".join(request.nodelist),
    }
    # An option of the stage's that lacks its value would take the next one for it, so that is a spare.
    own = [*wanted.sbatch, *["--no-requeue"] * any("=" not in last for last in wanted.sbatch[-1:])]
    return [*_options(values), *["--exclusive"] * wanted.exclusive, *own, *_options(merged)]


def all_options(request: Submission, launch: Launch) -> list[str]:
    dependencies = [*_own_values(request, "--dependency"), "singleton"]
    values = {
        "job-name": _job_name(request, launch),
        "dependency": request.lock and ",".join(dependencies),
        "comment": f"sgate:{launch.token}",
        "chdir": launch.folder.root,
        "output": launch.folder.scheduler_output("%j").name,
        # By default sbatch writes all the caller's variables to the controller's disk. --export=NONE
        # prevents that too, but starts a login shell on the node for each job, and holds the job if it fails.
        "export-file": batch_environment_file(launch.folder),
    }
    # A requeue by Slurm would collide with sgate's own retry.
    return [*resource_options(request), *_options(values), "--no-requeue"]


def batch_script(request: Submission, launch: Launch) -> str:
    """The options go on the command line, where nothing can override them. The comment is for readers."""
    options = (shlex.quote(option).replace("\n", " ") for option in all_options(request, launch))
    lines = ["#!/bin/bash", "# Submitted with:", *(f"#   {each}" for each in options)]
    lines.append(f"export SLURM_JOB_NAME={shlex.quote(_job_name(request, launch))}")  # --export-file drops it
    lines.append(f"unset {' '.join(LOGIN_ACCESS)}")  # without --export-file, sbatch passes them on
    if request.lock:
        lines.append(_AWAIT_LAST_HOLDER)
    return "\n".join([*lines, launch.command, ""])


def _job_name(request: Submission, launch: Launch) -> str:
    """Slurm runs the singletons of one name one at a time, in order."""
    return f"sgate-lock-{request.lock}" if request.lock else launch.name


def _own_values(request: Submission, option: str) -> list[str]:
    return [word.partition("=")[2] for word in request.resources.sbatch if word.startswith(f"{option}=")]


def _options(values: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]
