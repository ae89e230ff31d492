"""Facts about a node from its kernel, for the log and the result."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sgate.runner.devices.infiniband import read_ports


def host_facts(root: Path = Path("/")) -> dict[str, str]:
    """The architecture, kernel, adapters and GPUDirect support. A missing feature is a fact, not an error."""
    system = os.uname()
    hcas = ", ".join(f"{port.name} {port.link_layer} {port.state}" for port in read_ports(root))
    return {
        "architecture": system.machine,
        "kernel": system.release,
        "hcas": hcas or "none",
        "peermem": _yes_or_no(_has_module(root, "nvidia_peermem") or _has_module(root, "nv_peer_mem")),
        "dmabuf": _yes_or_no(_has_dmabuf(root, system.release)),
        "gdrcopy": _yes_or_no(_has_module(root, "gdrdrv")),
    }


def _has_module(root: Path, name: str) -> bool:
    return os.path.isdir(root / "sys/module" / name)


def _has_dmabuf(root: Path, release: str) -> bool:
    """Whether GPUDirect can use dmabuf. It needs Linux 5.12, and NVIDIA's open modules or AMD's driver."""
    if not (_has_module(root, "nvidia") or _has_module(root, "amdgpu")):
        return False
    try:
        is_open = "Open Kernel Module" in (root / "proc/driver/nvidia/version").read_text(errors="replace")
    except OSError:
        is_open = _has_module(root, "amdgpu")
    return is_open and [int(number) for number in re.findall(r"\d+", release)[:2]] >= [5, 12]


def _yes_or_no(fact: bool) -> str:
    return "yes" if fact else "no"
