"""Selects the jobs that a run takes, by its flags, each job's `when`, and the paths that changed."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from sgate.model.errors import InputError
from sgate.model.job import ALL_GPUS, POST_MERGE, PRE_MERGE, Job, Pipeline, Schedule, Selected, Selection
from sgate.model.suggestions import suggest
from sgate.pipeline.globs import touches
from sgate.pipeline.names import job_name

Filter = tuple[str, Callable[[Job], bool]]  # the reason for leaving a job out, and whether to keep it


def select(
    pipeline: Pipeline,
    selection: Selection,
    changed_paths: Sequence[str] | None,
    gpu_type_of: Callable[[Job], Sequence[str]],
    subdir: str = "",
    redefined: Collection[str] = (),
) -> Selected:
    """The jobs that a run takes, with all that they need, and the reason why each other job is left out.

    `changed_paths` start at the repository's top. A glob of `paths` may start there too, or in `subdir`,
    where steps start. `paths` skips nothing if `changed_paths` is None, which means that the change is
    unknown. Nor does it skip the `redefined` jobs, whose definitions the change touched, or any job
    of a schedule.
    """
    listed = {job.name for job in match_jobs(pipeline, selection.stage_list)}
    extra = {job.name for job in match_jobs(pipeline, selection.extra_stages)}
    filters = _filters(pipeline, selection, gpu_type_of)
    schedule = None if selection.schedule is None else pipeline.schedule(selection.schedule)
    scheduled = {job.name for job in match_jobs(pipeline, schedule.stages)} if schedule else set()

    @cache
    def is_touched(globs: tuple[str, ...]) -> bool:
        return changed_paths is None or not globs or touches(globs, changed_paths, subdir)

    def reason_to_leave(job: Job) -> str | None:
        if job.name in extra:
            return None
        if selection.stage_list:
            reason = None if job.name in listed else "not in --stage-list"
        elif schedule:
            reason = None if job.name in scheduled else _not_scheduled(job, schedule)
        else:
            reason = _not_due(job, selection, job.name in redefined or is_touched(job.paths))
        return reason or next((reason for reason, keeps in filters if not keeps(job)), None)

    reasons = {job.name: reason_to_leave(job) for job in pipeline.jobs}
    chosen = [name for name, reason in reasons.items() if reason is None]
    taken = _with_needs(pipeline, chosen)
    return Selected(
        names=tuple(name for name in reasons if name in taken),
        left_out={name: reason for name, reason in reasons.items() if reason and name not in taken},
        partial=bool(filters or selection.stage_list or selection.debug or scheduled or not taken),
        debug_job=_debug_job(chosen, listed) if selection.debug else None,
    )


def match_jobs(pipeline: Pipeline, globs: Sequence[str]) -> list[Job]:
    """The jobs whose name or stage a glob matches, in the pipeline's order. Every glob must match."""
    if not globs:
        return []
    stages = [job.stage for job in pipeline.jobs]
    known = [*stages, *(name for job in pipeline.jobs for name in _names(job))]
    matched = _matching(globs, known, "stage or job")
    return [job for job in pipeline.jobs if job.stage in matched or matched.intersection(_names(job))]


def _names(job: Job) -> tuple[str, str]:
    """A job's own name, and the one that all shards of its cell share."""
    return job.name, job_name(job.stage, *job.matrix.values())


def _matching(globs: Iterable[str], known: Iterable[str], what: str) -> set[str]:
    """The known names that the globs match, in any case if need be. Raises if a glob matches none."""
    names = list(dict.fromkeys(known))
    matched, errors = set(), []
    for glob in globs:
        found = [name for name in names if name == job_name(glob) or fnmatch.fnmatchcase(name, glob)]
        found = found or [name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower())]
        if not found:
            errors.append(f"No {what} matches {glob!r}. {suggest(glob, names, count=3)}")
        matched.update(found)
    if errors:
        raise InputError("\n".join(errors))
    return matched


def _not_due(job: Job, selection: Selection, is_touched: bool) -> str | None:
    """Why a run that does not name the job leaves it out."""
    if PRE_MERGE not in job.occasions and not (selection.post_merge and POST_MERGE in job.occasions):
        return job.when
    is_forced = _is_multi_gpu(job) and (selection.add_multi_gpu or selection.only_multi_gpu)
    return None if is_touched or is_forced else "its paths are unchanged"


def _not_scheduled(job: Job, schedule: Schedule) -> str | None:
    """Why a schedule whose `stages` do not name the job leaves it out."""
    if schedule.name in job.occasions:
        return None
    if {PRE_MERGE, POST_MERGE}.isdisjoint(job.occasions):
        return job.when
    return f"not in the stages of {schedule.name}" if schedule.stages else None


def _filters(
    pipeline: Pipeline, selection: Selection, gpu_type_of: Callable[[Job], Sequence[str]]
) -> list[Filter]:
    """A filter for each flag that narrows the run."""
    filters: list[Filter] = []
    if selection.skip_test:
        filters.append(("--skip-test", lambda job: job.kind == "build"))
    if selection.gpu_types:
        known = (name.upper() for job in pipeline.jobs for name in gpu_type_of(job))
        types = _matching(selection.gpu_types, known, "GPU type of this pipeline")
        filters.append(("not on --gpu-type", lambda job: any(t.upper() in types for t in gpu_type_of(job))))
    if selection.backends:
        known = (job.backend for job in pipeline.jobs if job.backend)
        backends = _matching(selection.backends, known, "backend of this pipeline")
        filters.append(("not in --test-backend", lambda job: job.backend in backends))
    if selection.only_multi_gpu:
        filters.append(("--only-multi-gpu-test", _is_multi_gpu))
    if selection.disable_multi_gpu:
        filters.append(("--disable-multi-gpu-test", lambda job: not _is_multi_gpu(job)))
    return filters


def _is_multi_gpu(job: Job) -> bool:
    return job.resources.gpus == ALL_GPUS or job.resources.gpus * job.resources.nodes > 1


def _with_needs(pipeline: Pipeline, names: Iterable[str]) -> set[str]:
    taken = set(names)
    for job in reversed(pipeline.jobs):
        if job.name in taken:
            taken.update(need.job for need in job.needs)
    return taken


def _debug_job(chosen: list[str], listed: set[str]) -> str:
    names = [name for name in chosen if name in listed] if listed else chosen
    if len(names) != 1:
        some = f" ({', '.join(names[:5])}{', ...' if len(names) > 5 else ''})" if names else ""
        raise InputError(f"--debug needs exactly one job, not {len(names)}{some}. Name it with --stage-list.")
    return names[0]
