"""Reads the job's GPUs from nvidia-smi."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgate.runner.devices.inventory import BAD_ARGUMENT, Ask, Gpu, Granted, number, output_of, own_gpus
from sgate.runner.processes.system_tool import Reply

DRIVERS_GPUS = Path("/proc/driver/nvidia/gpus")
_BASICS = "index,uuid,name,memory.used,memory.total,driver_version"
_FIELDS = f"{_BASICS},pci.bus_id,ecc.errors.uncorrected.volatile.total"
_CSV = "--format=csv,noheader,nounits"
_ERRORS = ("[GPU requires reset]", "[GPU is lost]", "[Unknown Error]", "ERR!")
_WITH_GRACE = re.compile(r"\bG[HB]\d+\b")  # such as GH200 and GB200


def read_nvidia_smi(ask: Ask, granted: Granted) -> list[Gpu]:
    listed = _parse(output_of(_query(ask, granted.devices)))
    if any(device.startswith("MIG-") for device in granted.devices):
        return []
    gpus = own_gpus(listed, granted.devices)
    return [replace(gpu, used_mb=None) if _holds_only_cache(ask, gpu) else gpu for gpu in gpus]


def _query(ask: Ask, granted: Sequence[str]) -> Reply:
    """Queries the GPUs, and narrows the query if that fails.

    It also fails for a field that the tool does not know, and for a broken GPU of another job.
    """
    reply = ask(query := f"--query-gpu={_FIELDS}", _CSV)
    if reply.exit_code == BAD_ARGUMENT:
        reply = ask(query := f"--query-gpu={_BASICS}", _CSV)
    if reply.exit_code and not (own := ask(query, _CSV, f"--id={','.join(granted)}")).error:
        return own
    return reply


def _holds_only_cache(ask: Ask, gpu: Gpu) -> bool:
    """Whether Linux manages the GPU's memory, and no process is known to use it.

    Linux keeps files there, and the pages of processes that have ended, until someone needs the room.
    """
    if not (_WITH_GRACE.search(gpu.name) or _is_numa_node(gpu)):
        return False
    reply = ask("--query-compute-apps=pid", _CSV, f"--id={gpu.uuid or gpu.index}")
    return not any(line.strip().isdecimal() for line in reply.output.splitlines())


def _is_numa_node(gpu: Gpu) -> bool:
    address = gpu.bus.lower()[-12:]  # the kernel writes the domain with four digits, and the tool with eight
    try:
        return "online" in (DRIVERS_GPUS / address / "numa_status").read_text("ascii", "replace").split()
    except (OSError, ValueError):
        return False


def _parse(output: str) -> list[Gpu]:
    rows = ([cell.strip() for cell in line.split(",")] for line in output.splitlines())
    widths = [fields.count(",") + 1 for fields in (_BASICS, _FIELDS)]
    gpus = [_gpu(*row) for row in enumerate(cells for cells in rows if len(cells) in widths)]
    if not gpus:  # it says so in words, and fails, when it finds none
        raise ValueError(output)
    return gpus


def _gpu(position: int, cells: list[str]) -> Gpu:
    known = ["" if cell.startswith("[") or cell == "N/A" else cell for cell in cells]  # any may be `[N/A]`
    index, uuid, name, used, total, driver, bus, errors, *_ = *known, "", ""
    fault = next((f"reports {cell}" for cell in cells if cell in _ERRORS), None)
    if number(errors):
        fault = f"has {errors} uncorrectable ECC errors"
    index, name = index or str(position), name or "NVIDIA GPU"
    return Gpu(index, name, uuid, driver, bus, number(used), number(total), fault=fault)
