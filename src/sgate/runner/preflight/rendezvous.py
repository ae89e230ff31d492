"""How a job's nodes find each other: each node's address, and a port that is free on all of them."""

from __future__ import annotations

import contextlib
import os
import re
from _socket import socket  # every job comes here, and the `socket` module is slow to import
from collections.abc import Sequence

from sgate.runner.job_environment import JobEnvironment

_PORTS = range(12000, 32000)  # under those that Linux gives to outgoing connections


def candidate_ports(count: int) -> list[int]:
    """Some free ports. They are random, so that jobs on one node do not choose the same before binding it."""
    draws = (int.from_bytes(os.urandom(4), "big") for _ in range(count))
    return free_ports([_PORTS[draw % len(_PORTS)] for draw in draws])


def free_ports(ports: Sequence[int]) -> list[int]:
    free = []
    for port in ports:
        with contextlib.suppress(OSError), contextlib.closing(socket()) as trial:
            trial.bind(("", port))
            free.append(port)
    return free


def variables(allocation: JobEnvironment, ports: Sequence[int]) -> dict[str, str]:
    """SGATE_ADDR_N for each node, and SGATE_PORT."""
    addresses = _slurm_addresses(allocation.names) if len(allocation.nodes) > 1 else ["127.0.0.1"]
    found = {f"SGATE_ADDR_{index}": address for index, address in enumerate(addresses)}
    return {**found, "SGATE_PORT": str(ports[0])} if ports else found


def _slurm_addresses(names: Sequence[str]) -> list[str]:
    """The address at which Slurm reaches each node: its NodeAddr, or else its name."""
    from sgate.runner.processes.system_tool import run_tool

    listing = run_tool(["scontrol", "--oneliner", "show", "node", ",".join(names)], timeout_s=20).output
    known = dict(re.findall(r"^NodeName=(\S+) .*?\bNodeAddr=(\S+)", listing, re.MULTILINE))
    return [known.get(name, name) for name in names]
