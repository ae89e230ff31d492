"""Plans a run: from a pipeline file, the options and the pauses to the run's jobs."""

from __future__ import annotations

import fnmatch
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgate.engine.clusters import Clusters
from sgate.engine.plan import bisection as bisecting
from sgate.engine.plan.changed_jobs import redefined_jobs
from sgate.engine.plan.permissions import permissions_of
from sgate.model.bisection import Bisection, BisectRequest
from sgate.model.errors import InputError
from sgate.model.job import Job, Pause, Pipeline, Selection
from sgate.model.revision import Base
from sgate.model.run import JobRun, State, is_all_paused
from sgate.model.trigger import Trigger, TriggerKind
from sgate.pipeline.load import load_for_run
from sgate.pipeline.select import select
from sgate.pipeline.unmatched import unmatched_globs
from sgate.source.base import changed_paths, merge_base, read_at
from sgate.source.git import project_of
from sgate.source.listing import list_files
from sgate.source.snapshot.take import locate
from sgate.store.store import Store


@dataclass(frozen=True)
class Options:
    """What a run is asked to do, by the flags of `sgate run` or by a bot command."""

    path: Path
    cluster: str | None = None  # beats every stage's own. For the server's runs, the site chooses instead
    params: dict[str, str] = field(default_factory=dict)
    base: str | None = None
    selection: Selection = Selection()  # noqa: RUF009
    fail_fast: bool = True  # false overrides the file
    reuse: bool = True
    reuse_from: int | None = None
    reuse_any: bool = False
    trigger: Trigger = Trigger()  # noqa: RUF009
    head: str | None = None  # the commit that was asked about, if the checkout may be at another
    # Makes the run a bisection. `path` may be in a checkout of any commit, whose repository has both ends and
    # must last as long as the run. `selection` narrows the jobs, unless the request names them.
    bisect: BisectRequest | None = None


@dataclass(frozen=True)
class Plan:
    """The jobs that a run would have, each with its cluster. Nothing of it is stored yet."""

    pipeline: Pipeline
    folder: Path  # where steps start
    jobs: tuple[JobRun, ...]  # PENDING, or SKIPPED or PAUSED with the reason
    partial: bool
    base: Base | None
    debug_job: str | None
    params: dict[str, str] = field(default_factory=dict)  # those that the options and the schedule set
    bisection: Bisection | None = None

    @property
    def is_decisive(self) -> bool:
        """Whether it is sure to give the commit a result: it is whole, and has a job that must pass."""
        return not self.partial and any(job.is_required and job.state is State.PENDING for job in self.jobs)

    @property
    def waits_for_pauses(self) -> bool:
        """Whether pauses leave its required jobs nothing to test. False if it has none."""
        return is_all_paused(job for job in self.jobs if job.is_required)


def make_plan(options: Options, clusters: Clusters, store: Store) -> Plan:
    """Loads the pipeline, selects its jobs, and applies the pauses and the run's permissions."""
    permissions = permissions_of(clusters.site, options.trigger, options.cluster)
    permissions.check_path(options.path)
    root, subdir = locate(options.path)
    selection, bisection = options.selection, None
    if options.bisect:
        bisection = bisecting.new_bisection(options.bisect, root)
        bad = bisection.commits[-1]
        pipeline, params = bisecting.load_at(bad, options.path, options.params, selection.schedule)
        if named := tuple(each.job for each in options.bisect.broken):
            selection = Selection(stage_list=named)
    else:
        pipeline, params = load_for_run(options.path, options.params, selection.schedule)
    base = _base(pipeline, root / subdir, options.base) if options.base else None

    def cluster_of(job: Job) -> str:
        name = permissions.cluster_for(job)
        try:
            return clusters[name].name
        except InputError as error:
            where = "" if options.cluster else f"{pipeline.path}:{job.line}: "
            raise InputError(f"{where}{error}") from None

    def gpu_types(job: Job) -> list[str]:
        partitions = clusters[cluster_of(job)].settings.partitions
        named = [partitions[name].gpu_type for name in job.resources.partitions if name in partitions]
        return [job.resources.gpu_type] if job.resources.gpu_type else list(filter(None, named))

    changed = changed_paths(root, base.commit) if base else None
    redefined = redefined_jobs(pipeline, params, base.commit, changed or ()) if base else set()
    selected = select(pipeline, selection, changed, gpu_types, subdir, redefined)
    pauses = _pauses_of(store, pipeline, options.trigger.repo)
    may_fail = pipeline.jobs_that_may_fail()
    jobs: dict[str, JobRun] = {}
    for job in pipeline.jobs:
        planned = JobRun(job, cluster_of(job), may_fail=job.name in may_fail)
        if job.name in selected.left_out:
            planned = replace(planned, state=State.SKIPPED, note=selected.left_out[job.name])
        elif note := _pause_note(job, pauses, jobs):
            planned = replace(planned, state=State.PAUSED, note=note)
        jobs[job.name] = planned
    chosen = (job.definition for job in jobs.values() if job.state is not State.SKIPPED)
    permissions.check_jobs(pipeline.path, chosen)
    due = (job.definition for job in jobs.values() if job.state is State.PENDING and not bisection)
    if unmatched := unmatched_globs(pipeline.path, due, lambda: list_files(root), subdir):
        raise InputError("\n".join(f"{pipeline.path}:{line}: {message}" for line, message in unmatched))
    jobs = {name: permissions.confined_run(job) for name, job in jobs.items()}
    is_variant = bool(params) and options.trigger.kind is TriggerKind.PULL_REQUEST
    partial = selected.partial or is_all_paused(jobs.values()) or bool(bisection) or is_variant
    bisection = bisection and bisecting.with_jobs(bisection, jobs, bool(selection.stage_list))
    planned_jobs = tuple(jobs.values())
    return Plan(pipeline, root / subdir, planned_jobs, partial, base, selected.debug_job, params, bisection)


def _base(pipeline: Pipeline, folder: Path, ref: str) -> Base:
    commit = merge_base(folder, ref)
    waives = {job.work.tests.waives for job in pipeline.jobs if job.work.tests and job.work.tests.waives}
    at_tip = {path: read_at(folder, ref, path) or "" for path in waives}
    at_merge_base = {path: read_at(folder, commit, path) or "" for path in waives}
    return Base(ref, commit, at_tip, at_merge_base)


def identity(pipeline: Pipeline, repo: str | None = None) -> str:
    """The text by which a pause names its pipeline, with the project and the file.

    The name alone will not do, since two projects may share it. `repo` is given for a checkout of the bot's.
    """
    path = Path(pipeline.path)
    root, _ = locate(path)
    file = os.path.relpath(path.parent.resolve() / path.name, root)
    return served_identity(repo, file) if repo else f"{pipeline.name} in {project_of(root)}/{file}"


def served_identity(repo: str, file: str) -> str:
    """The identity of a watched repository's pipeline. It omits the name, which a pull request can choose."""
    return f"{repo}/{os.path.normpath(file)}"


def _pauses_of(store: Store, pipeline: Pipeline, repo: str | None) -> list[Pause]:
    """The active pauses that apply to this pipeline."""
    pauses = store.pauses.active(time.time())
    own = identity(pipeline, repo) if pauses else None
    return [pause for pause in pauses if pause.pipeline in (None, own)]


def _pause_note(job: Job, pauses: Sequence[Pause], earlier: Mapping[str, JobRun]) -> str | None:
    """Why the job is paused, if it is."""
    for pause in pauses:
        if any(name == pause.glob or fnmatch.fnmatchcase(name, pause.glob) for name in (job.name, job.stage)):
            until = time.strftime("%Y-%m-%d %H:%M", time.localtime(pause.until))
            return f"by {pause.owner} until {until}: {pause.reason}"
    paused = (need.job for need in job.needs if earlier[need.job].state is State.PAUSED)
    return next((f"needs {name}, which is paused" for name in paused), None)
