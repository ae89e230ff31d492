"""Parses a cluster's partitions and nodes from what scontrol and sinfo print."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from sgate.cluster.slurm.records import SEPARATOR, rows
from sgate.protocol.durations import parse_duration

PARTITIONS_COMMAND = ["scontrol", "--all", "--oneliner", "show", "partition"]
NODES_COMMAND = ["sinfo", "--all", "--noheader", "--Node", "--format"]
NODES_COMMAND.append(SEPARATOR.join(["%N", "%R", "%c", "%m", "%G", "%f", "%T"]))

_OUT_OF_SERVICE = re.compile(r"down|drain|fail|maint|future|unknown|inval|\*")


@dataclass(frozen=True)
class SlurmNode:
    """A compute node, as sinfo describes it."""

    name: str
    cpus: int
    memory_mb: int
    gres: dict[str, int]  # under "gpu" and again under "gpu:TYPE"
    features: frozenset[str]
    state: str

    @property
    def in_service(self) -> bool:
        return not _OUT_OF_SERVICE.search(self.state)

    @property
    def gpu_types(self) -> list[str]:
        return [name.removeprefix("gpu:") for name in self.gres if name.startswith("gpu:")]


@dataclass(frozen=True)
class Partition:
    """A Slurm partition, with its limits and its nodes."""

    name: str
    default: bool
    up: bool
    default_time_s: float | None
    max_time_s: float | None
    max_nodes: int | None
    nodes: tuple[SlurmNode, ...]


def parse_layout(partitions_text: str, nodes_text: str) -> dict[str, Partition]:
    """The partitions by name, from the output of PARTITIONS_COMMAND and NODES_COMMAND."""
    nodes = defaultdict(list)
    for name, partition, cpus, memory, gres, features, state in rows(nodes_text, 7):
        has = frozenset(features.split(","))
        nodes[partition].append(SlurmNode(name, _count(cpus), _count(memory), _gres(gres), has, state))
    partitions = {}
    for line in partitions_text.splitlines():
        if line.startswith("PartitionName="):
            fields = dict(word.partition("=")[::2] for word in line.split())
            name = fields["PartitionName"]
            partitions[name] = Partition(
                name,
                default=fields.get("Default") == "YES",
                up=fields.get("State") == "UP",
                default_time_s=parse_duration(fields.get("DefaultTime", "")),
                max_time_s=parse_duration(fields.get("MaxTime", "")),
                max_nodes=_count(fields.get("MaxNodes", "")) or None,
                nodes=tuple(nodes[name]),
            )
    return partitions


def _count(text: str) -> int:
    match = re.match(r"[0-9]+", text)
    return int(match[0]) if match else 0


def _gres(text: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for item in re.sub(r"\([^)]*\)|:no_consume", "", text).split(","):  # "(S:0,1)" names sockets
        name, *rest = item.split(":")
        count = _count(rest.pop()) if rest and re.fullmatch(r"[0-9]+[KMGT]?", rest[-1]) else 1
        if name:
            counts.update(dict.fromkeys({name, ":".join([name, *rest])}, count))
    return dict(counts)
