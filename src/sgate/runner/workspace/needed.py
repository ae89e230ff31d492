"""Tells whether later jobs need a file of a builder's workspace that is no artifact."""

from __future__ import annotations

import contextlib
import mmap
import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from sgate.protocol.files import is_compiled
from sgate.protocol.layout import Workspaces
from sgate.runner.python_hook.redirects import below
from sgate.runner.workspace.artifacts import LIBRARY
from sgate.runner.workspace.checkout import ancestors
from sgate.runner.workspace.paths import Paths
from sgate.runner.workspace.relocation import rest_of


def needed_file(
    paths: Paths, artifacts: Collection[str], source: Iterable[str], outputs: Iterable[str]
) -> str | None:
    """A library where the artifacts' programs look for one, or a file that an output names. Else None.

    `artifacts` are relative to the workspace; `source` and the answer to the top of the source.
    """
    runs, root = str(paths.workdir.runs), os.path.realpath(paths.root)
    workspaces = Workspaces([runs, os.path.realpath(runs)])
    subdir = paths.workspace.relative_to(paths.root)
    own = [*source, *(posixpath.normpath(subdir / name) for name in artifacts)]
    handed_on = {
        "",
        *own,
        *(folder for path in set(map(posixpath.dirname, own)) for folder in ancestors(f"{path}/")),
    }

    def named_in(data: bytes | mmap.mmap) -> set[str]:
        return {os.fsdecode(data[start:end]) + rest_of(data, end) for start, end in workspaces.find(data)}

    in_programs: set[str] = set()
    for name in artifacts:
        with contextlib.suppress(OSError):
            if (path := paths.workspace / name).is_file():
                with open(path, "rb") as file:
                    if is_compiled(file):
                        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                            in_programs |= named_in(data)
    in_outputs = {path for value in outputs for path in named_in(os.fsencode(value))}
    for place in sorted({*in_outputs, *_libraries_at(in_programs)}):
        found = below(root, os.path.join(os.path.realpath(os.path.dirname(place)), os.path.basename(place)))
        if found is not None and found.rstrip("/") not in handed_on and os.path.exists(place):
            return found
    return None


def _libraries_at(places: Iterable[str]) -> Iterator[str]:
    for place in places:
        names = [place]
        with contextlib.suppress(OSError):
            names = [str(path) for path in Path(place).iterdir()]
        yield from filter(LIBRARY.search, names)
