"""Finds the submodules that a work tree has not checked out, for lint and for a failed job's verdict."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.model.submodules import MissingSubmodule
from sgate.source.git import Repository, records, repository_at
from sgate.source.linked.gitmodules import submodules_of


def missing_submodules(root: Path, base: str | None = None) -> list[MissingSubmodule]:
    """The submodules, nested ones too, whose folders are empty though `.gitmodules` says how to fill them.

    Without a `base`, the change is the newest commit and what is not committed.
    """
    repository = repository_at(root) if (root / ".gitmodules").is_file() else None
    if not repository or not repository.commit_of("HEAD"):
        return []
    missing: list[MissingSubmodule] = []
    earlier = repository.commit_of(base or "HEAD~") or "HEAD"
    before = {each.path: each for each in submodules_of(repository, earlier)}
    uncommitted = _uncommitted(repository)
    for each in submodules_of(repository, "HEAD"):
        folder = root / each.path
        if folder.is_symlink() or not folder.is_dir():
            continue
        # One that the change only adds is like any other that a clone has yet to fetch.
        is_changed = each != before.get(each.path, each._replace(left_out=False))
        is_changed |= not uncommitted.isdisjoint((".gitmodules", each.path))
        if os.listdir(folder):
            nested = missing_submodules(folder, "HEAD")
            missing += (
                MissingSubmodule(f"{each.path}/{inner.path}", inner.left_out, is_changed or inner.is_changed)
                for inner in nested
            )
        elif each.url:
            left_out = each.left_out or repository.ask("config", f"submodule.{each.name}.update") == "none\n"
            missing.append(MissingSubmodule(each.path, left_out, is_changed))
    return missing


def _uncommitted(repository: Repository) -> set[str]:
    return set(
        records(repository.git("diff", "-z", "--name-only", "--ignore-submodules=dirty", "HEAD", "--"))
    )
