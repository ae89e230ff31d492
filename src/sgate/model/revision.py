"""The source that a run works on."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Snapshot:
    tree: str  # with .git
    content: str  # a digest of the files without .git: equal when the source is
    root: str  # the folder that became the workspace
    commit: str = ""  # empty without git or before the first commit
    branch: str | None = None
    dirty: bool = False
    subdir: str = ""  # where steps start, below the root
    tags: str = ""  # a digest of them: a build may take its version from `git describe`
    times: str = ""  # a digest of as much of the order of the files' times as `make` could act on
