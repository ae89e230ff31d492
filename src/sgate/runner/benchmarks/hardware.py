"""Names the hardware that a benchmark ran on, so that only like numbers meet in its history."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path

from sgate.runner.job_environment import JobEnvironment

_SAYS_NOTHING = re.compile(r"\((R|TM)\)|@.*|\b(CPU|Processor|\d+-Core)\b", re.IGNORECASE)


def describe(allocation: JobEnvironment) -> str:
    """Such as `2 nodes: Intel Xeon Gold 6338, 64 CPUs, 8 x NVIDIA H100`. The first node stands for all."""
    node, count = allocation.nodes[0], len(allocation.nodes)
    names = [gpu.name for gpu in node.gpus] or [allocation.hardware.gpu_type or "GPU"] * len(node.devices)
    parts = [processor(Path("/proc/cpuinfo").read_text(errors="replace")), f"{os.cpu_count()} CPUs"]
    parts += [f"{number} x {name}" for name, number in sorted(Counter(names).items())]
    return f"{count} node{'s' * (count > 1)}: {', '.join(parts)}"


def processor(cpuinfo: str) -> str:
    """The processor's model. On Arm the kernel gives only a part number, and on POWER it says `cpu`."""
    if model := re.search(r"(?m)^(?:model name|cpu)\s*: (.+)", cpuinfo):
        return " ".join(_SAYS_NOTHING.sub("", model[1]).split())
    return " ".join([os.uname().machine, *re.findall(r"(?m)^CPU part\s*: (\S+)", cpuinfo)[:1]])
