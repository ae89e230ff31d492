"""`unknown-partition`, `impossible-request` and `no-gpus`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sgate.cluster.scheduler import NodeConstraints, SubmissionRefused
from sgate.cluster.slurm.placement import TOO_LARGE, place
from sgate.lint.shell.commands import commands_of
from sgate.lint.subject import Subject
from sgate.model.finding import Finding, Severity
from sgate.model.job import Job, Resources
from sgate.model.suggestions import suggest
from sgate.protocol.work import Work

_GPU_TOOLS = ("nvidia-smi", "rocm-smi", "neuron-ls", "compute-sanitizer", "deviceQuery")
_SIZES = {"gpus": "gpus", "cpus": "cpus", "memory": "memory_mb", "nodes": "nodes", "constraint": "constraint"}


def check_resources(subject: Subject, others_ask_for_gpus: bool) -> Iterator[Finding]:
    yield from _unknown_partitions(subject)
    yield from filter(None, [_impossible(subject), _no_gpus(subject, others_ask_for_gpus)])


def _unknown_partitions(subject: Subject) -> Iterator[Finding]:
    cluster = subject.cluster
    for index, name in enumerate(subject.job.resources.partitions):
        line = subject.place.at("partition", index).line
        if cluster.partitions:
            if name not in cluster.partitions:
                message = f"Cluster {cluster.settings.name} has no partition {name!r}."
                fix = suggest(name, cluster.partitions)
                yield Finding("unknown-partition", Severity.ERROR, line, message, fix, subject=name)
        elif name not in (listed := cluster.settings.partitions) and not subject.is_local:
            # The site file need not list every partition, and gb300 is no slip for gb200.
            alike = [each for each in listed if sorted(each.lower()) == sorted(name.lower())]
            alike += [each for each in listed if _is_slip(name, each)]
            if alike:
                message = f"The site file lists no partition {name!r}."
                fix = f"Did you mean {alike[0]!r}?"
                yield Finding("unknown-partition", Severity.WARNING, line, message, fix, subject=name)


def _is_slip(name: str, known: str) -> bool:
    """One character too many or too few."""
    short, long = sorted((name, known), key=len)
    return len(short) > 3 and any(long[:at] + long[at + 1 :] == short for at in range(len(long)))


def _impossible(subject: Subject) -> Finding | None:
    wanted = subject.job.resources
    # sinfo may hide a partition's nodes.
    if not subject.partitions or not all(each.nodes for each in subject.partitions):
        return None
    if not (reason := _objection(subject, wanted)):
        return None
    alone = {key: replace(Resources(), **{field: getattr(wanted, field)}) for key, field in _SIZES.items()}
    guilty = [
        key for key in _SIZES if _objection(subject, replace(alone[key], partitions=subject.partition_names))
    ]
    nodes = [node for each in subject.partitions for node in each.nodes]
    types = sorted({kind for node in nodes for kind in node.gpu_types})
    named = f" ({', '.join(types)})" if types else ""
    fix = (
        f"Its nodes have up to {max(node.cpus for node in nodes)} CPUs, {max(n.memory_mb for n in nodes)} MB "
        f"and {max(node.gres.get('gpu', 0) for node in nodes)} GPUs{named}. "
        "Ask for less, or name another `partition`."
    )
    line = subject.line(*guilty, "gpu_type")
    message = reason.replace("The job", f"Stage {subject.job.stage}", 1)
    return subject.finding("impossible-request", Severity.ERROR, line, message, fix)


def _objection(subject: Subject, wanted: Resources) -> str | None:
    """Placement's own judgement, of all but the time."""
    try:
        place(
            Job("", "", Work(), resources=wanted),
            NodeConstraints(),
            subject.cluster.settings,
            subject.cluster.partitions,
        )
    except SubmissionRefused as refusal:
        return str(refusal) if refusal.kind == TOO_LARGE else None
    return None


def _no_gpus(subject: Subject, others_ask_for_gpus: bool) -> Finding | None:
    job, wanted = subject.job, subject.job.resources
    if wanted.gpus or subject.whole_node or subject.has_sbatch("--(gres|tres)"):
        return None
    fix = "Set `gpus`, or `gpus: 0` if it needs none."
    if (
        any(part.ranks == "per-gpu" for part in subject.parts)
        and "NEURON_RT_VISIBLE_CORES" not in job.work.env
    ):
        message = f"Stage {job.stage} has `ranks: per-gpu`, but asks for no GPU."
        return subject.finding("no-gpus", Severity.ERROR, job.line, message, "Set `gpus`.")
    if subject.place.value.get("gpus") is not None:
        return None
    if wanted.gpu_type and "gpu_type" in subject.written.value:
        message = f"Stage {job.stage} names a `gpu_type`, but without `gpus` it gets no GPU."
        return subject.finding("no-gpus", Severity.WARNING, subject.line("gpu_type"), message, fix)
    if not wanted.partitions or not all(_has_gpus(subject, name) for name in wanted.partitions):
        return None
    # Builds and fabric tests often run on such nodes, above all where every stage does.
    is_chosen = "partition" in subject.written.value or not others_ask_for_gpus or job.work.tests
    if not _uses_gpus(subject) and (job.kind == "build" or not is_chosen):
        return None
    message = f"Stage {job.stage} runs on the GPU partition {wanted.partitions[0]}, but asks for no GPU."
    return subject.finding("no-gpus", Severity.WARNING, subject.line("partition"), message, fix)


def _has_gpus(subject: Subject, name: str) -> bool:
    site, partition = subject.site(name), subject.cluster.partitions.get(name)
    if partition and partition.nodes and all({"gpu", "neuron"} & set(node.gres) for node in partition.nodes):
        return not partition.default or bool(site.gpu_type) or _uses_gpus(subject)
    if site.gpu_type or site.accelerator != "cuda":
        return True
    return (
        not partition and bool(re.search(r"gpu|[abhlv]\d\d0|mi\d{3}", name.lower())) and _uses_gpus(subject)
    )


def _uses_gpus(subject: Subject) -> bool:
    commands = (command for part in subject.parts for command in commands_of(part.script.text, {}))
    return any(check.name.startswith("gpu-") for check in subject.job.work.preflight or ()) or any(
        command.name in _GPU_TOOLS for command in commands
    )
