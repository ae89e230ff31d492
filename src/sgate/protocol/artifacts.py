"""What is recorded of a job's artifacts, so that they can be listed without asking their cluster."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

EMPTY_TREE = hashlib.sha256(b"[]").hexdigest()  # what an attempt keeps if no file matches


@dataclass(frozen=True)
class Artifact:
    """A file or link that a job kept."""

    path: str  # relative to the workspace
    size_bytes: int = 0
    link: str | None = None  # a link's target


@dataclass(frozen=True)
class ArtifactSummary:
    """The number and size of a tree's files and links, and the first of them."""

    tree: str
    count: int
    size_bytes: int
    first: tuple[Artifact, ...]  # those nearest to the workspace's top, sorted by path

    @property
    def is_whole(self) -> bool:
        return len(self.first) == self.count
