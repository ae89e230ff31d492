"""Removes the files that a trial made, so that the next is not judged on them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from sgate.protocol.files import remove_tree

_SPARED = (".git", "__pycache__")


class Leftovers:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._original = {entry.path for entry in _walk(str(workspace))}

    def remove(self) -> None:
        for entry in _walk(str(self._workspace)):
            if entry.path in self._original:
                continue
            if entry.is_dir(follow_symlinks=False):
                remove_tree(Path(entry.path))
            else:
                with contextlib.suppress(OSError):
                    os.unlink(entry.path)


def _walk(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        entries = [entry for entry in os.scandir(folder) if entry.name not in _SPARED]
    except OSError:
        return
    for entry in entries:
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path)
