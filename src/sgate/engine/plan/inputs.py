"""Checks the jobs' `inputs` against the snapshot, before anything is submitted."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from sgate.model.errors import InputError
from sgate.model.job import Job
from sgate.model.revision import Snapshot
from sgate.pipeline.globs import touches
from sgate.pipeline.load import line_of
from sgate.protocol.blobs import Blobs
from sgate.source.snapshot.parts import files_of


def check_inputs(path: str, jobs: Iterable[Job], blobs: Blobs, snapshot: Snapshot) -> None:
    """Raises InputError for each glob that matches no file: a job would pass for good, whatever is edited."""
    if not (jobs := [job for job in jobs if job.inputs]):
        return
    files = [entry.path for entry in files_of(blobs, snapshot.tree, snapshot.subdir)]

    @cache
    def is_idle(glob: str) -> bool:
        return not glob.startswith("!") and not touches([glob], files, snapshot.subdir)

    idle = {
        (job.stage, glob): (job, at) for job in jobs for at, glob in enumerate(job.inputs) if is_idle(glob)
    }
    errors = dict.fromkeys(
        f"{path}:{line_of(path, job, 'inputs', at)}: inputs: {glob!r} matches no file. Correct or remove "
        "it. Ignored files and .git cannot be inputs, and the artifacts of `needs` come without an entry."
        for (_, glob), (job, at) in idle.items()
    )
    if errors:
        raise InputError("\n".join(errors))
