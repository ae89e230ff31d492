"""Checks the jobs' `inputs` and their caches' keys against the snapshot, before anything is submitted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

from sgate.model.errors import InputError
from sgate.model.job import Job
from sgate.model.revision import Snapshot
from sgate.pipeline.globs import touches
from sgate.pipeline.load import line_of
from sgate.protocol.blobs import Blobs
from sgate.source.snapshot.parts import files_of

_FIXES: dict[str | int, str] = {
    "inputs": "Correct or remove it. Ignored files and .git cannot be inputs, and artifacts need no entry.",
    "cache": "A `key` lists files of the source, whose content names the cache.",
}


def check_inputs(path: str, jobs: Iterable[Job], blobs: Blobs, snapshot: Snapshot) -> None:
    """Raises InputError for each glob that matches no file, since no edit would then be noticed."""
    if not (jobs := [job for job in jobs if job.inputs or any(each.key for each in job.work.caches)]):
        return
    files = [entry.path for entry in files_of(blobs, snapshot.tree, snapshot.subdir)]

    @cache
    def is_idle(glob: str) -> bool:
        return not glob.startswith("!") and not touches([glob], files, snapshot.subdir)

    idle = {(job.stage, glob, keys): job for job in jobs for glob, keys in _globs(job) if is_idle(glob)}
    errors = dict.fromkeys(
        f"{path}:{line_of(path, job, *keys)}: {keys[0]}: {glob!r} matches no file. {_FIXES[keys[0]]}"
        for (_, glob, keys), job in idle.items()
    )
    if errors:
        raise InputError("\n".join(errors))


def _globs(job: Job) -> Iterator[tuple[str, tuple[str | int, ...]]]:
    """Each glob that must match the source, with its place in the stage. A key may also be an artifact."""
    yield from ((glob, ("inputs", at)) for at, glob in enumerate(job.inputs))
    for index, each in enumerate(() if job.needs else job.work.caches):
        yield from ((glob, ("cache", index, "key", at)) for at, glob in enumerate(each.key))
