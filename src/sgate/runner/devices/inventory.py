"""What a vendor's tool says about the job's GPUs, and what the readers of those tools share."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sgate.runner.processes.system_tool import Reply

BAD_ARGUMENT = 2  # the tools' exit code for an option that their release lacks
Ask = Callable[..., Reply]  # runs one tool with these arguments


@dataclass(frozen=True)
class Gpu:
    """One GPU or other accelerator, as its vendor's tool lists it."""

    index: str
    name: str
    uuid: str = ""
    driver: str = ""
    bus: str = ""
    used_mb: int | None = None  # by processes; None if the tool cannot tell
    total_mb: int | None = None
    users: int = 0  # processes, where the tool knows no memory
    fault: str | None = None


@dataclass(frozen=True)
class Inventory:
    """What the vendor's tool said about the job's GPUs on one node."""

    gpus: tuple[Gpu, ...] = ()  # the job's own, in the order of the grant
    tool_missing: bool = False
    fault: str | None = None  # of the tool or the driver


@dataclass(frozen=True)
class Granted:
    """The job's devices on one node."""

    devices: Sequence[str]
    are_named: bool = True  # by the scheduler; else only their number is known
    cores: Sequence[str] = ()  # Neuron's, if the scheduler or the job names them


class ToolFault(Exception):
    """A tool failed in a way that tells against the node. The message follows the tool's name."""

    def __init__(self, error: str, output: str = "") -> None:
        said = " ".join(output.split())[:300]
        super().__init__(f"{error}: {said}" if said else error)


def output_of(reply: Reply) -> str:
    """What a tool printed. Raises `ToolFault` if it failed, unless it only lacks an option."""
    if reply.error and reply.exit_code != BAD_ARGUMENT:
        raise ToolFault(reply.error, reply.output)
    return reply.output


def own_gpus(listed: list[Gpu], granted: Sequence[str]) -> list[Gpu]:
    """Picks the job's GPUs from those listed. One that is granted but not listed is a `ToolFault`."""
    own = [gpu for device in granted for gpu in listed if _is_named(gpu, device)]
    if len(own) != len(granted) and len(listed) == len(granted):
        return listed  # a control group hides the others, and the tool counts from 0
    if len(listed) < len(granted) or (len(own) < len(granted) and "".join(granted).isdigit()):
        raise ToolFault(f"shows {len(own)} of the job's {len(granted)} GPU(s)")
    return own


def _is_named(gpu: Gpu, device: str) -> bool:
    """Whether `device` names this GPU. CUDA and ROCm take an index, or the start of a UUID."""
    return gpu.index == device if device.isdigit() else gpu.uuid.startswith(device)


def number(text: object) -> int | None:
    digits = str(text).removesuffix(" MiB")
    return int(digits) if digits.isdecimal() else None


def json_in(output: str) -> Any:
    """The first JSON value that starts a line of a tool's output, which may have warnings around it."""
    start = 0
    for line in output.splitlines(keepends=True):
        if line.startswith(("{", "[")):
            try:
                return json.JSONDecoder().raw_decode(output, start)[0]
            except ValueError:
                pass  # such as `[WARNING] ...`
        start += len(line)
    raise ValueError(output)
