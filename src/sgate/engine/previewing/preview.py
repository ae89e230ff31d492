"""What a run would submit, without submitting it."""

from __future__ import annotations

import contextlib

from sgate.cluster.scheduler import Launch, own_limit_s
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.forecast import Forecaster, Outlook
from sgate.engine.planning import Plan
from sgate.engine.previewing.gpu_hours import gpu_hours
from sgate.model.preview import GpuHours, JobPreview, Preview
from sgate.model.run import JobRun, State
from sgate.source.git import find_repository


def preview(plan: Plan, clusters: Clusters, forecaster: Forecaster) -> Preview:
    pending = [job for job in plan.jobs if job.state is State.PENDING]
    outlooks = {job.name: forecaster.outlook(job) for job in pending}
    requests = {name: outlook.requests for name, outlook in outlooks.items()}
    has_base = find_repository(plan.folder) is not None  # experiments find one without --base
    hours = gpu_hours([job.job for job in pending], requests, plan.pipeline.timeout_s, has_base)
    return Preview(
        plan.pipeline,
        tuple(_preview(job, outlooks[job.name], hours[job.name], clusters) for job in pending),
        tuple(job for job in plan.jobs if job.state is not State.PENDING),
        plan.partial,
    )


def _preview(job: JobRun, outlook: Outlook, hours: GpuHours, clusters: Clusters) -> JobPreview:
    cluster = clusters[job.cluster]
    scripts: tuple[str, ...] = ()
    with contextlib.suppress(*UNAVAILABLE):
        if outlook.requests:
            folder = cluster.workdir.attempt("RUN", job.name, 1)
            command = cluster.runner_command(
                cluster.workdir.runners / "RUNNER.pyz", "attempt", str(folder.root)
            )
            launch = Launch(f"sgate-RUN-{job.name}", f"RUN/{job.name}/1", folder, command)
            scripts = tuple(cluster.scheduler.script(request, launch) for request in outlook.requests)
    limits_s = (request.limit_s for request in outlook.requests if request.limit_s)
    return JobPreview(
        job,
        scripts,
        max(limits_s, default=own_limit_s(job.job)),
        outlook.forecast.starts_at,
        outlook.forecast.partition,
        outlook.objection,
        outlook.refusals,
        hours,
    )
