"""Finds out which artifacts several jobs of a run have."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.cluster.transport.interface import NoAnswer
from sgate.host.artifact_files import StoredFile
from sgate.model.errors import InputError
from sgate.model.run import JobRun, RunView
from sgate.report.formatting import listed
from sgate.report.run.artifacts import MOST_NAMED, removed_text
from sgate.tools.artifacts.reader import ArtifactReader, ArtifactsLost


def trees_of(view: RunView, jobs: Sequence[JobRun], attempt: int | None) -> dict[str, dict[str, str]]:
    """Each job's `artifact_trees`. Raises InputError if there is no such attempt, or gc has removed them."""
    if attempt is not None and not any(0 < attempt <= len(view.attempts[job.name]) for job in jobs):
        raise InputError(f"There is no attempt {attempt}. `sgate status {view.run.id} --json` lists them.")
    trees = {job.name: view.artifact_trees(job, attempt) for job in jobs}
    if view.collected and any(trees.values()):
        raise InputError(f"{removed_text(view.run.id)} Only a new run can make them again.")
    return trees


def files_of(
    readers: Sequence[ArtifactReader], below: str
) -> tuple[dict[ArtifactReader, list[StoredFile]], list[str]]:
    """The entries of each job that has some, and why any are not known. A silent cluster is asked once."""
    files, problems, silent = {}, [], set()
    for reader in readers:
        try:
            if reader.job.cluster not in silent and (entries := reader.files(below)):
                files[reader] = entries
        except NoAnswer as error:
            silent.add(reader.job.cluster)
            names = [
                each.job.name
                for each in readers
                if each.job.cluster == reader.job.cluster and each not in files
            ]
            problems.append(f"{error} Left out: {listed(names, MOST_NAMED)}.")
        except ArtifactsLost as error:
            problems.append(str(error))
    return files, problems
