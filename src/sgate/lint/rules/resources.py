"""`unknown-partition`, `impossible-request` and `no-gpus`: what a job asks for, against what there is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sgate.cluster.scheduler import NodeConstraints, SubmissionRefused
from sgate.cluster.slurm.placement import TOO_LARGE, place
from sgate.lint.linted_job import LintedJob
from sgate.lint.shell.commands import commands_of
from sgate.model.finding import Finding, Severity
from sgate.model.job import Job, Resources
from sgate.model.suggestions import suggest
from sgate.protocol.work import Work

_GPU_TOOLS = ("nvidia-smi", "rocm-smi", "neuron-ls", "compute-sanitizer", "deviceQuery")
_GPU_FORMATS = ("nccl-tests", "nvbench")
_SIZES = {"gpus": "gpus", "cpus": "cpus", "memory": "memory_mb", "nodes": "nodes", "constraint": "constraint"}


def check_resources(linted: LintedJob, others_ask_for_gpus: bool) -> Iterator[Finding]:
    """Checks the job's partitions, size and GPUs.

    `others_ask_for_gpus` tells whether any job of the pipeline asks for some.
    """
    yield from _unknown_partitions(linted)
    yield from filter(None, [_impossible(linted), _no_gpus(linted, others_ask_for_gpus)])


def _unknown_partitions(linted: LintedJob) -> Iterator[Finding]:
    cluster = linted.cluster
    for index, name in enumerate(linted.job.resources.partitions):
        line = linted.yaml.at("partition", index).line
        if cluster.partitions:
            if name not in cluster.partitions:
                message = f"Cluster {cluster.settings.name} has no partition {name!r}."
                fix = suggest(name, cluster.partitions)
                yield Finding("unknown-partition", Severity.ERROR, line, message, fix, key=name)
        elif name not in (listed := cluster.settings.partitions) and not linted.is_local:
            # The site file need not list every partition, and gb300 is no typo for gb200.
            alike = [known for known in listed if sorted(known.lower()) == sorted(name.lower())]
            alike += [known for known in listed if _is_typo(name, known)]
            if alike:
                message = f"The site file lists no partition {name!r}."
                fix = f"Did you mean {alike[0]!r}?"
                yield Finding("unknown-partition", Severity.WARNING, line, message, fix, key=name)


def _is_typo(name: str, known: str) -> bool:
    """Whether `name` is `known` with one character too many or too few."""
    short, long = sorted((name, known), key=len)
    return len(short) > 3 and any(long[:at] + long[at + 1 :] == short for at in range(len(long)))


def _impossible(linted: LintedJob) -> Finding | None:
    """Reports a request that no node can meet, at the key that is too large by itself, if there is one."""
    asked = linted.job.resources
    # sinfo may hide a partition's nodes.
    if not linted.partitions or not all(each.nodes for each in linted.partitions):
        return None
    if not (reason := _refusal(linted, asked)):
        return None
    least = Resources(partitions=linted.partition_names)
    alone = {key: replace(least, **{field: getattr(asked, field)}) for key, field in _SIZES.items()}
    too_large = [key for key in _SIZES if _refusal(linted, alone[key])]
    nodes = [node for each in linted.partitions for node in each.nodes]
    types = sorted({kind for node in nodes for kind in node.gpu_types})
    named = f" ({', '.join(types)})" if types else ""
    fix = (
        f"Its nodes have up to {max(node.cpus for node in nodes)} CPUs, {max(n.memory_mb for n in nodes)} MB "
        f"and {max(node.gres.get('gpu', 0) for node in nodes)} GPUs{named}. "
        "Ask for less, or name another `partition`."
    )
    line = linted.line(*too_large, "gpu_type")
    message = reason.replace("The job", f"Stage {linted.job.stage}", 1)
    return linted.finding("impossible-request", Severity.ERROR, line, message, fix)


def _refusal(linted: LintedJob, asked: Resources) -> str | None:
    """Why placement would refuse these resources as too large, if it would. The time is not considered."""
    job, cluster = Job("", "", Work(), resources=asked), linted.cluster
    try:
        place(job, NodeConstraints(), cluster.settings, cluster.partitions)
    except SubmissionRefused as refusal:
        return str(refusal) if refusal.kind == TOO_LARGE else None
    return None


def _no_gpus(linted: LintedJob, others_ask_for_gpus: bool) -> Finding | None:
    """Reports a job that seems to need GPUs, but asks for none."""
    job, asked = linted.job, linted.job.resources
    # A benchmark is exclusive for quiet, and its srun gets only the GPUs that the stage asks for.
    if asked.gpus or (linted.whole_node and not job.work.benchmark) or linted.has_sbatch("--(gres|tres)"):
        return None
    fix = "Set `gpus`, or `gpus: 0` if it needs none."
    has_rank_per_gpu = any(script.ranks == "per-gpu" for script in linted.scripts)
    if has_rank_per_gpu and not linted.whole_node and "NEURON_RT_VISIBLE_CORES" not in job.work.env:
        message = f"Stage {job.stage} has `ranks: per-gpu`, but asks for no GPU."
        return linted.finding("no-gpus", Severity.ERROR, job.line, message, "Set `gpus`.")
    if linted.yaml.value.get("gpus") is not None:
        return None
    if asked.gpu_type and "gpu_type" in linted.own_yaml.value:
        message = f"Stage {job.stage} names a `gpu_type`, but without `gpus` it gets no GPU."
        return linted.finding("no-gpus", Severity.WARNING, linted.line("gpu_type"), message, fix)
    if not asked.partitions or not all(_has_gpus(linted, name) for name in asked.partitions):
        return None
    # Builds and fabric tests often run on such nodes, above all where every stage does.
    is_chosen = "partition" in linted.own_yaml.value or not others_ask_for_gpus or job.work.tests
    if not _uses_gpus(linted) and (job.kind == "build" or not is_chosen):
        return None
    message = f"Stage {job.stage} runs on the GPU partition {asked.partitions[0]}, but asks for no GPU."
    return linted.finding("no-gpus", Severity.WARNING, linted.line("partition"), message, fix)


def _has_gpus(linted: LintedJob, name: str) -> bool:
    """Whether naming this partition suggests that the job wants its GPUs."""
    site, partition = linted.site_settings(name), linted.cluster.partitions.get(name)
    if partition and partition.nodes and all({"gpu", "neuron"} & set(node.gres) for node in partition.nodes):
        return not partition.default or bool(site.gpu_type) or _uses_gpus(linted)
    if site.gpu_type or site.accelerator != "cuda":
        return True
    return not partition and bool(re.search(r"gpu|[abhlv]\d\d0|mi\d{3}", name.lower())) and _uses_gpus(linted)


def _uses_gpus(linted: LintedJob) -> bool:
    commands = (command for script in linted.scripts for command in commands_of(script.source.text, {}))
    checks_gpus = any(check.name.startswith("gpu-") for check in linted.job.work.preflight or ())
    benchmark = linted.job.work.benchmark
    measures_gpus = bool(benchmark and benchmark.format in _GPU_FORMATS)
    return checks_gpus or measures_gpus or any(command.name in _GPU_TOOLS for command in commands)
