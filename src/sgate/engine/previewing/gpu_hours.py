"""The most GPU time that jobs can take. Pure."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from sgate.cluster.scheduler import Submission, own_limit_s
from sgate.model.experiments import Arm
from sgate.model.job import ALL_GPUS, Job
from sgate.model.preview import GpuHours


def gpu_hours(
    jobs: Sequence[Job],
    requests: Mapping[str, Sequence[Submission]],
    run_limit_s: float | None,
    has_base: bool,
) -> dict[str, GpuHours]:
    """By job. `jobs` come after those that they need; one without `requests` is judged by the file alone."""
    built_at_base: set[str] = set()
    for job in reversed(jobs):
        if has_base and (job.experiments or job.name in built_at_base):
            built_at_base.update(need.job for need in job.needs)
    hours = {}
    for job in jobs:
        sizes = [(each.resources.gpus, each.limit_s) for each in requests.get(job.name, ())]
        candidates = [
            _hours(
                job, gpus, min(limit_s or math.inf, run_limit_s or math.inf), 1 + (job.name in built_at_base)
            )
            for gpus, limit_s in sizes or [(job.resources.gpus, own_limit_s(job))]
        ]
        hours[job.name] = max(candidates, key=lambda each: each.worst)
    return hours


def _hours(job: Job, gpus: int, limit_s: float, copies: int) -> GpuHours:
    if not gpus:
        return GpuHours()
    devices = math.inf if gpus == ALL_GPUS else gpus * job.resources.nodes
    shards = job.work.tests.shards if job.work.tests else 1
    worst_s = copies * shards * (1 + job.retries) * limit_s + _experiments_s(job, limit_s, shards)
    return GpuHours(devices * shards * limit_s / 3600, devices * worst_s / 3600)


def _experiments_s(job: Job, limit_s: float, shards: int) -> float:
    """The budget stops tests, but the steps of the last trials run on: for each shard, one in each place."""
    if not job.experiments:
        return 0
    steps_s = sum(step.timeout_s or math.inf for step in job.work.steps if step.run is not None)
    return (job.experiment_budget_s or limit_s) + shards * len(Arm) * min(steps_s, limit_s)
