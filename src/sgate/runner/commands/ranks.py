"""Which node and which device each rank of a command gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sgate.runner.commands.command import Command
from sgate.runner.devices import visibility
from sgate.runner.devices.visibility import NEURON_CORES, NEURON_COUNT
from sgate.runner.failure import Failed, config_error
from sgate.runner.job_environment import JobEnvironment, Node


class RankSlot(NamedTuple):
    """Where one rank runs: its node, and its number among the ranks there."""

    node: Node
    local_rank: int
    neighbours: int  # the ranks on its node, itself included
    gpus: slice | None = None  # its command's part of the job's GPUs there, unless it has them all

    @property
    def devices(self) -> tuple[str, ...]:
        return self.node.devices[self.gpus or slice(None)]


def assign_slots(command: Command, allocation: JobEnvironment, env: Mapping[str, str]) -> list[RankSlot]:
    """A slot for each rank. Ranks fill the nodes in blocks, as evenly as they can."""
    total = len(allocation.nodes)
    indices = (command.node,) if command.ranks is None else command.nodes or range(total)
    if max(indices) >= total:
        raise _impossible(command, f"is for node {max(indices)}, but the job has {total}")
    nodes = [RankSlot(allocation.nodes[index], 0, 1, command.gpus.get(index)) for index in indices]
    for each in nodes:
        _check_gpus(command, each, allocation)
    if command.ranks in (None, "per-node"):
        counts = [1] * len(nodes)
    elif command.ranks == "per-gpu":
        cores = _own_cores(allocation, env)
        counts = [len(each.devices) or len(cores) for each in nodes]
        if not all(counts):
            lack = "the other services leave it no GPU" if command.gpus else "the job was granted no GPU"
            raise _impossible(command, f"has `ranks: per-gpu`, but {lack}", "Set `gpus`.")
    else:
        share, extra = divmod(int(command.ranks or 1), len(nodes))
        counts = [share + (index < extra) for index in range(len(nodes))]
    return [
        each._replace(local_rank=index, neighbours=count)
        for each, count in zip(nodes, counts)
        for index in range(count)
    ]


def _check_gpus(command: Command, slot: RankSlot, allocation: JobEnvironment) -> None:
    """Refuses a part of a node's GPUs that is not there. With `gpus: all`, only the job can tell."""
    if not slot.gpus or not slot.gpus.stop:
        return
    if allocation.hardware.accelerator == "neuron":
        fix = f"Remove it, and give each service its own {NEURON_CORES} in `env`."
        raise _impossible(command, "has `gpus`, which cannot divide Neuron devices", fix)
    if slot.gpus.stop > (granted := len(slot.node.devices)):
        error = f"and the services before it need {slot.gpus.stop} GPUs on {slot.node.name}, of {granted}"
        raise _impossible(command, error, "Lower the services' `gpus`, or choose larger nodes.")


def own_gpus(slot: RankSlot, allocation: JobEnvironment) -> dict[str, str | None]:
    """The variables that narrow a rank down to its command's part of the node's GPUs."""
    return visibility.showing(allocation.hardware.accelerator, slot.devices) if slot.gpus else {}


def check_mpi(command: Command, allocation: JobEnvironment, count: int, passes_pmi: bool) -> None:
    """Refuses `mpi` where nothing can join the ranks: each would be an MPI job of one, and might pass."""
    if command.mpi in (None, "none") or count == 1:
        return
    instead = "Start the ranks with mpirun in a step without `ranks`"
    if not allocation.has_srun:
        raise _impossible(command, "has `mpi`, which needs Slurm", f"{instead}, or run it on a cluster.")
    if not passes_pmi:
        fix = f"{instead}, or choose apptainer, enroot or pyxis in the site file."
        raise _impossible(command, "has `mpi`, which does not reach into Podman or Docker", fix)


def own_device(
    command: Command, slot: RankSlot, allocation: JobEnvironment, env: Mapping[str, str]
) -> dict[str, str | None]:
    """The variables that narrow a rank down to one device, if it is to have only one."""
    accelerator, per_gpu = allocation.hardware.accelerator, command.ranks == "per-gpu"
    if command.all_devices or not (per_gpu or (accelerator == "neuron" and slot.neighbours > 1)):
        return {}
    if accelerator != "neuron":
        return visibility.showing(accelerator, [slot.devices[slot.local_rank]])
    # Each process would claim every visible core.
    if not env.get(NEURON_CORES):
        return {NEURON_COUNT: env.get(NEURON_COUNT) or "1"}
    cores = _own_cores(allocation, env)
    if len(cores) < slot.neighbours:
        error = f"has {slot.neighbours} ranks a node, too many for {NEURON_CORES}={env[NEURON_CORES]}"
        raise _impossible(command, error)
    return {NEURON_CORES: cores[slot.local_rank]}


def unused_cores_warning(
    command: Command, slots: Sequence[RankSlot], allocation: JobEnvironment, env: Mapping[str, str]
) -> str | None:
    """A warning if the job names more Neuron cores than its ranks use."""
    cores, used = _own_cores(allocation, env), slots[0].neighbours
    if used >= len(cores) or not own_device(command, slots[0], allocation, env):
        return None
    first = "core is" if used == 1 else f"{used} cores are"
    return f"warning: {NEURON_CORES} is {env[NEURON_CORES]}, but only its first {first} used, one a rank"


def _own_cores(allocation: JobEnvironment, env: Mapping[str, str]) -> list[str]:
    is_neuron = allocation.hardware.accelerator == "neuron"
    return visibility.neuron_cores(env.get(NEURON_CORES, "")) if is_neuron else []


def _impossible(command: Command, error: str, fix: str | None = None) -> Failed:
    return config_error(command.tag, f"'{command.tag}' {error}.", fix)
