"""Tells how deep the queues are in which jobs would wait, for the bot's note on paused jobs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from sgate.cluster.scheduler import SubmissionRefused, describe_queue_depth
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.model.run import JobRun

_UNKNOWN = "Queue depth: unknown."


def queue_depths(clusters: Clusters, jobs: Iterable[JobRun]) -> dict[str, str]:
    """A sentence on its queue for each job, by name. It says "unknown" if the cluster does not answer."""
    known: dict[object, str] = {}
    sentences, silent = {}, set()
    for job in jobs:
        key = job.cluster, job.definition.resources.partitions, job.definition.resources.gpu_type
        if key not in known and job.cluster not in silent:
            try:
                with contextlib.suppress(SubmissionRefused):
                    depths = clusters[job.cluster].scheduler.queue_depth(job.definition)
                    known[key] = describe_queue_depth(depths)
            except UNAVAILABLE:
                silent.add(job.cluster)
        sentences[job.name] = known.setdefault(key, _UNKNOWN)
    return sentences
