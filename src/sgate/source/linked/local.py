"""Finds a commit's linked content in the user's own clone."""

from __future__ import annotations

import shutil
from pathlib import Path

from sgate.source.git import Repository, repository_at
from sgate.source.linked.content import Linked, LinkedError
from sgate.source.linked.gitmodules import Submodule, submodules_of
from sgate.source.linked.pointers import Pointer, is_pointer, pointers_of
from sgate.source.snapshot.git_dir import GITLINK, common_dir


def find_in_clone(repository: Repository, commit: str, whole: bool, prefix: str = "") -> Linked:
    """The commit with its linked content. Raises LinkedError if some of that is not here.

    Unless it must be `whole`, it lacks what the work tree does without, so that the two compare fairly.
    """
    submodules = {}
    for each in submodules_of(repository, commit):
        if (whole or not _is_left_empty(repository, each)) and (
            clone := _clone_of(repository, commit, each, prefix)
        ):
            submodules[each.path] = find_in_clone(clone, each.commit, whole, f"{prefix}{each.path}/")
    pointers = pointers_of(repository, commit, prefix)
    wanted = {path: each for path, each in pointers.items() if whole or not is_pointer(repository.top / path)}
    return Linked(repository, commit, submodules, _lfs_files(repository, commit, wanted, prefix))


def _is_left_empty(repository: Repository, submodule: Submodule) -> bool:
    """Whether the work tree has this submodule too, and it is not checked out."""
    if repository_at(repository.top / submodule.path):
        return False
    staged = repository.ask("ls-files", "--stage", "--", f":(top,literal){submodule.path}")
    return repository.top != repository.git_dir and (staged or "").startswith(GITLINK)


def _clone_of(repository: Repository, commit: str, submodule: Submodule, prefix: str) -> Repository | None:
    """The clone that holds a submodule's commit. None if `update = none` leaves it out."""
    checked_out = repository_at(repository.top / submodule.path)
    setting = f"submodule.{submodule.name}.update"
    if not checked_out and (submodule.left_out or repository.ask("config", setting) == "none\n"):
        return None
    clones = list(filter(None, (checked_out, _kept_clone(repository, submodule.name))))
    if found := next((clone for clone in clones if clone.commit_of(submodule.commit)), None):
        return found
    if clones:
        cure = f"Run 'git fetch' in {clones[0].top}."
    elif submodule.url:
        cure = (
            "With that commit checked out, run 'git submodule update --init --recursive'. "
            f"To do without it, run 'git config {setting} none' in {repository.top}."
        )
    else:
        cure = "The commit's .gitmodules does not say where it comes from."
    raise LinkedError(
        f"Commit {commit[:12]} needs commit {submodule.commit[:12]} of the submodule "
        f"{prefix}{submodule.path}, which is not here. {cure}"
    )


def _kept_clone(repository: Repository, name: str) -> Repository | None:
    """The clone that git keeps of a submodule which has since been moved or removed, if there is one."""
    git_dir = repository.git_dir / "modules" / name
    is_plain = name and not name.startswith("/") and ".." not in name.split("/")
    return Repository(git_dir, git_dir) if is_plain and (git_dir / "HEAD").is_file() else None


def _lfs_files(
    repository: Repository, commit: str, pointers: dict[str, Pointer], prefix: str
) -> dict[str, Path]:
    """The files in git-lfs's own store. It is asked to fetch what is missing, as a checkout would."""
    if not pointers:
        return {}
    setting = repository.ask("config", "--path", "lfs.storage") or "lfs"
    storage = common_dir(repository) / setting.removesuffix("\n")
    files = {path: pointer.file_in(storage) for path, pointer in pointers.items()}
    if all(file.is_file() for file in files.values()):
        return files
    remotes = repository.git("remote").split()
    remote = remotes[0] if remotes and "origin" not in remotes else "origin"
    repository.ask("lfs", "fetch", "--", remote, commit)
    if missing := next((path for path, file in files.items() if not file.is_file()), None):
        first = "Run" if shutil.which("git-lfs") else "Install git-lfs, and run"
        raise LinkedError(
            f"Commit {commit[:12]} needs the Git LFS file {prefix}{missing}, which is not here. "
            f"{first} 'git lfs fetch --exclude= {remote} {commit[:12]}' in {repository.top}."
        )
    return files
