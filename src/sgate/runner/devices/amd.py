"""Reads the job's GPUs from rocm-smi, or from amd-smi, which succeeds it."""

from __future__ import annotations

from typing import Any

from sgate.runner.devices.inventory import Ask, Gpu, Granted, ToolFault, json_in, number, output_of, own_gpus

_NO_DRIVER = "amdgpu not found in modules"  # rocm-smi says so, and exits with 0
_CANNOT_IMPORT = 1  # amd-smi's exit code if Python lacks one of its modules
# amd-smi's code for an error of its library is -1000, less the library's. Up to 5, those are about the call.
_FIRST_DEVICE_ERROR = -1006


def read_rocm_smi(ask: Ask, granted: Granted) -> list[Gpu]:
    facts = ("--showproductname", "--showdriverversion", "--showuniqueid", "--showmeminfo", "vram")
    output = output_of(ask(*facts, "--json"))
    if _NO_DRIVER in output:
        raise ToolFault("finds no driver", output)
    cards = json_in(output)
    driver = _text(cards.get("system"), "Driver version")
    gpus: list[Gpu] = []
    for card in (card for card in cards if card.startswith("card")):
        fields = {key.lower(): value for key, value in cards[card].items()}  # releases differ in case
        sizes = (number(fields.get(f"vram total {kind} (b)")) for kind in ("used memory", "memory"))
        used_mb, total_mb = (None if size is None else size >> 20 for size in sizes)
        name, uuid = _text(fields, "card series") or "AMD GPU", _uuid(_text(fields, "unique id"))
        gpus.append(Gpu(str(len(gpus)), name, uuid, driver, used_mb=used_mb, total_mb=total_mb))
    return own_gpus(gpus, granted.devices)


def read_amd_smi(ask: Ask, granted: Granted) -> list[Gpu]:
    cards = _rows(ask, "static", "--asic", "--bus", "--driver")
    memory = _rows(ask, "metric", "--mem-usage")
    gpus = []
    for index, card in cards.items():
        usage = memory.get(index, {}).get("mem_usage")
        gpus.append(
            Gpu(
                index,
                name=_text(card.get("asic"), "market_name") or "AMD GPU",
                uuid=_uuid(_text(card.get("asic"), "asic_serial")),
                driver=_text(card.get("driver"), "version", "driver_version"),
                bus=_text(card.get("bus"), "bdf"),
                used_mb=number(_text(usage, "used_vram")),
                total_mb=number(_text(usage, "total_vram", "vram")),
            )
        )
    return own_gpus(gpus, granted.devices)


def _rows(ask: Ask, *arguments: str) -> dict[str, Any]:
    """amd-smi's answer for each GPU, by its index.

    That is a list; up to ROCm 6.0 a lone GPU has none around it, and from 7.0 it is under `gpu_data`.
    An error is JSON too, and may come with any exit code.
    """
    reply = ask(*arguments, "--json")
    try:
        answer = json_in(reply.output)
    except ValueError:
        if reply.exit_code != _CANNOT_IMPORT:
            output_of(reply)
        raise
    if isinstance(answer, dict):
        if "error" in answer and answer["code"] <= _FIRST_DEVICE_ERROR:
            raise ToolFault("failed", answer["error"])
        answer = answer.get("gpu_data", [answer])
    return {str(row["gpu"]): row for row in answer}


def _text(fields: object, *names: str) -> str:
    """The first of these fields that is known. A group may be "N/A" as a whole, and a number have a unit."""
    for name in names:
        value = fields.get(name) if isinstance(fields, dict) else None
        value = value.get("value") if isinstance(value, dict) else value
        if value not in (None, "N/A"):
            return str(value)
    return ""


def _uuid(serial: str) -> str:
    """The name that ROCR_VISIBLE_DEVICES has for the GPU with this serial number."""
    return f"GPU-{serial[2:].lower():0>16}" if serial.startswith("0x") else ""
