"""What the scheduler granted."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sgate.protocol import hostlist
from sgate.protocol.spec import Hardware, Spec

if TYPE_CHECKING:
    from sgate.runner.devices.vendors import Gpu


@dataclass
class Node:
    name: str
    cpus: int
    devices: tuple[str, ...] = ()  # as the scheduler names them
    gpus: tuple[Gpu, ...] = ()  # the same devices, if the vendor's tool knows them
    variables: dict[str, str | None] = field(default_factory=dict)  # that hold only here
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def gpu_uuids(self) -> tuple[str, ...]:
        """As far as they are known. MIG devices are not among `gpus`, but are granted by their UUIDs."""
        granted = tuple(device for device in self.devices if device.startswith(("GPU-", "MIG-")))
        return tuple(gpu.uuid for gpu in self.gpus if gpu.uuid) or granted


@dataclass
class JobEnvironment:
    job_id: str
    partition: str | None
    nodes: list[Node]  # the runner is on the first
    hardware: Hardware
    on_slurm: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.nodes)


def read_allocation(spec: Spec) -> JobEnvironment:
    env = os.environ
    on_slurm = spec.scheduler == "slurm"
    partition = env.get("SLURM_JOB_PARTITION") if on_slurm else None
    if on_slurm:
        here = env["SLURMD_NODENAME"]
        names = [here, *(name for name in hostlist.expand(env["SLURM_JOB_NODELIST"]) if name != here)]
    else:
        names = [os.uname().nodename]
    return JobEnvironment(
        job_id=env.get("SLURM_JOB_ID" if on_slurm else "SGATE_LOCAL_JOB_ID", ""),
        partition=partition,
        nodes=[Node(name, spec.cpus or granted_cpus()) for name in names],
        hardware=spec.hardware.get(partition or "", Hardware(spec.gpu_type, spec.accelerator)),
        on_slurm=on_slurm,
    )


def granted_cpus() -> int:
    return int(os.environ.get("SGATE_LOCAL_CPUS") or os.environ.get("SLURM_CPUS_ON_NODE") or 1)
