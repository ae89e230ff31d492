"""Turns what a job asks for into submissions that a cluster's partitions and nodes can meet, without I/O."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, replace

from sgate.cluster.scheduler import NodeConstraints, Submission, SubmissionRefused, limit_in_partition_s
from sgate.cluster.slurm.layout import Partition, SlurmNode
from sgate.model.job import ALL_GPUS, Job
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.model.verdict import Category
from sgate.protocol import hostlist
from sgate.protocol.durations import format_duration
from sgate.protocol.spec import Hardware

Layout = dict[str, Partition]
TOO_LARGE = "too-large"
PLAIN_CONSTRAINT = re.compile(r"[\w.-]+(?:[&,][\w.-]+)*|[\w.-]+(?:\|[\w.-]+)+")


@dataclass(frozen=True)
class PartitionChoice:
    """One partition's way to run the job, and its nodes that are large enough."""

    partition: Partition
    submission: Submission
    nodes: tuple[SlurmNode, ...]
    hardware: Hardware

    def has_room(self, without: set[str], in_service: bool) -> bool:
        if self.partition.is_hidden:
            return self.partition.up or not in_service
        usable = (node for node in self.nodes if node.in_service or not in_service)
        nodes = [node for node in usable if node.name not in without]
        return len(nodes) >= self.submission.resources.nodes and (self.partition.up or not in_service)


def place(
    job: Job,
    constraints: NodeConstraints,
    settings: ClusterSettings,
    layout: Layout,
    count_nodes: bool = True,
) -> tuple[Submission, ...]:
    """The competing submissions for a job. Raises SubmissionRefused if no partition can run it.

    Candidate partitions share one submission where they can, as with an equal account. Without `count_nodes`,
    a partition is kept although it seems to have too few nodes that fit.
    """
    known = {node.name: node for partition in layout.values() for node in partition.nodes}
    choices = _choices(job, settings, layout, count_nodes)
    excluded = {*constraints.never, *listed_nodes(job, "--exclude", "-x")}
    if template := known.get(constraints.like or ""):
        excluded |= {name for name, node in known.items() if not same_hardware(node, template)}
    only = set(constraints.exactly or listed_nodes(job, "--nodelist", "-w"))
    unusable = excluded | (set(known) - only if len(only) >= job.resources.nodes else set())
    if any(choice.has_room(unusable | set(constraints.rather_not), in_service=True) for choice in choices):
        excluded |= set(constraints.rather_not)
        unusable |= excluded
    possible = [choice for choice in choices if choice.has_room(unusable, in_service=False)]
    serving = [choice for choice in possible if choice.has_room(unusable, in_service=True)]
    if constraints.exactly and not serving:
        reason = f"{', '.join(constraints.exactly)} is out of service."
        raise SubmissionRefused(Category.NODE, "node-unavailable", reason)
    if not possible and (constraints.never or constraints.like):
        raise SubmissionRefused(Category.NODE, "no-other-node", "No other node can run this job.")
    submissions = _merge(serving or possible or choices, excluded, constraints.exactly)
    is_short = bool(possible and not serving)
    return tuple(
        replace(each, short_of_nodes=is_short, comment=settings.comment, job_prefix=settings.job_prefix)
        for each in submissions
    )


def _choices(job: Job, settings: ClusterSettings, layout: Layout, count_nodes: bool) -> list[PartitionChoice]:
    choices, reasons = [], []
    for partition in candidates(job, settings, layout):
        choice = choice_in(job, partition, settings.partitions.get(partition.name, PartitionSettings()))
        if unfit := _over_limit(job, choice) or (count_nodes and _too_few_nodes(job, choice)):
            reasons.append(unfit)
        else:
            choices.append(choice)
    if not choices:
        reason = f"The job can never start: {'; '.join(reasons[:4])}."
        fix = "Ask for less, or name another `partition`."
        raise SubmissionRefused(Category.CONFIG, TOO_LARGE, reason, fix)
    return choices


def candidates(job: Job, settings: ClusterSettings, layout: Layout) -> list[Partition]:
    """The partitions that the job names, else those with its GPU type, else the default one."""
    wanted = job.resources
    for name in wanted.partitions:
        if name not in layout:
            close = difflib.get_close_matches(name, layout, 1)
            fix = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(layout)}."
            reason = f"Cluster {settings.name} has no partition '{name}'."
            raise SubmissionRefused(Category.CONFIG, "partition", reason, fix)
    if wanted.partitions:
        return [layout[name] for name in wanted.partitions]
    typed = [name for name, each in settings.partitions.items() if _same_name(each.gpu_type, wanted.gpu_type)]
    found = [layout[name] for name in typed if name in layout]
    found = found or [partition for partition in layout.values() if partition.default]
    if not found:
        fix = f"Set `partition` to one of: {', '.join(layout)}."
        reason = f"Cluster {settings.name} has no default partition."
        raise SubmissionRefused(Category.CONFIG, "partition", reason, fix)
    return found


def choice_in(job: Job, partition: Partition, site: PartitionSettings) -> PartitionChoice:
    wanted = job.resources
    cpus, memory_mb = wanted.cpus or 1, wanted.memory_mb or 0
    large = (node for node in partition.nodes if node.cpus >= cpus and node.memory_mb >= memory_mb)
    nodes = [node for node in large if _meets(node, wanted.constraint)]
    gres, gpus = gres_name(job, partition, site), wanted.gpus
    if gres:
        nodes = [node for node in nodes if node.gres.get(gres, 0) >= max(gpus, 1)]
        if gpus == ALL_GPUS:
            gpus = min((node.gres[gres] for node in nodes), default=partition.devices.get(gres, 1))
    resources = replace(
        wanted,
        # Without a name, a site's submit filter may still choose the partition.
        partitions=(partition.name,) if wanted.partitions or not partition.default else (),
        account=wanted.account or site.account,
        exclusive=wanted.exclusive or wanted.gpus == ALL_GPUS or bool(gpus and not gres),
        gpus=gpus,
    )
    own_s = limit_in_partition_s(job, partition.default_time_s, partition.max_time_s)
    limit_s = own_s or partition.default_time_s or partition.max_time_s
    types = {each for node in nodes for each in node.gpu_types}
    gpu_type = site.gpu_type or wanted.gpu_type or (types.pop() if len(types) == 1 else None)
    submission = Submission(resources, limit_s, own_s is not None, gres and f"{gres}:{gpus}", lock=job.lock)
    return PartitionChoice(partition, submission, tuple(nodes), Hardware(gpu_type, site.accelerator))


def gres_name(job: Job, partition: Partition, site: PartitionSettings) -> str | None:
    """The generic resource to ask for, such as "gpu:a100".

    None for a job without GPUs, and where Slurm does not count the devices that the site file names: whole
    nodes are taken there.
    """
    wanted = job.resources
    if not wanted.gpus:
        return None
    counted = {name for node in partition.nodes for name in node.gres} | set(partition.devices)
    if site.accelerator == "neuron" and "neuron" in counted:
        return "neuron"
    declared = site.gpu_type or site.accelerator != "cuda"
    if wanted.gpu_type and not _same_name(site.gpu_type, wanted.gpu_type):
        typed = f"gpu:{wanted.gpu_type}"
        return next((name for name in sorted(counted) if _same_name(name, typed)), typed)
    return None if declared and "gpu" not in counted else "gpu"


def _over_limit(job: Job, choice: PartitionChoice) -> str | None:
    """A phrase, if the job exceeds the partition's limit on time or nodes."""
    partition, wanted, limit_s = choice.partition, job.resources, choice.submission.limit_s
    if wanted.qos:  # it can lift a partition's limits, so only Slurm can judge the job
        return None
    allows = f"partition {partition.name} allows"
    if limit_s and partition.max_time_s and limit_s > partition.max_time_s:
        return f"it needs {format_duration(limit_s)}, and {allows} {format_duration(partition.max_time_s)}"
    if partition.max_nodes and wanted.nodes > partition.max_nodes:
        return f"it asks for {wanted.nodes} nodes, and {allows} {partition.max_nodes}"
    return None


def _too_few_nodes(job: Job, choice: PartitionChoice) -> str | None:
    """A phrase, if the partition has too few nodes that fit the job."""
    wanted = job.resources
    if len(choice.nodes) >= wanted.nodes or choice.partition.is_hidden:
        return None
    sizes = [
        wanted.cpus and f"{wanted.cpus} CPUs",
        wanted.memory_mb and f"{wanted.memory_mb} MB",
        choice.submission.gres,
        wanted.constraint and f"features {wanted.constraint}",
    ]
    asked = "1 node" if wanted.nodes == 1 else f"{wanted.nodes} nodes"
    if size := ", ".join(str(each) for each in sizes if each):
        asked += f" with {size}"
    return f"it asks for {asked}, and partition {choice.partition.name} has {len(choice.nodes) or 'none'}"


def _merge(
    choices: list[PartitionChoice], excluded: set[str], exactly: tuple[str, ...]
) -> tuple[Submission, ...]:
    """Join the choices that differ only in their partition into one submission each."""
    groups: dict[Submission, list[PartitionChoice]] = {}
    for choice in choices:
        shared = replace(choice.submission, resources=replace(choice.submission.resources, partitions=()))
        groups.setdefault(shared, []).append(choice)
    submissions = []
    for shared, members in groups.items():
        named = len(choices) > 1 or members[0].submission.resources.partitions
        partitions = tuple(choice.partition.name for choice in members) if named else ()
        present = {name for choice in members for name in choice.partition.node_names}
        if not present and members[0].partition.is_hidden:
            present = excluded
        exclude = tuple(sorted(excluded & present))  # Slurm rejects a node that it does not have
        hardware = {choice.partition.name: choice.hardware for choice in members}
        joined = replace(shared, resources=replace(shared.resources, partitions=partitions))
        submissions.append(replace(joined, exclude=exclude, nodelist=exactly, hardware=hardware))
    return tuple(submissions)


def _meets(node: SlurmNode, constraint: str | None) -> bool:
    """Whether a node has the features of a --constraint. Any but a plain `a&b` or `a|b` is left to Slurm."""
    if not constraint or not PLAIN_CONSTRAINT.fullmatch(constraint):
        return True
    return any(set(re.split("[&,]", choice)) <= node.features for choice in constraint.split("|"))


def same_hardware(node: SlurmNode, other: SlurmNode) -> bool:
    return (node.cpus, node.gres, node.features) == (other.cpus, other.gres, other.features)


def _same_name(one: str | None, other: str | None) -> bool:
    return bool(one and other and one.casefold() == other.casefold())


def listed_nodes(job: Job, long: str, short: str) -> tuple[str, ...]:
    """The nodes that an option in the stage's `sbatch` lists."""
    words = (word for word in job.resources.sbatch if word.startswith((f"{long}=", short)))
    try:
        return hostlist.expand(",".join(word.removeprefix(f"{long}=").removeprefix(short) for word in words))
    except ValueError as error:
        raise SubmissionRefused(Category.CONFIG, "refused", f"In {long}, {error}.") from None
