"""What the scheduler granted, read from the batch job's variables, and how the schedulers differ."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sgate.protocol import hostlist
from sgate.protocol.allocation import BINDS_TASKS
from sgate.protocol.environment import CLUSTER_ACCESS, LOGIN_ACCESS, without_slurm_job
from sgate.protocol.spec import Hardware, Spec
from sgate.runner.grant import Grant

if TYPE_CHECKING:
    from sgate.runner.devices.vendors import Gpu

# For a step's own srun: a site may have it pass no variables on, and it must run beside the services.
_FOR_OWN_SRUN = {"SLURM_EXPORT_ENV": "ALL", "SLURM_OVERLAP": "1"}
# Open MPI (4, then 5) takes the job's one task a node for one slot, however many CPUs the job has.
_FOR_OWN_MPIRUN = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",  # by core, all would be on the first node
}


@dataclass
class Node:
    """A node of the allocation. The preflight fills in its devices, variables and facts."""

    name: str
    cpus: int
    devices: tuple[str, ...] = ()  # as the scheduler names them
    gpus: tuple[Gpu, ...] = ()  # the same devices, if the vendor's tool knows them
    variables: dict[str, str | None] = field(default_factory=dict)  # that apply only to this node
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def gpu_uuids(self) -> tuple[str, ...]:
        """The known UUIDs of the job's GPUs. MIG devices are not in `gpus`, but are granted by UUID."""
        granted = tuple(device for device in self.devices if device.startswith(("GPU-", "MIG-")))
        return tuple(gpu.uuid for gpu in self.gpus if gpu.uuid) or granted


class JobEnvironment:
    """The allocation as the runner sees it: its nodes, their hardware, and what the scheduler provides.

    This class serves the local scheduler, which provides nothing. Any other scheduler has a subclass.
    """

    has_srun = False  # to start ranks on other nodes, and to join them by MPI
    has_job_cgroup = False
    is_step = False  # the attempt is one job step of an allocation that may run others
    has_neighbours = False  # even at the same time
    assigns_gpus = False  # so the caller's GPU variables never reach the job
    default_variables: Mapping[str, str] = {}
    withheld_variables: Container[str] = ()  # the caller's, which the job must not inherit

    def __init__(self, spec: Spec, job_id: str, names: Sequence[str], partition: str | None = None) -> None:
        self.job_id = job_id
        self.partition = partition
        self.names = tuple(names)
        self.nodes = [Node(name, spec.cpus or granted_cpus()) for name in names]  # the runner is on the first
        self.hardware = spec.hardware.get(partition or "", Hardware(spec.gpu_type, spec.accelerator))

    def scheduler_variables(self, node: Node, parallel: bool) -> dict[str, str]:
        """The scheduler's variables for a process on `node`. If `parallel`, it is one of several ranks."""
        return {}


class SlurmJobEnvironment(JobEnvironment):
    """A Slurm batch job. Its steps get the variables that they need to call srun or mpirun themselves."""

    has_srun = has_job_cgroup = assigns_gpus = True
    default_variables = _FOR_OWN_MPIRUN
    withheld_variables = LOGIN_ACCESS

    def __init__(self, spec: Spec, grant: Grant | None = None) -> None:
        if grant:
            grant.replace_step_variables()
            grant.own_temporary_folder()
            self.is_step, self.has_neighbours = True, not grant.alone
        env, here = os.environ, os.environ["SLURMD_NODENAME"]
        others = (name for name in hostlist.expand(env["SLURM_JOB_NODELIST"]) if name != here)
        super().__init__(spec, env.get("SLURM_JOB_ID", ""), [here, *others], env.get("SLURM_JOB_PARTITION"))
        self._batch_job = slurm_variables(env)
        self.hardware = (grant and grant.hardware) or self.hardware

    def scheduler_variables(self, node: Node, parallel: bool) -> dict[str, str]:
        access = {name: os.environ[name] for name in CLUSTER_ACCESS if name in os.environ}
        job = {} if parallel else self._batch_job  # srun describes its own step
        has_several_cpus = int(job.get("SLURM_CPUS_PER_TASK") or 1) > 1
        if BINDS_TASKS in job and has_several_cpus and "SLURM_TRES_PER_TASK" not in job:
            job = {**job, "SLURM_CPU_BIND": "none"}  # srun does not inherit the count, and may bind to one
        return {**job, **access, **_FOR_OWN_SRUN, "SLURMD_NODENAME": node.name}


def read_allocation(spec: Spec, grant: Grant | None = None) -> JobEnvironment:
    if spec.scheduler == "slurm":
        return SlurmJobEnvironment(spec, grant)
    return JobEnvironment(spec, os.environ.get("SGATE_LOCAL_JOB_ID", ""), [os.uname().nodename])


def slurm_variables(env: Mapping[str, str]) -> dict[str, str]:
    """The variables in `env` that describe a Slurm job or step."""
    others = without_slurm_job(env)
    return {name: value for name, value in env.items() if name not in others and name not in _FOR_OWN_SRUN}


def granted_cpus() -> int:
    return int(os.environ.get("SGATE_LOCAL_CPUS") or os.environ.get("SLURM_CPUS_ON_NODE") or 1)
