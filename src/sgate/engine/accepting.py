"""Finds the commits whose messages accept a benchmark's numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from sgate.model.benchmark_history import ACCEPT
from sgate.model.job import Job
from sgate.source.git import Repository, records

_ACCEPTED_JOBS = re.compile(rf"^[ \t]*{ACCEPT}:(.*)", re.MULTILINE | re.IGNORECASE)


def accepting_commits(
    repository: Repository, old: str, new: str, jobs: Sequence[Job]
) -> dict[str, list[str]]:
    """For each job's name, the commits after `old` and up to `new` that name it or its stage."""
    found: dict[str, list[str]] = {job.name: [] for job in jobs}
    search = "log", "-z", "--format=%H%n%B", "-i", f"--grep={ACCEPT}:", f"{old}..{new}", "--"
    for entry in records(repository.git(*search)) if jobs else ():
        commit, _, message = entry.partition("\n")
        globs = " ".join(_ACCEPTED_JOBS.findall(message)).replace(",", " ").split()
        for job in jobs:
            if any(fnmatchcase(name, glob) for glob in globs for name in (job.name, job.stage)):
                found[job.name].append(commit)
    return found
