"""How deep the queues are in which jobs would wait."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import SubmissionRefused
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.model.job import Job
from sgate.model.run import JobRun

_UNKNOWN = "Queue depth: unknown."


def queue_depths(clusters: Clusters, jobs: Iterable[JobRun]) -> dict[str, str]:
    """A sentence for each job. A cluster under maintenance may well not answer."""
    known: dict[object, str] = {}
    depths, silent = {}, set()
    for job in jobs:
        key = job.cluster, job.definition.resources.partitions, job.definition.resources.gpu_type
        if key not in known and job.cluster not in silent:
            try:
                with contextlib.suppress(SubmissionRefused):
                    known[key] = _depth(clusters[job.cluster], job.definition)
            except UNAVAILABLE:
                silent.add(job.cluster)
        depths[job.name] = known.setdefault(key, _UNKNOWN)
    return depths


def _depth(cluster: Cluster, job: Job) -> str:
    if cluster.settings.scheduler == "local":
        return f"Queue depth: {sum(each.state == 'PENDING' for each in cluster.scheduler.queue([]))}."
    return cluster.scheduler.explain_wait(job).partition(" It would")[0]
