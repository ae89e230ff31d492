"""Reads the job's GPUs with the vendor's tool that the node has.

Another tool needs a function that reads it, and an entry in `TOOLS`.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable

from sgate.runner.devices.amd import read_amd_smi, read_rocm_smi
from sgate.runner.devices.inventory import Ask, Gpu, Granted, Inventory, ToolFault
from sgate.runner.devices.neuron import read_neuron_ls
from sgate.runner.devices.nvidia import read_nvidia_smi
from sgate.runner.processes.system_tool import Reply, run_tool

__all__ = ["TOOLS", "Gpu", "state_command", "take_inventory"]

# amd-smi is second, since its early releases, which come with rocm-smi, often cannot start.
TOOLS: dict[str, dict[str, Callable[[Ask, Granted], list[Gpu]]]] = {
    "cuda": {"nvidia-smi": read_nvidia_smi},
    "rocm": {"rocm-smi": read_rocm_smi, "amd-smi": read_amd_smi},
    "neuron": {"neuron-ls": read_neuron_ls},
}
_FOR_STATE = {"amd-smi": ("monitor",)}  # before ROCm 7, it prints only its help without a command


class _Missing(Exception):
    """The tool is not installed."""


class _Hung(ToolFault):
    """The tool did not answer, which leaves no time for another."""


def take_inventory(accelerator: str, granted: Granted, timeout_s: float) -> Inventory:
    """Asks the vendor's tools about the job's devices, until one lists them.

    Output that cannot be parsed, or an option that the tool lacks, gives an empty inventory and no fault.
    """
    faults, missing = [], 0
    for tool, read in TOOLS[accelerator].items():
        try:
            return Inventory(tuple(read(_asking(tool, timeout_s), granted)))
        except _Missing:
            missing += 1
        except _Hung as fault:
            return Inventory(fault=f"{tool} {fault}")
        except ToolFault as fault:
            faults.append(f"{tool} {fault}")
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
    return Inventory(tool_missing=missing == len(TOOLS[accelerator]), fault=next(iter(faults), None))


def state_command(accelerator: str) -> list[str] | None:
    """The command that shows people the state of the GPUs; None if the node has no tool for it."""
    tool = next(filter(shutil.which, TOOLS[accelerator]), None)
    return [tool, *_FOR_STATE.get(tool, ())] if tool else None


def _asking(tool: str, timeout_s: float) -> Ask:
    def ask(*arguments: str) -> Reply:
        reply = run_tool([tool, *arguments], timeout_s)
        if reply.missing:
            raise _Missing
        if reply.error and reply.exit_code is None:
            raise _Hung(reply.error, reply.output)
        return reply

    return ask
