"""Reads a node's InfiniBand ports from sysfs."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple


class Port(NamedTuple):
    """One port of an InfiniBand or RoCE adapter."""

    name: str  # such as mlx5_0:1
    state: str  # such as ACTIVE
    link_layer: str
    lid: str  # in hex
    gid: str


def read_ports(root: Path = Path("/")) -> list[Port]:
    ports = []
    for device in _in_order(root / "sys/class/infiniband"):
        for port in _in_order(device / "ports"):
            files = ("state", "link_layer", "lid", "gids/0")
            state, link_layer, lid, gid = (_read(port / name) for name in files)
            ports.append(Port(f"{device.name}:{port.name}", state.rpartition(" ")[2], link_layer, lid, gid))
    return ports


def active_port_variables(ports: list[Port]) -> dict[str, str]:
    """The SGATE_IB_ variables of the first active InfiniBand port; empty if there is none.

    A RoCE port does not count, since it cannot carry management datagrams.
    """
    for port in ports:
        if (port.state, port.link_layer) == ("ACTIVE", "InfiniBand") and port.lid:
            guid = "0x" + "".join(port.gid.split(":")[4:])
            return {"SGATE_IB_PORT": port.name, "SGATE_IB_LID": str(int(port.lid, 16)), "SGATE_IB_GUID": guid}
    return {}


def _in_order(folder: Path) -> list[Path]:
    """A folder's entries in natural order, with mlx5_6 before mlx5_16."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name))
    return [folder / name for name in names]


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
