"""From a pipeline file and the command line's options to the jobs of a run."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from sgate.engine import allowance
from sgate.engine.clusters import Clusters
from sgate.engine.pauses import pause_note, pauses_of
from sgate.engine.redefined import redefined_jobs
from sgate.model.errors import InputError
from sgate.model.job import Job, Pipeline, Selection
from sgate.model.run import Base, JobRun, Origin, State, is_all_paused
from sgate.pipeline.load import load_pipeline
from sgate.pipeline.select import select
from sgate.source.base import changed_paths, merge_base, read_at
from sgate.source.snapshot.take import locate
from sgate.store.store import Store


@dataclass(frozen=True)
class Options:
    path: Path
    cluster: str | None = None  # beats every stage's own. With an origin, the site chooses instead
    params: dict[str, str] = field(default_factory=dict)
    base: str | None = None
    selection: Selection = Selection()  # noqa: RUF009
    fail_fast: bool = True  # false overrides the file
    reuse: bool = True
    reuse_from: int | None = None
    reuse_any: bool = False
    origin: Origin | None = None


@dataclass(frozen=True)
class Plan:
    pipeline: Pipeline
    folder: Path  # where steps start
    jobs: tuple[JobRun, ...]  # PENDING, or SKIPPED or PAUSED with the reason
    partial: bool
    base: Base | None
    debug_job: str | None


def make_plan(options: Options, clusters: Clusters, store: Store) -> Plan:
    site, origin = clusters.site, options.origin
    if origin:
        allowance.check_path(site, origin, options.path)
    pipeline = load_pipeline(options.path, options.params)
    root, subdir = locate(options.path)
    base = _base(pipeline, root / subdir, options.base) if options.base else None

    def cluster_of(job: Job) -> str:
        name = allowance.cluster_for(site, origin, job) if origin else options.cluster or job.cluster
        try:
            return clusters[name].name
        except InputError as error:
            raise (
                InputError(f"{pipeline.path}:{job.line}: {error}") if not options.cluster else error
            ) from None

    def gpu_types(job: Job) -> list[str]:
        partitions = clusters[cluster_of(job)].settings.partitions
        named = [partitions[name].gpu_type for name in job.resources.partitions if name in partitions]
        return [job.resources.gpu_type] if job.resources.gpu_type else list(filter(None, named))

    changed = changed_paths(root, base.commit) if base else None
    redefined = redefined_jobs(pipeline, options.params, base.commit, changed or ()) if base else set()
    selected = select(pipeline, options.selection, changed, gpu_types, subdir, redefined)
    pauses = pauses_of(store, pipeline, origin.repo if origin else None)
    jobs: dict[str, JobRun] = {}
    for job in pipeline.jobs:
        planned = JobRun(job, cluster_of(job))
        if job.name in selected.left_out:
            planned = replace(planned, state=State.SKIPPED, note=selected.left_out[job.name])
        elif note := pause_note(job, pauses, jobs):
            planned = replace(planned, state=State.PAUSED, note=note)
        jobs[job.name] = planned
    if origin:
        chosen = (job.job for job in jobs.values() if job.state is not State.SKIPPED)
        allowance.check_jobs(site, origin, pipeline.path, chosen)
        jobs = {name: allowance.confined_run(origin, job) for name, job in jobs.items()}
    partial = selected.partial or is_all_paused(jobs.values())
    return Plan(pipeline, root / subdir, tuple(jobs.values()), partial, base, selected.debug_job)


def _base(pipeline: Pipeline, folder: Path, ref: str) -> Base:
    commit = merge_base(folder, ref)
    waives = {job.work.tests.waives for job in pipeline.jobs if job.work.tests and job.work.tests.waives}
    return Base(
        ref,
        commit,
        {path: read_at(folder, ref, path) or "" for path in waives},
        {path: read_at(folder, commit, path) or "" for path in waives},
    )
