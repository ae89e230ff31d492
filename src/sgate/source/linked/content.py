"""A commit together with the places, on this machine, of its submodules and Git LFS files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sgate.model.errors import InputError
from sgate.source.git import Repository


class LinkedError(InputError):
    """A submodule or Git LFS file cannot be had, so the commit must not run. The message has the cure."""


class HostDown(LinkedError):
    """A submodule's host does not answer. That says nothing about the commit, unless the URL is wrong."""


@dataclass(frozen=True)
class Linked:
    """A commit with its linked content, by path. What is not named stays an empty folder or a pointer."""

    repository: Repository  # holds the commit. Its work tree plays no part
    commit: str
    submodules: Mapping[str, Linked] = field(default_factory=dict)
    lfs_files: Mapping[str, Path] = field(default_factory=dict)  # each is named by its SHA-256


def damaged(file: Path, path: str) -> LinkedError:
    """The error for a stored Git LFS file that does not have the digest in its name."""
    return LinkedError(f"{path}: its Git LFS object is damaged. Delete {file}, and try again.")
