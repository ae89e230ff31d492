"""The node task that surveys one node's CPUs, GPUs, InfiniBand and free ports. It changes nothing there."""

from __future__ import annotations

import os
from dataclasses import dataclass

from sgate.runner import node_task
from sgate.runner.devices import infiniband, visibility
from sgate.runner.devices.facts import host_facts
from sgate.runner.devices.inventory import Granted, Inventory
from sgate.runner.devices.vendors import take_inventory
from sgate.runner.job_environment import granted_cpus
from sgate.runner.preflight.rendezvous import free_ports


@dataclass(frozen=True)
class SurveyRequest:
    """The job's kind and number of GPUs, the ports to try, and the timeout for the vendor's tool."""

    accelerator: str
    gpus: int
    ports: tuple[int, ...]
    timeout_s: float
    cores: str = ""  # the Neuron cores that the job names itself


@dataclass(frozen=True)
class Survey:
    """What one node has for this job."""

    cpus: int
    devices: tuple[str, ...]
    granted_cores: str | None  # where the site's Slurm hands out Neuron cores
    inventory: Inventory
    ib_variables: dict[str, str]
    facts: dict[str, str]
    free_ports: tuple[int, ...]


def survey() -> int:
    request = node_task.request(SurveyRequest)
    devices = visibility.granted(request.accelerator, os.environ, request.gpus)
    cores = os.environ.get(visibility.NEURON_CORES)
    are_named = bool(visibility.named(request.accelerator, os.environ))
    granted = Granted(devices, are_named, visibility.neuron_cores(request.cores or cores or ""))
    inventory = take_inventory(request.accelerator, granted, request.timeout_s) if devices else Inventory()
    facts = host_facts()
    if devices:
        facts["gpus"] = ", ".join(gpu.name for gpu in inventory.gpus) or "unknown"
        facts["driver"] = next((gpu.driver for gpu in inventory.gpus if gpu.driver), "unknown")
    ib_variables = infiniband.active_port_variables(infiniband.read_ports())
    ports = tuple(free_ports(request.ports))
    node_task.answer(Survey(granted_cpus(), devices, cores, inventory, ib_variables, facts, ports))
    return 0
