"""Checks a commit out with its linked content, in repositories that are sgate's own."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from sgate.protocol.files import remove_tree
from sgate.source.git import Repository, as_records, records
from sgate.source.linked.content import Linked, LinkedError, damaged
from sgate.source.snapshot.git_dir import GITLINK

# git-lfs would obey the commit's .lfsconfig, which can name any host.
_NO_FILTER = '[filter "lfs"]\n\tprocess =\n\tsmudge =\n\tclean =\n\trequired = false\n'


def write_files(linked: Linked, top: Path) -> None:
    """Make `top` the work tree of the commit, and fill its submodules and Git LFS files. Calls no host."""
    repository = replace(linked.repository, top=top)
    with open(repository.git_dir / "config", "a") as config:
        config.write(_NO_FILTER)
    _clear(repository)
    repository.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", linked.commit)
    for path, file in linked.lfs_files.items():
        if _copy(file, _inside(top, path)) != file.name:
            raise damaged(file, path)
    if linked.lfs_files:  # or the commit would seem to have uncommitted edits
        paths = as_records(list(linked.lfs_files))
        repository.git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=paths)
    for path, submodule in linked.submodules.items():
        folder = _inside(top, path)
        _inside(folder, ".git").write_bytes(b"gitdir: " + os.fsencode(submodule.repository.git_dir) + b"\n")
        write_files(submodule, folder)


def _clear(repository: Repository) -> None:
    """Undo the linked content of the commit that was written before, which a checkout would leave."""
    assumed = []
    for record in records(repository.git("ls-files", "-z", "-v", "--stage")):
        details, _, path = record.partition("\t")
        if details.startswith("h "):
            assumed.append(path)
        elif details.startswith(f"H {GITLINK}"):
            remove_tree(_inside(repository.top, path))
    if assumed:
        repository.git("update-index", "--force-remove", "-z", "--stdin", stdin=as_records(assumed))
        for path in assumed:
            _inside(repository.top, path).unlink(missing_ok=True)


def _inside(top: Path, path: str) -> Path:
    """The place of a path. A malformed commit can name it twice, once as a link to somewhere else."""
    if os.path.realpath(top / path) != str(top / path):
        raise LinkedError(f"{path}: the commit also has a symbolic link on this path. Remove one of the two.")
    return top / path


def _copy(source: Path, target: Path) -> str:
    """Replace the target's content, and return the content's digest. The mode stays."""
    digest = hashlib.sha256()
    with open(source, "rb") as reading, open(target, "wb") as writing:
        while chunk := reading.read(1 << 20):
            digest.update(chunk)
            writing.write(chunk)
    return digest.hexdigest()
