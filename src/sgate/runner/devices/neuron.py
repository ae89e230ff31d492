"""Reads the job's Neuron devices from neuron-ls."""

from __future__ import annotations

import math
from dataclasses import replace

from sgate.runner.devices.inventory import Ask, Gpu, Granted, json_in, output_of


def read_neuron_ls(ask: Ask, granted: Granted) -> list[Gpu]:
    """The devices that the job will use. The tool tells which device a process is on, but not which core."""
    cores_of: dict[Gpu, set[str]] = {}
    for device in json_in(output_of(ask("--json-output"))):
        index, count = int(device["neuron_device"]), int(device["nc_count"])
        users = len(device.get("neuron_processes") or ())
        cores = device.get("neuroncore_ids") or range(index * count, (index + 1) * count)
        cores_of[Gpu(str(index), f"Neuron device with {count} cores", users=users)] = set(map(str, cores))
    listed = list(cores_of)
    if own := set(granted.cores):
        # On a device that the job has only a part of, a process may be another job's.
        used = (gpu for gpu in listed if cores_of[gpu] & own)
        return [gpu if cores_of[gpu] <= own else replace(gpu, users=0) for gpu in used]
    named = [gpu for gpu in listed if gpu.index in granted.devices]
    if granted.are_named and len(named) == len(granted.devices):
        return named
    # Neuron's runtime takes whichever cores are free.
    needed = len(granted.devices)
    if needed > len(listed):  # so the grant counts cores
        needed = math.ceil(needed / max(1, *map(len, cores_of.values())))
    return sorted(listed, key=lambda gpu: gpu.users)[:needed]
