"""Collects the files of a commit, with its submodules and Git LFS files, for a snapshot."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from sgate.protocol.blobs import FILE, FOLDER, LINK, TreeEntry
from sgate.protocol.files import remove_tree
from sgate.source.git import Repository, as_records, records
from sgate.source.linked.content import Linked, damaged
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

    def add_commit(self, linked: Linked, prefix: str = "") -> None:
        repository, commit = linked.repository, linked.commit
        index = _listing(repository, commit)
        in_git = [file for file in index if file.mode != GITLINK and file.path not in linked.lfs_files]
        self._add_files(repository, commit, in_git, prefix)
        for file in (file for file in index if file.path in linked.lfs_files):
            self._add_lfs_file(file, prefix, linked.lfs_files[file.path])
        # After the files, whose objects a partial clone fetches only when they are checked out.
        self.history += history_entries(repository, commit, index, self.digests, prefix)
        for link in (file for file in index if file.mode == GITLINK):
            self.files.append(TreeEntry(prefix + link.path, FOLDER, 0o755, ""))
            if submodule := linked.submodules.get(link.path):
                self.add_commit(submodule, f"{prefix}{link.path}/")

    def _add_lfs_file(self, file: IndexEntry, prefix: str, stored: Path) -> None:
        key = f"lfs {stored.name}"
        if (self.digests.known(key) or self.digests.add(key, str(stored))) != stored.name:
            raise damaged(stored, prefix + file.path)
        self._add_file(file, prefix, stored.name)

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
    env = {"GIT_INDEX_FILE": str(scratch.absolute() / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.symlinks=true")
    elsewhere.git(*whole, "read-tree", "--no-recurse-submodules", commit, env=env)
    elsewhere.git(*whole, "checkout-index", "-z", "--stdin", stdin=as_records(paths), env=env)
    return elsewhere.top
