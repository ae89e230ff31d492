"""Finds the globs in `inputs` and in caches' keys that match no file: no edit would then be noticed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from sgate.model.job import Job
from sgate.pipeline.globs import touches
from sgate.pipeline.load import line_of

_FIXES: dict[str | int, str] = {
    "inputs": "Correct or remove it. Ignored files and .git cannot be inputs, and artifacts need no entry.",
    "cache": "A `key` lists files of the source, whose content names the cache.",
}


def unmatched_globs(
    path: str, jobs: Iterable[Job], list_files: Callable[[], Sequence[str]], subdir: str
) -> list[tuple[int, str]]:
    """The line and a message for each. `list_files` is called only if a job has such a glob."""
    files = cache(list_files)

    @cache
    def is_idle(glob: str) -> bool:
        return not glob.startswith("!") and not touches([glob], files(), subdir)

    idle = {(job.stage, glob, keys): job for job in jobs for glob, keys in _globs(job) if is_idle(glob)}
    errors = (
        (line_of(path, job, *keys), f"{keys[0]}: {glob!r} matches no file. {_FIXES[keys[0]]}")
        for (_, glob, keys), job in idle.items()
    )
    return list(dict.fromkeys(errors))


def _globs(job: Job) -> Iterator[tuple[str, tuple[str | int, ...]]]:
    """Each glob that must match the source, with its place in the stage. A key may also be an artifact."""
    yield from ((glob, ("inputs", at)) for at, glob in enumerate(job.inputs))
    for index, each in enumerate(() if job.needs else job.work.caches):
        yield from ((glob, ("cache", index, "key", at)) for at, glob in enumerate(each.key))
