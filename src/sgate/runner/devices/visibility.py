"""The variables that say which devices a process may use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

CUDA = "CUDA_VISIBLE_DEVICES"
ROCR = "ROCR_VISIBLE_DEVICES"
NEURON_CORES = "NEURON_RT_VISIBLE_CORES"
NEURON_COUNT = "NEURON_RT_NUM_CORES"
GPU_VARIABLES = (CUDA, ROCR, "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
DEVICE_VARIABLES = (*GPU_VARIABLES, NEURON_CORES)


def device_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in DEVICE_VARIABLES if name in env}


def granted(accelerator: str, env: Mapping[str, str], asked: int) -> tuple[str, ...]:
    """The devices of an allocation. Where the scheduler names none, they are the first ones."""
    count = env.get("SLURM_GPUS_ON_NODE", "")
    return named(accelerator, env) or tuple(map(str, range(int(count) if count.isdigit() else asked)))


def named(accelerator: str, env: Mapping[str, str]) -> tuple[str, ...]:
    """The devices that the scheduler names, if it does."""
    for name in (ROCR, CUDA) if accelerator == "rocm" else (CUDA,):
        if env.get(name, "") not in ("", "NoDevFiles"):
            return tuple(device.strip() for device in env[name].split(","))
    return ()


def showing(accelerator: str, devices: Sequence[str]) -> dict[str, str | None]:
    """The variables that show only `devices` to a process.

    One is set and the others are unset, because HIP applies them on top of each other.
    """
    if accelerator == "neuron":
        return {}
    return {**dict.fromkeys(GPU_VARIABLES), ROCR if accelerator == "rocm" else CUDA: ",".join(devices)}


def neuron_cores(value: str) -> list[str]:
    """The cores in a list such as `0-3,8`; empty if `value` is no such list."""
    cores: list[str] = []
    for span in value.replace(" ", "").split(","):
        low, _, high = span.partition("-")
        if not (low.isdecimal() and (high or low).isdecimal()):
            return []
        cores += map(str, range(int(low), int(high or low) + 1))
    return cores
