"""Downloads Git LFS files from the forge, with git-lfs."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from sgate.bot.linked.remote import GitFailed, GitRemote, last_words
from sgate.protocol.private import make_folder
from sgate.source.git import Repository
from sgate.source.linked.pointers import Pointer

_OUTAGE = re.compile(r"dial tcp|connection re|timeout|Server error|Rate limit|proxyconnect|: EOF")


def is_installed() -> bool:
    return shutil.which("git-lfs") is not None


def is_in(storage: Path, pointer: Pointer) -> bool:
    """Whether the storage has the pointer's file, which then counts as used."""
    try:
        os.utime(file := pointer.file_in(storage))
        return file.stat().st_size == pointer.size
    except FileNotFoundError:
        return False


def download(remote: GitRemote, pointers: Collection[Pointer], storage: Path, scratch: Path) -> str:
    """Put those files that the repository has into the storage, and return why others are missing.

    git-lfs checks each against its digest. It works in a repository below `scratch` that has nothing but
    these pointers, so it never sees a commit's `.lfsconfig`. Raises GitFailed in an outage.
    """
    make_folder(scratch)
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        repository = Repository(Path(name), Path(name, ".git"))
        repository.git("init", "--quiet", "--template=")
        repository.git("fast-import", "--quiet", stdin=_commit_of(pointers))
        failure = None
        try:
            remote.lfs(repository, "fetch", "origin", "wanted")
        except GitFailed as error:
            failure = error
        for pointer in pointers:
            if is_in(repository.git_dir / "lfs", pointer):
                make_folder(pointer.file_in(storage).parent)
                os.replace(pointer.file_in(repository.git_dir / "lfs"), pointer.file_in(storage))
    if failure and _OUTAGE.search(str(failure)):
        raise failure
    return last_words(failure) if failure else "the file has another size than its pointer says"


def _commit_of(pointers: Collection[Pointer]) -> str:
    """The input from which `git fast-import` makes the branch `wanted`."""
    files = {".gitattributes": "*.lfs filter=lfs\n"} | {f"{each.digest}.lfs": each.text for each in pointers}
    entries = (f"M 644 inline {name}\ndata {len(text)}\n{text}" for name, text in files.items())
    return f"commit refs/heads/wanted\ncommitter sgate <sgate> 0 +0000\ndata 0\n{''.join(entries)}"
