"""Parses a cluster's partitions and nodes from what scontrol and sinfo print."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sgate.cluster.slurm.records import SEPARATOR, node_names, rows
from sgate.protocol.durations import parse_duration

PARTITIONS_COMMAND = ["scontrol", "--all", "--oneliner", "show", "partition"]
NODES_COMMAND = ["sinfo", "--all", "--noheader", "--Node", "--format"]
NODES_COMMAND.append(SEPARATOR.join(["%N", "%R", "%c", "%m", "%G", "%f", "%T", "%z", "%C"]))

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
    threads: int = 1  # the CPUs of each core
    idle_cpus: int = 0

    @property
    def in_service(self) -> bool:
        return not _OUT_OF_SERVICE.search(self.state)

    @property
    def gpu_types(self) -> list[str]:
        return [name.removeprefix("gpu:") for name in self.gres if name.startswith("gpu:")]


@dataclass(frozen=True)
class JobDefaults:
    """What Slurm gives a job that does not say. Memory is in MB, and 0 is no setting."""

    memory_per_cpu: int = 0
    memory_per_node: int = 0
    memory_per_gpu: int = 0
    cpus_per_gpu: int = 0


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
    defaults: JobDefaults = JobDefaults()
    preempts: bool = True  # its own PreemptMode is not OFF
    is_hidden: bool = False  # the site does not describe its nodes, so `nodes` is empty
    listed: tuple[str, ...] = ()  # the names of hidden nodes, if the partition shows them
    devices: dict[str, int] = field(default_factory=dict)  # as `SlurmNode.gres`, of hidden nodes
    is_unlisted: bool = False  # Hidden=YES: a plain sinfo leaves it out

    @property
    def node_names(self) -> tuple[str, ...]:
        return self.listed or tuple(node.name for node in self.nodes)


def parse_layout(partitions_text: str, nodes_text: str | None) -> dict[str, Partition]:
    """The partitions by name, from the output of PARTITIONS_COMMAND and, unless refused, NODES_COMMAND."""
    nodes = defaultdict(list)
    for name, partition, cpus, memory, gres, features, state, shape, use in rows(nodes_text or "", 9):
        has, idle = (
            frozenset(features.split(",")),
            _count(use.partition("/")[2]),
        )  # allocated/idle/other/total
        sizes = (_count(cpus), _count(memory), _gres(gres))
        nodes[partition].append(SlurmNode(name, *sizes, has, state, _threads(shape, _count(cpus)), idle))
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
                defaults=parse_defaults(line),
                preempts=fields.get("PreemptMode") != "OFF",
                is_hidden=nodes_text is None,
                is_unlisted=fields.get("Hidden") == "YES",
                listed=node_names(fields.get("Nodes", "")) if nodes_text is None else (),
            )
    return partitions


def parse_defaults(text: str) -> JobDefaults:
    """The defaults in a partition's line, or in the output of `scontrol show config`."""
    names = ("DefMemPerCPU", "DefMemPerNode", "DefMemPerGPU", "DefCpuPerGPU")
    found = (re.search(rf"\b{name} *= *([0-9]{{1,18}})", text) for name in names)
    return JobDefaults(*(int(each[1]) if each else 0 for each in found))


def _count(text: str) -> int:
    match = re.match(r"[0-9]+", text)
    return int(match[0]) if match else 0


def _threads(shape: str, cpus: int) -> int:
    """The CPUs of each core, from "SOCKETS:CORES:THREADS". A site may count only cores as CPUs."""
    counts = [_count(each) for each in shape.split(":")]
    return max(1, counts[-1]) if math.prod(counts) == cpus else 1


def _gres(text: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for item in re.sub(r"\([^)]*\)|:no_consume", "", text).split(","):  # "(S:0,1)" names sockets
        name, *rest = item.split(":")
        count = _count(rest.pop()) if rest and re.fullmatch(r"[0-9]+[KMGT]?", rest[-1]) else 1
        if name:
            counts.update(dict.fromkeys({name, ":".join([name, *rest])}, count))
    return dict(counts)
