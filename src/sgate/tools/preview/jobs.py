"""Previews each job of a plan: what it would submit, and the most GPU time that it can take."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence

from sgate.cluster.scheduler import Launch, Submission, own_limit_s
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.plan.forecast import Forecaster, JobForecast
from sgate.engine.plan.plan import Plan
from sgate.model.experiments import Arm
from sgate.model.job import ALL_GPUS, Job
from sgate.model.preview import GpuHours, JobPreview, Preview
from sgate.model.run import JobRun, State
from sgate.source.git import find_repository


def preview(plan: Plan, clusters: Clusters, forecaster: Forecaster) -> Preview:
    """For each job of a plan: its batch scripts, when it would start, and its GPU hours."""
    pending = [job for job in plan.jobs if job.state is State.PENDING]
    outlooks = {job.name: forecaster.outlook(job) for job in pending}
    submissions = {name: outlook.submissions for name, outlook in outlooks.items()}
    has_base = find_repository(plan.folder) is not None  # experiments find one without --base
    hours = gpu_hours([job.definition for job in pending], submissions, plan.pipeline.timeout_s, has_base)
    return Preview(
        plan.pipeline,
        tuple(_preview(job, outlooks[job.name], hours[job.name], clusters) for job in pending),
        tuple(job for job in plan.jobs if job.state is not State.PENDING),
        plan.partial,
    )


def _preview(job: JobRun, outlook: JobForecast, hours: GpuHours, clusters: Clusters) -> JobPreview:
    cluster = clusters[job.cluster]
    scripts: tuple[str, ...] = ()
    with contextlib.suppress(*UNAVAILABLE):
        if outlook.submissions:
            folder = cluster.workdir.attempt("RUN", job.name, 1)
            command = cluster.runner_command(
                cluster.workdir.runners / "RUNNER.pyz", "attempt", str(folder.root)
            )
            launch = Launch(f"sgate-RUN-{job.name}", f"RUN/{job.name}/1", folder, command)
            scripts = tuple(
                cluster.scheduler.script(submission, launch) for submission in outlook.submissions
            )
    limits_s = (submission.limit_s for submission in outlook.submissions if submission.limit_s)
    return JobPreview(
        job,
        scripts,
        max(limits_s, default=own_limit_s(job.definition)),
        outlook.forecast.starts_at,
        outlook.forecast.partition,
        outlook.objection,
        outlook.refusals,
        hours,
    )


def gpu_hours(
    jobs: Sequence[Job],
    submissions: Mapping[str, Sequence[Submission]],
    run_limit_s: float | None,
    has_base: bool,
) -> dict[str, GpuHours]:
    """The most GPU hours of each job, by name: for one attempt, and with all retries and experiments.

    `jobs` come after those that they need. One without `submissions` is judged by the file alone.
    """
    built_at_base: set[str] = set()
    for job in reversed(jobs):
        if has_base and (job.experiments or job.name in built_at_base):
            built_at_base.update(need.job for need in job.needs)
    hours = {}
    for job in jobs:
        sizes = [(each.resources.gpus, each.limit_s) for each in submissions.get(job.name, ())]
        candidates = [
            _hours(
                job, gpus, min(limit_s or math.inf, run_limit_s or math.inf), 1 + (job.name in built_at_base)
            )
            for gpus, limit_s in sizes or [(job.resources.gpus, own_limit_s(job))]
        ]
        hours[job.name] = max(candidates, key=lambda each: each.worst)
    return hours


def _hours(job: Job, gpus: int, limit_s: float, copies: int) -> GpuHours:
    """One job's hours. `copies` is 2 if experiments may build it at the base as well."""
    if not gpus:
        return GpuHours()
    devices = math.inf if gpus == ALL_GPUS else gpus * job.resources.nodes
    shards = job.work.tests.shards if job.work.tests else 1
    worst_s = copies * shards * (1 + job.retries) * limit_s + _experiments_s(job, limit_s, shards)
    return GpuHours(devices * shards * limit_s / 3600, devices * worst_s / 3600)


def _experiments_s(job: Job, limit_s: float, shards: int) -> float:
    """The longest that a job's experiments can take.

    The budget stops tests, but the steps of the last trials run on: for each shard, one in each arm.
    """
    if not job.experiments:
        return 0
    steps_s = sum(step.timeout_s or math.inf for step in job.work.steps if step.run is not None)
    return (job.experiment_budget_s or limit_s) + shards * len(Arm) * min(steps_s, limit_s)
