"""Finds the commit that a change starts from, and the paths that differ since."""

from __future__ import annotations

import difflib
import os
from pathlib import Path

from sgate.model.errors import InputError
from sgate.protocol.files import text_as_saved
from sgate.source.git import Repository, find_repository, has_git, records, repository_at
from sgate.source.snapshot.git_dir import GITLINK


def merge_base(root: Path, ref: str) -> str:
    """The commit at which HEAD left `ref`. Raises `InputError`, with a fix, if there is none."""
    repository = require_repository(root)
    commit = require_commit(repository, ref)
    if not repository.commit_of("HEAD"):
        raise InputError(f"The current branch has no commit to compare with {ref!r}. Commit first.")
    if found := repository.ask("merge-base", "HEAD", commit):
        return found.strip()
    fix = "Name a branch that this one started from."
    if repository.git("rev-parse", "--is-shallow-repository").strip() == "true":
        fix = "This clone is shallow: run 'git fetch --unshallow'."
    raise InputError(f"HEAD and {ref!r} have no commit in common. {fix}")


def changed_paths(root: Path, base_commit: str) -> list[str]:
    """The paths, from the repository's top, that differ between a commit and the work tree.

    They include what is uncommitted, both sides of renames, and files in submodules.
    """
    repository = require_repository(root)
    return sorted(_changed(repository, require_commit(repository, base_commit)))


def read_at(root: Path, ref: str, path: str) -> str | None:
    """A file's text in a commit, or None if it is not there. `path` is relative to `root`."""
    repository = require_repository(root)
    commit = require_commit(repository, ref)
    from_top = os.path.relpath(root.resolve() / path, repository.top)
    found = repository.ask("cat-file", "blob", f"{commit}:{from_top}")
    return found and text_as_saved(os.fsencode(found))


def require_repository(folder: Path) -> Repository:
    if repository := find_repository(folder):
        return repository
    problem = f"{folder} is not in a git repository" if has_git() else "git is not installed"
    raise InputError(f"There is no commit to compare with, because {problem}. Run without --base.")


def require_commit(repository: Repository, ref: str) -> str:
    if commit := repository.commit_of(ref):
        return commit
    names = repository.git("for-each-ref", "--format=%(refname:short)").split()
    near = [name for name in names if name.endswith(f"/{ref}")] or difflib.get_close_matches(ref, names, 1)
    fix = f"Did you mean {near[0]!r}?" if near else "Fetch it first, or correct the name."
    raise InputError(f"{repository.top} has no branch, tag or commit {ref!r}. {fix}")


def _changed(repository: Repository, base: str | None) -> set[str]:
    """The paths that differ from the commit `base`; without one, every path."""
    base = base or repository.git("hash-object", "-t", "tree", "--stdin").strip()
    untracked = records(repository.git("ls-files", "-z", "--others", "--exclude-standard"))
    paths = {path.rstrip("/") for path in untracked}
    options = ("--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
    differences = records(repository.git("diff", "-z", *options, base, "--"))
    for details, path in zip(differences[::2], differences[1::2], strict=True):
        paths.add(path)
        _, mode, old_id, *_ = details.split(" ")
        if mode == GITLINK and (submodule := repository_at(repository.top / path)):
            paths |= {f"{path}/{inner}" for inner in _changed(submodule, submodule.commit_of(old_id))}
    return paths
