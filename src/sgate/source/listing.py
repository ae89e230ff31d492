"""Lists the paths that a snapshot would hold, without reading a file."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.source.git import Repository, has_git, records, repository_at
from sgate.source.snapshot.git_dir import scratch_repository


def list_files(root: Path) -> list[str]:
    """The files and links below a project's root that git does not ignore, with those of submodules."""
    if repository := repository_at(root):
        return _listed_by(repository, root)
    if has_git():
        with scratch_repository(root) as scratch:
            return _listed_by(scratch, root)
    walk = os.walk(root)
    return [
        os.path.relpath(f"{top}/{name}", root) for top, folders, files in walk for name in folders + files
    ]


def _listed_by(repository: Repository, root: Path) -> list[str]:
    paths = []
    for name in records(repository.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")):
        name = name.rstrip("/")
        full = f"{root}/{name}"
        if os.path.islink(full) or os.path.isfile(full):
            paths.append(name)
        elif os.path.isdir(full):  # a repository of its own
            paths += [name, *(f"{name}/{path}" for path in list_files(Path(full)))]
    return paths
