"""Reads the job's GPUs from the vendor's tool: nvidia-smi, rocm-smi or neuron-ls.

Another vendor's tool needs an entry in `TOOLS`, `_ARGUMENTS` and `_PARSERS`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sgate.runner.processes.system_tool import Reply, run_tool

TOOLS = {"cuda": "nvidia-smi", "rocm": "rocm-smi", "neuron": "neuron-ls"}
_NVIDIA_BASICS = "index,uuid,name,memory.used,memory.total,driver_version"
_NVIDIA_FIELDS = f"{_NVIDIA_BASICS},pci.bus_id,ecc.errors.uncorrected.volatile.total"
_ARGUMENTS = {
    "rocm": ["--showproductname", "--showdriverversion", "--showuniqueid", "--showmeminfo", "vram", "--json"],
    "neuron": ["--json-output"],
}
_BAD_ARGUMENT = 2  # the tools' exit code for an option that their release lacks
_NVIDIA_ERRORS = ("[GPU requires reset]", "[GPU is lost]", "[Unknown Error]", "ERR!")


@dataclass(frozen=True)
class Gpu:
    """One GPU or other accelerator, as its vendor's tool lists it."""

    index: str
    name: str
    uuid: str = ""
    driver: str = ""
    bus: str = ""
    used_mb: int | None = None
    total_mb: int | None = None
    users: int = 0  # processes, where the tool knows no memory
    fault: str | None = None


@dataclass(frozen=True)
class Inventory:
    """What the vendor's tool said about the job's GPUs on one node."""

    gpus: tuple[Gpu, ...] = ()  # the job's own, in the order of the grant
    tool_missing: bool = False
    fault: str | None = None  # of the tool or the driver


def take_inventory(accelerator: str, granted: Sequence[str], timeout_s: float) -> Inventory:
    """Asks the vendor's tool about the `granted` devices.

    Output that cannot be parsed, or an option that the tool lacks, gives an empty inventory and no fault.
    """
    tool = TOOLS[accelerator]
    if accelerator == "cuda":
        reply = _ask_nvidia(granted, timeout_s)
    else:
        reply = run_tool([tool, *_ARGUMENTS[accelerator]], timeout_s)
    if reply.missing:
        return Inventory(tool_missing=True)
    if reply.error and reply.exit_code != _BAD_ARGUMENT:
        said = " ".join(reply.output.split())[:300]
        return Inventory(fault=f"{tool} {reply.error}" + (f": {said}" if said else ""))
    try:
        listed = _PARSERS[accelerator](reply.output)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Inventory()
    is_mig = any(device.startswith("MIG-") for device in granted)
    return Inventory() if is_mig else _own(listed, granted, accelerator)


def _ask_nvidia(granted: Sequence[str], timeout_s: float) -> Reply:
    """Queries nvidia-smi, and narrows the query if that fails.

    It also fails for a field that it does not know, and for a broken GPU of another job.
    """

    def ask(fields: str, *options: str) -> Reply:
        query = [f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
        return run_tool([TOOLS["cuda"], *query, *options], timeout_s)

    reply = ask(fields := _NVIDIA_FIELDS)
    if reply.exit_code == _BAD_ARGUMENT:
        reply = ask(fields := _NVIDIA_BASICS)
    if reply.exit_code and not (own := ask(fields, f"--id={','.join(granted)}")).error:
        return own
    return reply


def _own(listed: list[Gpu], granted: Sequence[str], accelerator: str) -> Inventory:
    """Picks the job's GPUs from those listed. One that is granted but not listed is a fault."""
    own = [gpu for device in granted for gpu in listed if _is_named(gpu, device)]
    if len(own) != len(granted) and len(listed) == len(granted):
        own = listed  # a control group hides the others, and the tool counts from 0
    are_missing = len(listed) < len(granted) or (len(own) < len(granted) and "".join(granted).isdigit())
    if are_missing and accelerator != "neuron":  # there a grant may count cores
        fault = f"{TOOLS[accelerator]} shows {len(own)} of the job's {len(granted)} GPU(s)"
        return Inventory(tuple(own), fault=fault)
    return Inventory(tuple(own))


def _is_named(gpu: Gpu, device: str) -> bool:
    """Whether `device` names this GPU. CUDA takes an index, or the start of a UUID."""
    return gpu.index == device if device.isdigit() else gpu.uuid.startswith(device)


def _number(text: object) -> int | None:
    digits = str(text).removesuffix(" MiB")
    return int(digits) if digits.isdecimal() else None


def _parse_nvidia(output: str) -> list[Gpu]:
    rows = ([cell.strip() for cell in line.split(",")] for line in output.splitlines())
    widths = [fields.count(",") + 1 for fields in (_NVIDIA_BASICS, _NVIDIA_FIELDS)]
    gpus = [_nvidia_gpu(*row) for row in enumerate(cells for cells in rows if len(cells) in widths)]
    if not gpus:  # it says so in words, and fails, when it finds none
        raise ValueError(output)
    return gpus


def _nvidia_gpu(position: int, cells: list[str]) -> Gpu:
    known = ["" if cell.startswith("[") or cell == "N/A" else cell for cell in cells]  # any may be `[N/A]`
    index, uuid, name, used, total, driver, bus, errors, *_ = *known, "", ""
    fault = next((f"reports {cell}" for cell in cells if cell in _NVIDIA_ERRORS), None)
    if _number(errors):
        fault = f"has {errors} uncorrectable ECC errors"
    index, name = index or str(position), name or "NVIDIA GPU"
    return Gpu(index, name, uuid, driver, bus, _number(used), _number(total), fault=fault)


def _parse_rocm(output: str) -> list[Gpu]:
    cards = _json_in(output, "{")
    driver = str(cards.get("system", {}).get("Driver version") or "")
    gpus: list[Gpu] = []
    for card in (card for card in cards if card.startswith("card")):
        # Releases differ in case.
        fields = {key.lower(): str(value) for key, value in cards[card].items() if value is not None}
        sizes = (_number(fields.get(f"vram total {kind} (b)")) for kind in ("used memory", "memory"))
        used_mb, total_mb = (None if size is None else size >> 20 for size in sizes)
        name, uuid = fields.get("card series", "AMD GPU"), fields.get("unique id", "").replace("0x", "GPU-")
        gpus.append(Gpu(str(len(gpus)), name, uuid, driver, used_mb=used_mb, total_mb=total_mb))
    return gpus


def _parse_neuron(output: str) -> list[Gpu]:
    return [
        Gpu(
            str(device["neuron_device"]),
            f"Neuron device with {device['nc_count']} cores",
            users=len(device.get("neuron_processes") or ()),
        )
        for device in _json_in(output, "[")
    ]


def _json_in(output: str, opening: str) -> Any:
    """The first JSON value in a tool's output, which may have warnings before and after it."""
    return json.JSONDecoder().raw_decode(output, output.index(opening))[0]


_PARSERS = {"cuda": _parse_nvidia, "rocm": _parse_rocm, "neuron": _parse_neuron}
