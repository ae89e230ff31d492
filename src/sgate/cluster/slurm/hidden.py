"""Finds out what placement needs on a cluster whose `PrivateData` hides its nodes or partitions.

Slurm refuses an ordinary user those lists. It still says whether it would take a job, so that is asked.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from sgate.cluster.scheduler import Forecast, NodeConstraints, Submission, SubmissionRefused
from sgate.cluster.slurm import placement, refusals
from sgate.cluster.slurm.layout import Partition
from sgate.cluster.slurm.placement import Layout
from sgate.model.job import ALL_GPUS, Job, Resources
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.model.verdict import Category

_DENIED = re.compile("slurm_load_(node|partitions).*Access/permission denied")
_MOST_DEVICES = 128  # on one node


def is_denied(error_text: str) -> bool:
    """Whether sinfo or scontrol failed because the site hides what was asked for."""
    return bool(_DENIED.search(error_text))


def hides(configuration: str, *kinds: str) -> bool:
    """Whether the output of `scontrol show config` lists one of these under `PrivateData`."""
    match = re.search(r"^PrivateData *= *(\S+)", configuration, re.MULTILINE)
    return bool(match and set(match[1].split(",")).intersection(kinds))


class Prober:
    """Stands in for the hidden parts of a layout. `ask` is `sbatch --test-only`, whose answers it keeps."""

    def __init__(self, settings: ClusterSettings, ask: Callable[[Submission], Forecast]) -> None:
        self._settings, self._ask = settings, ask
        self._default: str | None = None
        self._named: dict[str, None] = dict.fromkeys(settings.partitions)
        self._accepted: set[Submission] = set()
        self._counts: dict[tuple[Submission, str], int] = {}

    def partitions(self, *named: str) -> Layout:
        """The default partition, the site file's, and those that jobs have named, with no known limits."""
        self._named.update(dict.fromkeys(named))
        if self._default is None:
            try:
                self._default = self._ask(self._least(Resources())).partition or ""
            except SubmissionRefused:  # a job that names none may still be taken; it goes by no name here
                self._default = ""
        return {
            name: Partition(name, name == self._default, True, None, None, None, (), is_hidden=True)
            for name in [self._default, *self._named]
        }

    def with_devices(self, job: Job, layout: Layout) -> Layout:
        """The layout with the devices that Slurm counts in the job's partitions, where that matters."""
        if not job.resources.gpus:
            return layout
        partitions = placement.candidates(job, self._settings, layout)
        return layout | {each.name: replace(each, devices=self._devices(job, each)) for each in partitions}

    def place(self, job: Job, constraints: NodeConstraints, layout: Layout) -> tuple[Submission, ...]:
        """As `placement.place`, but Slurm says whether enough nodes are left without the unwanted ones."""
        if constraints.like:  # a pass on other hardware would excuse a real failure
            reason = "The cluster does not show which nodes are alike."
            raise SubmissionRefused(Category.NODE, "no-other-node", reason)
        layout, never = self.with_devices(job, layout), constraints.never
        for unwanted in filter(None, dict.fromkeys([(*never, *constraints.rather_not), never])):
            avoiding = NodeConstraints(unwanted, exactly=constraints.exactly)
            if taken := tuple(filter(self._takes, placement.place(job, avoiding, self._settings, layout))):
                return taken
        if never:
            raise SubmissionRefused(Category.NODE, "no-other-node", "No other node can run this job.")
        return placement.place(job, NodeConstraints(exactly=constraints.exactly), self._settings, layout)

    def _devices(self, job: Job, partition: Partition) -> dict[str, int]:
        """The generic resources to ask for. For `gpus: all`, with the most that one node has."""
        site = self._settings.partitions.get(partition.name, PartitionSettings())
        wanted = job.resources
        least = self._least(
            Resources(
                (partition.name,) if partition.name else (),
                account=wanted.account or site.account,
                qos=wanted.qos,
                constraint=wanted.constraint,
                sbatch=wanted.sbatch,
            )
        )
        devices = {"gpu": 1}
        if site.gpu_type or site.accelerator != "cuda":  # the site file may name what Slurm does not count
            names = ["neuron", "gpu"] if site.accelerator == "neuron" else ["gpu"]
            devices = {name: 1 for name in names if self._count(least, name, 1)}
        counted = placement.gres_name(job, replace(partition, devices=devices), site)
        if counted and wanted.gpus == ALL_GPUS:
            devices[counted] = self._count(least, counted, _MOST_DEVICES) or 1
        return devices

    def _count(self, least: Submission, gres: str, most: int) -> int:
        """The most of a generic resource that Slurm would grant on one node, found by halving."""
        if (key := (least, f"{gres}:{most}")) not in self._counts:
            low, high = 0, most
            while low < high:
                middle = (low + high + 1) // 2
                takes = self._takes(replace(least, gres=f"{gres}:{middle}"))
                low, high = (middle, high) if takes else (low, middle - 1)
            self._counts[key] = low
        return self._counts[key]

    def _takes(self, submission: Submission) -> bool:
        """Whether Slurm has what the submission asks for. That it is too busy just now says nothing."""
        if submission not in self._accepted:
            try:
                self._ask(submission)
            except SubmissionRefused as refusal:
                if refusal.category is not Category.CONFIG and refusal.kind != refusals.CLOSED:
                    raise
                return False
            self._accepted.add(submission)
        return True

    def _least(self, resources: Resources) -> Submission:
        site = self._settings
        return Submission(resources, 60, names_limit=True, comment=site.comment, job_prefix=site.job_prefix)
