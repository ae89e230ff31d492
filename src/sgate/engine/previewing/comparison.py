"""The dry run of a pipeline, with what has changed in it since the merge base."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from sgate.engine import allowance
from sgate.engine.clusters import Clusters
from sgate.engine.forecast import Forecaster
from sgate.engine.planning import Options, make_plan
from sgate.engine.previewing.differences import job_differences, pipeline_differences
from sgate.engine.previewing.gpu_hours import gpu_hours
from sgate.engine.previewing.preview import preview
from sgate.engine.redefined import pipeline_at
from sgate.model.errors import InputError
from sgate.model.job import Job, Pipeline, Selection
from sgate.model.preview import ChangedJob, GpuHours, PipelineDiff, Preview
from sgate.model.run import Base, JobRun
from sgate.pipeline.select import select
from sgate.report.plan.markdown import plan_markdown
from sgate.store.store import Store


def dry_run(options: Options, clusters: Clusters, store: Store) -> Preview:
    """Raises InputError for a broken pipeline, but not for a broken base."""
    plan, forecaster = make_plan(options, clusters, store), Forecaster(clusters)
    comparison = _compare(plan.pipeline, plan.base, options, clusters, forecaster) if plan.base else None
    return replace(preview(plan, clusters, forecaster), comparison=comparison)


def plan_markdown_for(options: Options, clusters: Clusters, store: Store) -> str:
    return plan_markdown(dry_run(options, clusters, store), time.time())


def _compare(
    after: Pipeline, base: Base, options: Options, clusters: Clusters, forecaster: Forecaster
) -> PipelineDiff:
    def hours(pipeline: Pipeline) -> tuple[GpuHours, GpuHours]:
        """Of a default run that `paths` spares nothing, and of all jobs: neither depends on the flags."""
        requests = {}
        for job in pipeline.jobs:
            with contextlib.suppress(InputError):  # then the file alone must tell
                if job.resources.gpus:
                    planned = JobRun(job, _cluster_to_ask(job, options, clusters))
                    requests[job.name] = forecaster.outlook(planned).requests
        default = set(select(pipeline, Selection(), None, lambda _: ()).names)
        some, every = (
            GpuHours.total(gpu_hours(jobs, requests, pipeline.timeout_s, has_base=True).values())
            for jobs in ([job for job in pipeline.jobs if job.name in default], pipeline.jobs)
        )
        return some, every

    before, note = _at_base(after, base.commit, options)
    old = {job.name: job for job in before.jobs}
    changes = (
        ChangedJob(job.name, job_differences(old[job.name], job)) for job in after.jobs if job.name in old
    )
    pre_merge_hours, all_hours = zip(hours(before), hours(after), strict=True)
    return PipelineDiff(
        base.ref,
        base.commit,
        note,
        pipeline_differences(before, after),
        added=_missing(after, before),
        removed=_missing(before, after),
        changed=tuple(job for job in changes if job.differences),
        pre_merge_hours=pre_merge_hours,
        all_hours=all_hours,
    )


def _cluster_to_ask(job: Job, options: Options, clusters: Clusters) -> str:
    """Raises InputError for a cluster that is gone, or a job that the site would not let this origin run."""
    if not options.origin:
        return clusters[options.cluster or job.cluster].name
    allowance.check_jobs(clusters.site, options.origin, str(options.path), [job])
    return clusters[allowance.cluster_for(clusters.site, options.origin, job)].name


def _at_base(pipeline: Pipeline, commit: str, options: Options) -> tuple[Pipeline, str | None]:
    """Or one without jobs, and the reason."""
    empty = replace(pipeline, jobs=())
    try:
        before = pipeline_at(commit, Path(pipeline.path), options.params)
    except InputError:
        return empty, "The file does not load at the base, so its jobs there are unknown."
    return (before, None) if before else (empty, "The base does not have this file.")


def _missing(pipeline: Pipeline, other: Pipeline) -> tuple[str, ...]:
    kept = {job.name for job in other.jobs}
    return tuple(job.name for job in pipeline.jobs if job.name not in kept)
