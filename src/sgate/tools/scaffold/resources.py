"""Chooses a partition, and CPUs, GPUs and a time that the cluster accepts there. It submits nothing."""

from __future__ import annotations

import math
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import SUBMIT_LIMIT, NodeConstraints, SubmissionRefused
from sgate.cluster.slurm.layout import Partition
from sgate.engine.clusters import UNAVAILABLE
from sgate.lint.facts import ClusterFacts
from sgate.model.job import Job, Resources
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.protocol.durations import format_duration
from sgate.protocol.work import Work
from sgate.tools.lint import DEADLINE_S, ask_cluster
from sgate.tools.scaffold.recipe import Guess, Needs

_MOST_PARTITIONS = 6  # each costs a few calls of sbatch
_SHORT_MINUTES = 15
_SPECIAL = re.compile(r"(?i)preempt|scav|requeue|backfill|mem|xfer|transfer|copy|login|vi[sz]|interact")


class Request(NamedTuple):
    """What the stage asks for. None leaves the choice to the cluster."""

    partition: str | None
    cpus: int
    gpus: int | None
    minutes: int | None
    account: str | None = None

    @property
    def stage_keys(self) -> dict[str, object]:
        time = self.minutes and format_duration(self.minutes * 60)
        keys = {"partition": self.partition, "account": self.account, "cpus": self.cpus, "gpus": self.gpus}
        return {key: value for key, value in (keys | {"time": time}).items() if value is not None}


def request_for(needs: Needs, settings: ClusterSettings, workdir: Path) -> tuple[Request, list[Guess]]:
    """The request that comes closest to `needs`, and what was guessed. `workdir` is the default one."""
    guesses: list[Guess] = []
    if settings.scheduler == "local":
        request = _on_local(needs, settings)
    else:
        request, guesses = _on_slurm(needs, settings, workdir)
    if needs.gpus and not request.gpus:
        text = f"The project seems to need a GPU, but none was found to use on cluster {settings.name}."
        guesses.append(Guess("cpus", f"{text} Tests that need one will skip or fail until you set `gpus`."))
    return request, guesses


def _on_local(needs: Needs, settings: ClusterSettings) -> Request:
    cpus = 1 if settings.remote else min(needs.cpus, len(os.sched_getaffinity(0)))
    has_gpu = not settings.remote and shutil.which("nvidia-smi")
    return Request(None, cpus, 1 if needs.gpus and has_gpu else None, needs.minutes)


def _on_slurm(needs: Needs, settings: ClusterSettings, workdir: Path) -> tuple[Request, list[Guess]]:
    facts, silence = ask_cluster(settings, ())
    unchecked = Request(None, needs.cpus, needs.gpus or None, None)
    if silence and not silence.startswith("it hides"):
        with_gpus = (name for name, each in settings.partitions.items() if each.gpu_type and needs.gpus)
        text = f"Cluster {settings.name} could not be asked for its partitions and limits ({silence})."
        return unchecked._replace(partition=next(with_gpus, None)), [Guess("partition", text)]
    cluster, refusals = Cluster(settings, workdir, DEADLINE_S), []
    try:
        for request in _candidates(needs, facts):
            if not (refusal := _refusal(cluster, request)):
                return request, _reasons(request, facts)
            refusals.append(refusal)
    except UNAVAILABLE:
        request = next(_candidates(needs, facts), unchecked)
        return request, [*_reasons(request, facts), Guess("partition", "sbatch did not answer to check it.")]
    finally:
        cluster.transport.close()
    reason = refusals[0] if refusals else "None is up."
    return unchecked, [Guess("partition", f"No partition took a trial request. {reason} Set `partition`.")]


def _candidates(needs: Needs, facts: ClusterFacts) -> Iterator[Request]:
    """Requests from the best to the least. Those without GPUs come last, even if the project wants some."""
    for gpus in dict.fromkeys((needs.gpus, 0)):
        for request in islice(_by_partition(replace(needs, gpus=gpus), facts), _MOST_PARTITIONS):
            # A QOS or a submit filter may have limits that no partition shows, or demand an account.
            short = request._replace(minutes=min(request.minutes or _SHORT_MINUTES, _SHORT_MINUTES))
            for size in dict.fromkeys((request, short, request._replace(cpus=1), short._replace(cpus=1))):
                yield size
                if not _site(facts, size.partition).account:
                    yield from (size._replace(account=name) for name in _accounts(facts, size.partition))


def _by_partition(needs: Needs, facts: ClusterFacts) -> Iterator[Request]:
    if not facts.partitions:  # the site hides them
        listed = [name for name, each in facts.settings.partitions.items() if each.gpu_type or not needs.gpus]
        for name in [*listed, None] if needs.gpus else [None, *listed]:
            yield Request(name, needs.cpus, needs.gpus or None, needs.minutes)
    for partition in sorted(facts.partitions.values(), key=lambda each: _rank(each, needs, facts)):
        nodes = [node for node in partition.nodes if node.in_service]
        gpus = min(needs.gpus, _gpus(partition, facts) or (needs.gpus if partition.is_hidden else 0))
        if partition.up and (nodes or partition.is_hidden) and (gpus or not needs.gpus):
            cpus = min(needs.cpus, max((node.cpus for node in nodes), default=needs.cpus))
            minutes = int(min(needs.minutes, (partition.max_time_s or math.inf) / 60))
            # `gpus: 0` tells lint that a GPU partition is meant.
            yield Request(partition.name, cpus, gpus if _gpus(partition, facts) else gpus or None, minutes)


def _rank(partition: Partition, needs: Needs, facts: ClusterFacts) -> tuple[object, ...]:
    return (
        (partition.max_time_s or math.inf) < min(needs.minutes, _SHORT_MINUTES) * 60,
        not partition.default,
        partition.is_unlisted,
        bool(_gpus(partition, facts)) != bool(needs.gpus),
        partition.name not in facts.settings.partitions,
        bool(_SPECIAL.search(partition.name)),
        partition.preempts,
        -len(partition.node_names),
    )


def _gpus(partition: Partition, facts: ClusterFacts) -> int:
    """The most GPUs on one of its nodes; 1 if only the site file knows of them."""
    counted = max((node.gres.get("gpu", 0) for node in partition.nodes if node.in_service), default=0)
    return counted or int(bool(_site(facts, partition.name).gpu_type))


def _site(facts: ClusterFacts, partition: str | None) -> PartitionSettings:
    return facts.settings.partitions.get(partition or "", PartitionSettings())


def _accounts(facts: ClusterFacts, partition: str | None) -> list[str]:
    """A few of the user's accounts, those that the partition names first."""
    allowed = facts.accounts.allowed.get(partition or "", ())
    return sorted(facts.accounts.own_partitions, key=lambda name: name not in allowed)[:2]


def _refusal(cluster: Cluster, request: Request) -> str | None:
    """Why `sbatch --test-only` would never take the request, if so."""
    partitions = (request.partition,) if request.partition else ()
    resources = Resources(partitions, request.account, cpus=request.cpus, gpus=request.gpus or 0)
    job = Job("init", "init", Work(), resources=resources, time_s=request.minutes and request.minutes * 60)
    try:
        for submission in cluster.scheduler.place(job, NodeConstraints()):
            cluster.scheduler.forecast(submission)
    except SubmissionRefused as refusal:
        return None if refusal.kind == SUBMIT_LIMIT else str(refusal)
    return None


def _reasons(request: Request, facts: ClusterFacts) -> list[Guess]:
    partition, guesses = facts.partitions.get(request.partition or ""), []
    if request.partition:
        if partition and partition.default:
            why = "is the default"
        else:
            why = "has GPUs" if request.gpus else "takes the job, where no default partition does"
        guesses.append(Guess("partition", f"The partition '{request.partition}' {why}."))
    if request.account:
        text = f"Slurm refused the job without an account. It is charged to {request.account}, one of yours."
        guesses.append(Guess("account", text))
    return guesses
