"""Doctor's checks that need no job: secrets, the login node, the work directory, locks and Slurm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AccountingDown, NodeConstraints, SubmissionRefused
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.plan.secrets import read_secret
from sgate.host import commands, probe, workdir
from sgate.model.errors import InputError
from sgate.model.job import Job, Resources
from sgate.model.site import Site
from sgate.protocol.work import Work
from sgate.store.home import Home
from sgate.tools.doctor.check import LITTLE_BYTES, DoctorCheck, no_locks, sentence

_SILENT_HOST = "Check the cluster's entry in the site file, and that you can log in without a prompt."
_SILENT_SLURM = "Try `sinfo` and `squeue` on the login node, and show what they say to its administrator."


def check_login(site: Site, cluster: Cluster, home: Home) -> Iterator[DoctorCheck]:
    """Makes the checks in turn, until the cluster cannot be used."""
    yield from _secrets(site)
    check = "host"
    try:
        yield DoctorCheck(check, "ok", f"{cluster.host.name}, with Python {cluster.host.python_version}")
        check = "workdir"
        yield _workdir(cluster)
        yield _locks(cluster, home)
        if cluster.settings.scheduler == "slurm":
            check = "slurm"
            yield from _slurm(cluster)
    except OSError as error:
        yield DoctorCheck("workdir", "failed", f"{error}. Set `workdir` to a folder that you can write to.")
    except NoAnswer as error:
        cure = _SILENT_SLURM if check == "slurm" else _SILENT_HOST
        yield DoctorCheck(check, "failed", f"{sentence(str(error))} {cure}")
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
    if free < LITTLE_BYTES:
        return DoctorCheck("workdir", "warning", f"{message}. Free some with `sgate gc`, or move `workdir`.")
    return DoctorCheck("workdir", "ok", message)


def _locks(cluster: Cluster, home: Home) -> DoctorCheck:
    if problem := cluster.call(probe.lock_problem, cluster.workdir.root):
        return no_locks(cluster.workdir.root, cluster.host.name, problem, "`workdir`")
    if problem := probe.lock_problem(home.root):
        return no_locks(home.root, "this host", problem, "the state folder ($SGATE_HOME)")
    return DoctorCheck("locks", "ok", "work in the work directory and the state folder")


def _slurm(cluster: Cluster) -> Iterator[DoctorCheck]:
    scheduler = cluster.scheduler
    partitions = scheduler.partition_nodes()
    version = cluster.call(commands.run, ["sbatch", "--version"]).text.strip().rpartition("\n")[2]
    shown = f"with partitions {', '.join(partitions)}" if partitions else "which hides its partitions"
    yield DoctorCheck("slurm", "ok", f"{version}, {shown}")
    try:
        scheduler.accounting(["1"])
        error_text = None if scheduler.keeps_accounts else "it is turned off"
    except (AccountingDown, NoAnswer) as error:
        error_text = str(error)
    warning = error_text and f"{error_text}; a step that is killed for memory may go unnoticed"
    yield DoctorCheck("accounting", "warning" if warning else "ok", warning or "answers")
    for name in cluster.settings.partitions:
        try:
            job = Job("doctor", "doctor", Work(), resources=Resources((name,)), time_s=60)
            scheduler.forecast(scheduler.place(job, NodeConstraints())[0])
            yield DoctorCheck("partition", "ok", f"{name} accepts jobs")
        except SubmissionRefused as refusal:
            exists = name in partitions and "nvalid partition" not in str(refusal)  # hidden ones are guessed
            status: Literal["warning", "failed"] = "warning" if exists else "failed"
            cure = "Check its `account`, if jobs are to run there." if exists else "Correct the site file."
            yield DoctorCheck("partition", status, f"{name}: {refusal} {cure}")
