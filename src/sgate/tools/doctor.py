"""The checks of `sgate doctor`, which show whether a cluster can run jobs."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AccountingDown, NodeConstraints, SubmissionRefused
from sgate.cluster.slurm.script import resource_options
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.plan.secrets import read_secret
from sgate.host import commands, workdir
from sgate.model.errors import InputError
from sgate.model.job import Job, Resources
from sgate.model.site import Site
from sgate.protocol.work import Work

_LITTLE_DISK_BYTES = 1 << 30
_NODE_TIMEOUT_S = 20


@dataclass(frozen=True)
class DoctorCheck:
    """The result of one check: a line of `sgate doctor`."""

    check: str
    status: Literal["ok", "warning", "failed"]
    message: str


def examine(site: Site, cluster: Cluster) -> Iterator[DoctorCheck]:
    """Check the secrets, the login node, the work directory, the container runtime and Slurm, in turn."""
    yield from _secrets(site)
    check = "host"
    try:
        yield DoctorCheck(check, "ok", f"{cluster.host.name}, with Python {cluster.host.python_version}")
        check = "workdir"
        yield _workdir(cluster)
        yield from _container(cluster)
        if cluster.settings.scheduler == "slurm":
            check = "slurm"
            yield from _slurm(cluster)
    except OSError as error:
        yield DoctorCheck("workdir", "failed", f"{error}. Set `workdir` to a folder that you can write to.")
    except NoAnswer as error:
        yield DoctorCheck(check, "failed", str(error))
    except SubmissionRefused as refusal:
        yield DoctorCheck(check, "failed", f"{refusal} {refusal.fix or ''}".strip())


def _secrets(site: Site) -> Iterator[DoctorCheck]:
    for name in site.secrets:
        try:
            read_secret(site, name)
            yield DoctorCheck("secret", "ok", f"{name} can be read")
        except InputError as error:
            yield DoctorCheck("secret", "warning", str(error))


def _workdir(cluster: Cluster) -> DoctorCheck:
    free = cluster.call(workdir.check_writable, cluster.workdir)
    message = f"{cluster.workdir.root}, with {free / (1 << 30):.1f} GB free"
    return DoctorCheck("workdir", "warning" if free < _LITTLE_DISK_BYTES else "ok", message)


def _container(cluster: Cluster) -> Iterator[DoctorCheck]:
    if container := cluster.settings.container:
        runtime = container.runtime
        test = f"command -v {shlex.quote(runtime)}"
        if runtime == "pyxis":
            test = "srun --help | grep -q container-image"
        if cluster.call(commands.run, ["bash", "-c", test]).returncode:
            message = f"{runtime} is not on this host; the nodes must have it"
            yield DoctorCheck("container", "warning", message)
        else:
            yield DoctorCheck("container", "ok", runtime)


def _slurm(cluster: Cluster) -> Iterator[DoctorCheck]:
    scheduler = cluster.scheduler
    partitions = scheduler.partition_nodes()
    version = cluster.call(commands.run, ["sbatch", "--version"]).text.strip().rpartition("\n")[2]
    yield DoctorCheck("slurm", "ok", f"{version}, with partitions {', '.join(partitions)}")
    try:
        scheduler.accounting(["1"])
        error_text = None if scheduler.keeps_accounts else "it is turned off"
    except (AccountingDown, NoAnswer) as error:
        error_text = str(error)
    warning = error_text and f"{error_text}; a step that is killed for memory may go unnoticed"
    yield DoctorCheck("accounting", "warning" if warning else "ok", warning or "answers")
    for name in cluster.settings.partitions:
        try:
            scheduler.forecast(scheduler.place(_probe(name), NodeConstraints())[0])
            yield DoctorCheck("partition", "ok", f"{name} accepts jobs")
        except SubmissionRefused as refusal:
            status: Literal["warning", "failed"] = "warning" if name in partitions else "failed"
            yield DoctorCheck("partition", status, f"{name}: {refusal} {refusal.fix or ''}".strip())
    configured = [name for name in cluster.settings.partitions if name in partitions]
    yield _node(cluster, configured or list(partitions))


def _node(cluster: Cluster, partitions: list[str]) -> DoctorCheck:
    """Start the runner on a node, which shows that the node has Python and sees the work directory."""
    options = resource_options(cluster.scheduler.place(_probe(*partitions), NodeConstraints())[0])
    script = "echo sgate-node $SLURMD_NODENAME\n" + cluster.runner_command(cluster.runner, "check")
    argv = ["srun", f"--immediate={_NODE_TIMEOUT_S}", "--job-name=sgate-doctor", "--chdir=/", *options]
    answer = cluster.call(commands.run, [*argv, "bash", "-c", script], timeout_s=_NODE_TIMEOUT_S + 40)
    node = answer.text.partition("sgate-node ")[2].partition("\n")[0]
    if not node:
        return DoctorCheck("node", "warning", f"not checked, since no node could be had: {answer.error_text}")
    if answer.returncode:
        fix = "It needs Python 3.9 or newer (`python`), and must see the same `workdir` as the login node."
        reason = answer.error_text.splitlines()[0]
        return DoctorCheck("node", "failed", f"{node} cannot start the runner: {reason}. {fix}")
    return DoctorCheck("node", "ok", f"{node} starts the runner from the work directory")


def _probe(*partitions: str) -> Job:
    """A one-minute job for these partitions."""
    return Job("doctor", "doctor", Work(), resources=Resources(partitions), time_s=60)
