"""The dry run of `sgate plan`: what each job would submit, its GPU hours, and what changed since the base."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgate.cluster.scheduler import Launch, Submission, own_limit_s
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.plan.changed_jobs import pipeline_at
from sgate.engine.plan.forecast import Forecaster, JobForecast
from sgate.engine.plan.permissions import permissions_of
from sgate.engine.plan.plan import Options, Plan, make_plan
from sgate.engine.plan.sharing import forecast_sharing
from sgate.model.errors import InputError
from sgate.model.experiments import Arm
from sgate.model.job import ALL_GPUS, Job, Need, Pipeline, Schedule, Selection
from sgate.model.preview import (
    ChangedJob,
    ChangedValue,
    GpuHours,
    JobPreview,
    PipelineDiff,
    Preview,
    SchedulePreview,
)
from sgate.model.revision import Base
from sgate.model.run import JobRun, State, history_name
from sgate.pipeline.cron import next_time
from sgate.pipeline.schedules import jobs_of_schedule
from sgate.pipeline.select import select
from sgate.protocol.durations import format_duration, parse_duration
from sgate.report.plan.markdown import plan_markdown
from sgate.source.git import find_repository
from sgate.store.store import Store

_FLATTENED = ("work", "resources")  # fields of a job that are no level in the file
_NOT_SETTINGS = ("name", "line", "path", "jobs")
_KEYS = {  # the file's key, where a field has another name
    "partitions": "partition",
    "memory_mb": "memory",
    "flaky_passes": "flaky",
    "all_devices": "devices",
    "list_file": "list",
    "list_run": "list.run",
}
_WORDS = {("gpus", ALL_GPUS): "all", ("flaky_passes", True): "pass", ("flaky_passes", False): "fail"}


def dry_run(options: Options, clusters: Clusters, store: Store) -> Preview:
    """What a run with these options would submit, and how its pipeline differs from the base's.

    Raises InputError for a broken pipeline, but not for a broken base.
    """
    plan, forecaster = make_plan(options, clusters, store), Forecaster(clusters)
    options = replace(options, params=plan.params)
    comparison = _compare(plan.pipeline, plan.base, options, clusters, forecaster) if plan.base else None
    foreseen, history = (
        preview(plan, clusters, forecaster),
        history_name(options.trigger.repo, plan.pipeline.name),
    )
    accepted = [each.job for each in foreseen.jobs if each.scripts]
    sharing = forecast_sharing(accepted, history, clusters, store, time.time())
    jobs = tuple(replace(each, sharing=sharing.get(each.job.name)) for each in foreseen.jobs)
    return replace(foreseen, jobs=jobs, comparison=comparison)


def plan_markdown_for(options: Options, clusters: Clusters, store: Store) -> str:
    """The dry run as Markdown, for a pull request's comment."""
    return plan_markdown(dry_run(options, clusters, store), time.time())


def _compare(
    after: Pipeline, base: Base, options: Options, clusters: Clusters, forecaster: Forecaster
) -> PipelineDiff:
    """The changes since the base, with the GPU hours before and after, whatever jobs the flags select."""

    def hours(pipeline: Pipeline) -> tuple[GpuHours, GpuHours]:
        """The GPU hours of a default run in which `paths` skips no job, and of all jobs."""
        submissions = {}
        for job in pipeline.jobs:
            with contextlib.suppress(InputError):  # the job is then judged by the file alone
                if job.resources.gpus:
                    planned = JobRun(job, _cluster_to_ask(job, options, clusters))
                    submissions[job.name] = forecaster.outlook(planned).submissions
        default = set(select(pipeline, Selection(), None, lambda _: ()).names)
        some, every = (
            GpuHours.total(gpu_hours(jobs, submissions, pipeline.timeout_s, has_base=True).values())
            for jobs in ([job for job in pipeline.jobs if job.name in default], pipeline.jobs)
        )
        return some, every

    before, note = _at_base(after, base.commit, options)
    old = {job.name: job for job in before.jobs}
    kept = (job for job in after.jobs if job.name in old)
    changes = (ChangedJob(job.name, job_differences(old[job.name], job)) for job in kept)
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
    """The job's cluster. Raises InputError if it is gone, or if the site denies this run the job."""
    permissions = permissions_of(clusters.site, options.trigger, options.cluster)
    permissions.check_jobs(str(options.path), [job])
    return clusters[permissions.cluster_for(job)].name


def _at_base(pipeline: Pipeline, commit: str, options: Options) -> tuple[Pipeline, str | None]:
    """The pipeline at the base commit; or else one without jobs, and the reason."""
    empty = replace(pipeline, jobs=())
    try:
        before = pipeline_at(commit, Path(pipeline.path), options.params)
    except InputError:
        return empty, "The file does not load at the base, so its jobs there are unknown."
    return (before, None) if before else (empty, "The base does not have this file.")


def _missing(pipeline: Pipeline, other: Pipeline) -> tuple[str, ...]:
    kept = {job.name for job in other.jobs}
    return tuple(job.name for job in pipeline.jobs if job.name not in kept)


def job_differences(before: Job, after: Job) -> tuple[ChangedValue, ...]:
    """The settings that differ between two definitions of a job, by their keys in the file."""
    return () if replace(before, line=after.line) == after else _differences(before, after)


def pipeline_differences(before: Pipeline, after: Pipeline) -> tuple[ChangedValue, ...]:
    """The same for a pipeline's own settings, without its jobs."""
    renamed = (ChangedValue("name", before.name, after.name),) if before.name != after.name else ()
    return renamed + _differences(before, after)


def _differences(before: Job | Pipeline, after: Job | Pipeline) -> tuple[ChangedValue, ...]:
    old, new = dict(_fields(before, "")), dict(_fields(after, ""))
    values = (ChangedValue(key, old.get(key), new.get(key)) for key in old | new)
    return tuple(value for value in values if value.before != value.after)


def _fields(record: Any, prefix: str) -> Iterator[tuple[str, str]]:
    """A dataclass's settings as (key, text), leaving out the defaults of nested ones.

    It walks all fields, so that one which is added later is never overlooked.
    """
    for field in dataclasses.fields(record):
        name, value = field.name, getattr(record, field.name)
        if name in _FLATTENED:
            yield from _fields(value, prefix)
        elif name not in _NOT_SETTINGS and value is not None and not (prefix and value == field.default):
            yield from _settings(prefix + _KEYS.get(name, name.removesuffix("_s")), name, value)


def _settings(key: str, field: str, value: Any) -> Iterator[tuple[str, str]]:
    if dataclasses.is_dataclass(value):
        yield from _fields(value, f"{key}.")
    elif isinstance(value, dict):
        yield from ((f"{key}.{name}", "null" if text is None else text) for name, text in value.items())
    elif isinstance(value, tuple):
        if value or field == "preflight":  # an empty one turns the built-in checks off
            yield key, f"[{', '.join(map(_label, value))}]"
        for item in value:
            if hasattr(item, "name"):
                yield from _fields(item, f"{key}.{item.name}.")
    elif field == "threshold":
        yield key, f"{value * 100:g}%"
    elif field.endswith("_s"):
        yield key, _exact_duration(value)
    else:
        text = str(value).lower() if isinstance(value, bool) else f"{value}{'M' * field.endswith('_mb')}"
        yield key, _WORDS.get((field, value), text)


def _label(item: Any) -> str:
    if isinstance(item, Need):
        return f"{item.job} into {item.into}" if item.into else item.job
    return str(getattr(item, "name", item))


def _exact_duration(seconds: float) -> str:
    text = format_duration(seconds)
    return text if parse_duration(text) == seconds else f"{seconds:.10g}s"


def preview(plan: Plan, clusters: Clusters, forecaster: Forecaster) -> Preview:
    """For each job of a plan: its batch scripts, when it would start, and its GPU hours."""
    pending = [job for job in plan.jobs if job.state is State.PENDING]
    outlooks = {job.name: forecaster.outlook(job) for job in pending}
    submissions = {name: outlook.submissions for name, outlook in outlooks.items()}
    has_base = find_repository(plan.folder) is not None  # experiments find one without --base
    jobs = [job.definition for job in pending]
    hours = gpu_hours(jobs, submissions, plan.pipeline.timeout_s, has_base)
    compared = {job.name for job in jobs if has_base and job.work.benchmark}
    at_base = compared | _needed(jobs, lambda job: job.name in compared)
    previews = (_preview(job, outlooks[job.name], hours[job.name], clusters) for job in pending)
    return Preview(
        plan.pipeline,
        tuple(replace(each, at_base=each.job.name in at_base) for each in previews),
        tuple(job for job in plan.jobs if job.state is not State.PENDING),
        plan.partial,
        schedules=tuple(_schedule(plan.pipeline, each) for each in plan.pipeline.schedules),
    )


def _schedule(pipeline: Pipeline, schedule: Schedule) -> SchedulePreview:
    jobs = jobs_of_schedule(pipeline, schedule.name)
    return SchedulePreview(schedule, next_time(schedule.cron, time.time()), jobs)


def _preview(job: JobRun, outlook: JobForecast, hours: GpuHours, clusters: Clusters) -> JobPreview:
    cluster = clusters[job.cluster]
    scripts: tuple[str, ...] = ()
    with contextlib.suppress(*UNAVAILABLE):
        if outlook.submissions:
            folder = cluster.workdir.allocation("RUN", 1)
            runner = cluster.workdir.runners / "RUNNER.pyz"
            command = cluster.runner_command(runner, "allocation", str(folder.root))
            launch = Launch(f"sgate-RUN-{job.name}", folder, command)
            scripts = tuple(cluster.scheduler.script(each, launch) for each in outlook.submissions)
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
    surely_at_base = _needed(jobs, lambda job: has_base and job.work.benchmark)
    perhaps_at_base = surely_at_base | _needed(jobs, lambda job: has_base and job.experiments)
    hours = {}
    for job in jobs:
        sizes = [(each.resources.gpus, each.limit_s) for each in submissions.get(job.name, ())]
        sizes = sizes or [(job.resources.gpus, own_limit_s(job))]
        copies = 1 + (job.name in surely_at_base), 1 + (job.name in perhaps_at_base)
        most_s = run_limit_s or math.inf
        candidates = [_hours(job, gpus, min(limit_s or math.inf, most_s), copies) for gpus, limit_s in sizes]
        hours[job.name] = max(candidates, key=lambda each: each.worst)
    return hours


def _needed(jobs: Sequence[Job], is_chosen: Callable[[Job], object]) -> set[str]:
    """The names of the jobs that the chosen ones need, at any depth."""
    names: set[str] = set()
    for job in reversed(jobs):
        if is_chosen(job) or job.name in names:
            names.update(need.job for need in job.needs)
    return names


def _hours(job: Job, gpus: int, limit_s: float, copies: tuple[int, int]) -> GpuHours:
    """One job's hours. `copies` are the fewest and the most: 2 if it is built at the base as well."""
    if not gpus:
        return GpuHours()
    devices = math.inf if gpus == ALL_GPUS else gpus * job.resources.nodes
    shards = job.work.tests.shards if job.work.tests else 1
    worst_s = copies[1] * shards * (1 + job.retries) * limit_s + _experiments_s(job, limit_s, shards)
    return GpuHours(devices * copies[0] * shards * limit_s / 3600, devices * worst_s / 3600)


def _experiments_s(job: Job, limit_s: float, shards: int) -> float:
    """The longest that a job's experiments can take.

    The budget stops tests, but the steps of the last trials run on: for each shard, one in each arm.
    """
    if not job.experiments:
        return 0
    steps_s = sum(step.timeout_s or math.inf for step in job.work.steps if step.run is not None)
    return (job.experiment_budget_s or limit_s) + shards * len(Arm) * min(steps_s, limit_s)
