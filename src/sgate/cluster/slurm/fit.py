"""Works out how several attempts fit into one Slurm allocation, without I/O.

A job that states no CPUs or memory gets Slurm's defaults. As a step of another job's allocation it must get
the same, so those are spelled out here.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from sgate.cluster.scheduler import Enlarged, Seat, Submission
from sgate.cluster.slurm import placement
from sgate.cluster.slurm.layout import JobDefaults, Partition, SlurmNode
from sgate.cluster.slurm.placement import Layout, PartitionChoice
from sgate.model.job import ALL_GPUS, Job, Resources
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.protocol.allocation import WHOLE, Size, Start

# Of a stage's `sbatch` options, these only choose nodes, and these mean the same for one attempt as for many.
_OF_NODES = re.compile(r"--(exclude|nodelist)=|-[xw]")
_OF_THE_WHOLE = re.compile(r"--(reservation|wckey|comment|nice|mail-type|mail-user)=")


def can_share(job: Job) -> bool:
    """False if an option, such as --licenses or --ntasks, may ask for something that is not divided up."""
    return all(_OF_NODES.match(word) or _OF_THE_WHOLE.match(word) for word in job.resources.sbatch)


@dataclass(frozen=True)
class Fitter:
    """Fits jobs into allocations on one cluster."""

    settings: ClusterSettings
    layout: Layout
    defaults: JobDefaults  # the cluster's
    architectures: Callable[[Collection[str]], set[str]]  # of these nodes

    def enlarge(
        self, job: Job, submissions: tuple[Submission, ...], width: int, limit_s: float, at_once: bool
    ) -> Enlarged:
        """See `Scheduler.enlarge`."""
        choices = [self._choice(job, self.layout[name]) for each in submissions for name in each.hardware]
        longest_s = min([limit_s, *(each.partition.max_time_s or math.inf for each in choices)])
        submissions = tuple(
            replace(each, limit_s=longest_s) if each.names_limit and longest_s > (each.limit_s or 0) else each
            for each in submissions
        )
        unusable = {name for each in submissions for name in each.exclude}
        nodes = [
            node for each in choices for node in each.nodes if node.in_service and node.name not in unusable
        ]
        sizes = {self._size(job, each.partition, node, gpus=0) for each in choices for node in each.nodes}
        if len(sizes) != 1 or not nodes:
            return Enlarged(submissions)
        size, cpus = (found := sizes.pop()), found.cpus or 1
        rooms = [(node, min(node.cpus // cpus, node.memory_mb // (size.memory_mb or 1))) for node in nodes]
        idle = max(min(room, node.idle_cpus // cpus) for node, room in rooms) if at_once else 0
        if (width := min(width, idle or max(room for _, room in rooms))) <= 1:
            return Enlarged(submissions)
        scales = all(self._defaults(each.partition).memory_per_cpu for each in choices)
        is_implied = size.memory_mb is None or (scales and job.resources.memory_mb is None)
        memory_mb = None if is_implied else (size.memory_mb or 0) * width
        wide = (replace(each.resources, cpus=cpus * width, memory_mb=memory_mb) for each in submissions)
        pairs = zip(submissions, wide, strict=True)
        return Enlarged(tuple(replace(each, resources=resources) for each, resources in pairs), width, size)

    def seat(self, job: Job, like: str | None, asked_for: Resources, start: Start) -> Seat | None:
        """See `Scheduler.seat`."""
        wanted, capacity = job.resources, start.capacity
        names = start.nodes[: wanted.nodes]
        if start.partition not in self.layout or wanted.nodes not in (1, len(start.nodes)):
            return None
        if (partition := self.layout[start.partition]).is_hidden:
            if like or not self._knows_memory(job, partition, asked_for, start):
                return None
            known = replace(partition, is_hidden=False, nodes=_as_granted(asked_for, start))
            return replace(self, layout=self.layout | {known.name: known}).seat(job, like, asked_for, start)
        here = self._choice(job, partition)
        nodes = [node for node in here.nodes if node.name in names]
        if len(nodes) < wanted.nodes or not _on_equal_terms(wanted, asked_for):
            return None
        if not (self._may_use(job, nodes, like) and (home := self._home(job, here, names))):
            return None
        resolved, gres = here.submission.resources, (here.submission.gres or "").rpartition(":")[0]
        kind = gres.partition(":")[0]
        is_mixed = any(node.gres.get(gres) != node.gres.get(kind) for node in nodes)
        if is_mixed and wanted.gpu_type != asked_for.gpu_type:
            return None
        if resolved.exclusive:
            has_all = asked_for.exclusive or asked_for.gpus == ALL_GPUS or (asked_for.gpus and not gres)
            is_alike = (wanted.gpus, wanted.memory_mb) == (asked_for.gpus, asked_for.memory_mb)
            return Seat(WHOLE, None, here.hardware) if has_all and is_alike else None
        size = self._size(job, home.partition, nodes[0], resolved.gpus)
        if size.memory_mb is None:  # it would have had no limit
            has_memory = (
                asked_for.memory_mb is None and not self._size(job, here.partition, nodes[0], 0).memory_mb
            )
        else:
            has_memory = size.memory_mb <= (capacity.memory_mb or math.inf)
        fits = has_memory and (size.cpus or 1) <= (capacity.cpus or 1) and size.gpus <= capacity.gpus
        return Seat(size, kind or None, here.hardware) if fits else None

    def _knows_memory(self, job: Job, partition: Partition, asked_for: Resources, start: Start) -> bool:
        """Whether it is clear how much memory the job would get by itself, on nodes that are hidden."""
        if job.resources.memory_mb == 0:
            return asked_for.memory_mb == 0
        if job.resources.memory_mb or partition.listed:
            return True
        # The partition's defaults are hidden too. The allocation shows whether the cluster's apply.
        host = replace(job, resources=replace(asked_for, cpus=start.capacity.cpus))
        usual = self._size(host, partition, _as_granted(asked_for, start)[0], start.capacity.gpus)
        return asked_for.memory_mb is None and usual.memory_mb == start.capacity.memory_mb

    def _home(self, job: Job, here: PartitionChoice, names: Collection[str]) -> PartitionChoice | None:
        """Where the job would have been submitted, if these nodes will do instead.

        A job that names no partition takes any node of the architecture that it would have got.
        """
        wanted, homes = job.resources, placement.candidates(job, self.settings, self.layout)
        if any(partition.name == here.partition.name for partition in homes):
            return here
        if wanted.partitions or here.submission.resources.exclusive or (wanted.gpu_type and not wanted.gpus):
            return None
        home = self._choice(job, homes[0])
        usual = {node.name for node in home.nodes}
        if wanted.gpus and home.hardware.accelerator != here.hardware.accelerator:
            return None
        if usual.issuperset(names):
            return home
        found = self.architectures(names)
        return home if usual and found and found <= self.architectures(usual) else None

    def _may_use(self, job: Job, nodes: list[SlurmNode], like: str | None) -> bool:
        """Whether the stage's own lists of nodes allow these, and they have the hardware of `like`."""
        names, only = {node.name for node in nodes}, set(placement.listed_nodes(job, "--nodelist", "-w"))
        if names & set(placement.listed_nodes(job, "--exclude", "-x")) or not (
            names <= only or only <= names
        ):
            return False
        known = (node for partition in self.layout.values() for node in partition.nodes)
        template = next((node for node in known if node.name == like), None)
        return not like or bool(template and all(placement.same_hardware(node, template) for node in nodes))

    def _choice(self, job: Job, partition: Partition) -> PartitionChoice:
        return placement.choice_in(
            job, partition, self.settings.partitions.get(partition.name, PartitionSettings())
        )

    def _defaults(self, partition: Partition) -> JobDefaults:
        own, cluster = partition.defaults, self.defaults
        memory = own if own.memory_per_cpu or own.memory_per_node else cluster
        per_gpu = (own.memory_per_gpu or cluster.memory_per_gpu, own.cpus_per_gpu or cluster.cpus_per_gpu)
        return JobDefaults(memory.memory_per_cpu, memory.memory_per_node, *per_gpu)

    def _size(self, job: Job, partition: Partition, node: SlurmNode, gpus: int) -> Size:
        """What the job would get if it were submitted to this partition. Slurm hands out whole cores."""
        wanted, defaults = job.resources, self._defaults(partition)
        cpus = math.ceil((wanted.cpus or defaults.cpus_per_gpu * gpus or 1) / node.threads) * node.threads
        usual_mb = (
            defaults.memory_per_gpu * gpus or defaults.memory_per_cpu * cpus or defaults.memory_per_node
        )
        all_mb = node.memory_mb if wanted.memory_mb == 0 else None
        return Size(cpus, all_mb or wanted.memory_mb or usual_mb or None, gpus)


def _as_granted(asked_for: Resources, start: Start) -> tuple[SlurmNode, ...]:
    """An allocation's hidden nodes, with no more than they are known to have."""
    capacity, constraint = start.capacity, asked_for.constraint or ""
    is_certain = placement.PLAIN_CONSTRAINT.fullmatch(constraint) and "|" not in constraint
    features = frozenset(re.split("[&,]", constraint) if is_certain else ())
    names = ["gpu", f"gpu:{asked_for.gpu_type}"] if asked_for.gpu_type else ["gpu"]
    gres = dict.fromkeys(names, capacity.gpus) if start.counts_gpus else {}
    sizes = (capacity.cpus or 1, capacity.memory_mb or sys.maxsize, gres)
    return tuple(SlurmNode(name, *sizes, features, "allocated", start.threads) for name in start.nodes)


def _on_equal_terms(wanted: Resources, asked_for: Resources) -> bool:
    """Whether the same account pays, under the same rules, and Slurm has checked what only it can."""

    def terms(resources: Resources) -> tuple[object, ...]:
        return (
            resources.account,
            resources.qos,
            {word for word in resources.sbatch if not _OF_NODES.match(word)},
        )

    is_plain = not wanted.constraint or placement.PLAIN_CONSTRAINT.fullmatch(wanted.constraint)
    return terms(wanted) == terms(asked_for) and bool(is_plain or wanted.constraint == asked_for.constraint)
