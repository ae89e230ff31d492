"""Collects the files of a commit and of its submodules, for a snapshot."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from sgate.model.errors import InputError
from sgate.protocol.blobs import FILE, FOLDER, LINK, TreeEntry
from sgate.protocol.files import remove_tree
from sgate.source.git import Repository, as_records, records, repository_at
from sgate.source.snapshot.digests import Digests
from sgate.source.snapshot.git_dir import GITLINK, IndexEntry, history_entries

_SYMLINK = "120000"
_EXECUTABLE = "100755"


class CommitTree:
    """Collects a commit's tree entries.

    git checks the files out itself, so that line ends and filters apply as usual.
    """

    def __init__(self, digests: Digests) -> None:
        self.digests = digests
        self.files: list[TreeEntry] = []
        self.history: list[TreeEntry] = []

    def add_commit(self, repository: Repository, commit: str, prefix: str = "") -> None:
        index = _listing(repository, commit)
        self._add_files(repository, commit, [file for file in index if file.mode != GITLINK], prefix)
        # After the files, whose objects a partial clone fetches only when they are checked out.
        self.history += history_entries(repository, commit, index, self.digests, prefix)
        for link in (file for file in index if file.mode == GITLINK):
            self.files.append(TreeEntry(prefix + link.path, FOLDER, 0o755, ""))
            if submodule := _submodule(repository, commit, link):
                self.add_commit(submodule, link.object_id, f"{prefix}{link.path}/")

    def _add_files(self, repository: Repository, commit: str, index: list[IndexEntry], prefix: str) -> None:
        attributes = ascii([file for file in index if file.path.endswith(".gitattributes")])
        rules = hashlib.sha256(attributes.encode()).hexdigest()[:16]
        missing = {}
        for file in index:
            key = f"{file.object_id} {rules} {prefix}{file.path}"
            if file.mode != _SYMLINK and (digest := self.digests.known(key)):
                self._add_file(file, prefix, digest)
            else:
                missing[key] = file
        if not missing:
            return
        (scratch := self.digests.blobs.unfinished()).mkdir(mode=0o700)
        try:
            top = _check_out(repository, commit, [file.path for file in missing.values()], scratch)
            for key, file in missing.items():
                if file.mode == _SYMLINK:
                    target = os.readlink(top / file.path)
                    self.files.append(TreeEntry(prefix + file.path, LINK, 0o777, target))
                else:
                    self._add_file(file, prefix, self.digests.add(key, f"{top}/{file.path}"))
        finally:
            remove_tree(scratch)

    def _add_file(self, file: IndexEntry, prefix: str, digest: str) -> None:
        mode = 0o755 if file.mode == _EXECUTABLE else 0o644
        self.files.append(TreeEntry(prefix + file.path, FILE, mode, digest))


def _listing(repository: Repository, commit: str) -> list[IndexEntry]:
    index = []
    for record in records(repository.git("ls-tree", "-r", "-z", "--full-tree", commit)):
        details, _, path = record.partition("\t")
        mode, _, object_id = details.split(" ")
        index.append(IndexEntry(path, mode, object_id))
    return index


def _check_out(repository: Repository, commit: str, paths: list[str], scratch: Path) -> Path:
    elsewhere = replace(repository, top=scratch.absolute() / "files")
    elsewhere.top.mkdir()
    env = {"GIT_INDEX_FILE": str(scratch.absolute() / "index")}
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.symlinks=true")
    elsewhere.git(*whole, "read-tree", "--no-recurse-submodules", commit, env=env)
    elsewhere.git(*whole, "checkout-index", "-z", "--stdin", stdin=as_records(paths), env=env)
    return elsewhere.top


def _submodule(repository: Repository, commit: str, link: IndexEntry) -> Repository | None:
    """The clone that holds a submodule's commit. None if it was never cloned: then it stays empty."""
    checked_out = repository_at(repository.top / link.path)
    if checked_out and checked_out.commit_of(link.object_id):
        return checked_out
    kept = _kept_clone(repository, commit, link.path)
    if kept and kept.commit_of(link.object_id):
        return kept
    if clone := checked_out or kept:
        raise InputError(
            f"Commit {commit[:12]} needs commit {link.object_id[:12]} of the submodule {link.path}, which is "
            f"not here. Run 'git fetch' in {clone.top}."
        )
    return None


def _kept_clone(repository: Repository, commit: str, path: str) -> Repository | None:
    """The clone that git keeps of a submodule which has since been moved or removed, if there is one."""
    listed = repository.ask("config", "-z", "--blob", f"{commit}:.gitmodules", "--get-regexp", r"\.path$")
    for record in records(listed or ""):
        key, _, value = record.partition("\n")
        name = key.removeprefix("submodule.").removesuffix(".path")
        git_dir = repository.git_dir / "modules" / name
        if value == path and not name.startswith("/") and ".." not in name.split("/") and git_dir.is_dir():
            return Repository(git_dir, git_dir)
    return None
