"""Collects the files of a folder as they are now, less those that git ignores, for a snapshot."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sgate.model.errors import InputError
from sgate.protocol.blobs import FILE, FOLDER, LINK, PARENT, TreeEntry
from sgate.source.git import Repository, has_git, records, repository_at
from sgate.source.snapshot.digests import Digests
from sgate.source.snapshot.git_dir import GITLINK, IndexEntry, history_entries, scratch_repository


class CheckoutState(NamedTuple):
    """The commit and branch that a work tree is on, and whether it has uncommitted changes."""

    commit: str = ""
    branch: str | None = None
    dirty: bool = False


class WorkTree:
    """Collects a folder's tree entries.

    A `prefix` is a folder's path below the root: empty, or ending in `/`.
    """

    def __init__(self, root: Path, digests: Digests, excluded: Collection[Path]) -> None:
        self.root = root
        self.digests = digests
        self.files: list[TreeEntry] = []  # each with its time for an order
        self.untracked: set[str] = set()  # the paths in repositories that git does not track
        self.folder_times: dict[str, int] = {}
        self.history: list[TreeEntry] = []
        self._excluded = tuple(f"{path.relative_to(root)}/" for path in excluded if root in path.parents)
        self._real_folders = {"": True}

    def add_repository(self, repository: Repository, prefix: str = "") -> CheckoutState:
        """Add a repository's tracked and untracked files, its history, and the repositories nested in it."""
        spared = [path.removeprefix(prefix) for path in self._excluded if path.startswith(prefix)]
        pathspec = [f":(top,exclude,literal){path}" for path in spared]
        state = _state(repository, pathspec)
        index, untracked = _listing(repository, pathspec)
        head = f"ref: refs/heads/{state.branch}" if state.branch else state.commit
        self.history += history_entries(repository, head, index, self.digests, prefix)
        nested = {entry.path for entry in index if entry.mode == GITLINK}
        nested |= {path[:-1] for path in untracked if path.endswith("/")}
        self.untracked.update(prefix + path for path in untracked)
        dirty = state.dirty
        for name in {entry.path for entry in index} | {path.rstrip("/") for path in untracked}:
            path = prefix + name
            if self._is_real_folder(path.rpartition("/")[0]) and self._add(path) and name in nested:
                dirty |= self._add_subfolder(path, ignored=()).dirty
        return state._replace(dirty=dirty)

    def add_plain_root(self) -> None:
        """Add the files of a root that is no repository.

        `.gitignore` files hold there too, if git is installed.
        """
        ignored: list[str] = []
        if has_git():
            with scratch_repository(self.root) as scratch:
                ignored = records(scratch.git("ls-files", "-z", "-oi", "--exclude-standard", "--directory"))
        self._add_contents("", {path.rstrip("/") for path in ignored})

    def parents(self) -> list[TreeEntry]:
        """The folders of the files. One may be a target of `make`, as `node_modules` often is."""
        listed = {entry.path for entry in self.files}
        parents: set[str] = set()
        for path in listed:
            while (path := path.rpartition("/")[0]) and path not in parents:
                parents.add(path)
        return [TreeEntry(path, PARENT, 0, "", self.folder_times[path]) for path in parents - listed]

    def _add_contents(self, prefix: str, ignored: Collection[str]) -> None:
        try:
            names = os.listdir(self.root / prefix)
        except PermissionError as error:
            raise _unreadable(error) from None
        for name in names:
            path = prefix + name
            is_left_out = name == ".git" or path in ignored or f"{path}/" in self._excluded
            if not is_left_out and self._add(path):
                self._add_subfolder(path, ignored)

    def _add_subfolder(self, path: str, ignored: Collection[str]) -> CheckoutState:
        self.files.append(TreeEntry(path, FOLDER, 0o755, "", self.folder_times[path]))
        if repository := repository_at(self.root / path):
            return self.add_repository(repository, f"{path}/")
        self._add_contents(f"{path}/", ignored)
        return CheckoutState()

    def _add(self, path: str) -> bool:
        """Add a file or link, and skip sockets and the like. Returns whether it is a folder instead."""
        full = f"{self.root}/{path}"
        try:
            status = os.lstat(full)
            if stat.S_ISREG(status.st_mode):
                digest = self.digests.of_file(full, status)
                self.files.append(TreeEntry(path, FILE, status.st_mode & 0o777, digest, status.st_mtime_ns))
            elif stat.S_ISLNK(status.st_mode):
                self.files.append(TreeEntry(path, LINK, 0o777, os.readlink(full), status.st_mtime_ns))
            elif stat.S_ISDIR(status.st_mode):
                self.folder_times[path] = status.st_mtime_ns
        except (FileNotFoundError, PermissionError) as error:
            if error.filename != full:
                raise
            if isinstance(error, PermissionError):
                raise _unreadable(error) from None
            return False  # deleted
        return stat.S_ISDIR(status.st_mode)

    def _is_real_folder(self, path: str) -> bool:
        """Whether a path is a folder, with no link above it.

        The index may list files where that has changed.
        """
        if path not in self._real_folders:
            full = self.root / path
            in_real_folder = self._is_real_folder(path.rpartition("/")[0])
            self._real_folders[path] = in_real_folder and full.is_dir() and not full.is_symlink()
            if self._real_folders[path]:
                self.folder_times[path] = full.stat().st_mtime_ns
        return self._real_folders[path]


def _unreadable(error: PermissionError) -> InputError:
    return InputError(f"{error.filename}: {error.strerror}. Make it readable, or list it in .gitignore.")


def _state(repository: Repository, pathspec: list[str]) -> CheckoutState:
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty")
    lines = records(repository.git("status", "-z", "--untracked-files=normal", *options, "--", *pathspec))
    headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
    commit, branch = headers["branch.oid"], headers["branch.head"]
    return CheckoutState(
        commit="" if commit == "(initial)" else commit,
        branch=None if branch == "(detached)" else branch,
        dirty=len(lines) > len(headers),
    )


def _listing(repository: Repository, pathspec: list[str]) -> tuple[list[IndexEntry], list[str]]:
    """The index, and the untracked paths; of those, a repository ends in `/`."""
    index, untracked = [], []
    options = ("-t", "--stage", "--others", "--exclude-standard")
    for record in records(repository.git("ls-files", "-z", *options, "--", *pathspec)):
        tag, _, rest = record.partition(" ")
        if tag == "?":
            untracked.append(rest)
        else:
            details, _, path = rest.partition("\t")
            mode, object_id, stage = details.split(" ")
            index.append(IndexEntry(path, mode, object_id, stage, sparse=tag == "S"))
    return index, untracked
