"""Tells what later jobs need of a builder's workspace, beyond its artifacts."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from sgate.protocol.layout import ALIAS, Workspaces
from sgate.protocol.spec import Spec
from sgate.runner.python_hook.redirects import below
from sgate.runner.workspace import baked
from sgate.runner.workspace.artifacts import LIBRARY
from sgate.runner.workspace.checkout import ancestors
from sgate.runner.workspace.paths import Paths

_HEAD_BYTES = 1 << 16
_EDITABLE = re.compile(r"\binstall\b.*\s(-e|--editable)\b|\.py develop\b|\b(poetry|pdm) install\b|\.pth\b")


class Needs:
    """What a job's artifacts and outputs lead to. All names are relative to the workspace.

    Where in doubt it finds a need: a program whose library has gone may load the system's, and pass.
    """

    def __init__(
        self,
        spec: Spec,
        paths: Paths,
        artifacts: Collection[str],
        source: Iterable[str],
        outputs: Iterable[str],
    ) -> None:
        self.files: set[str] = set()  # no artifacts: libraries where programs look, and what outputs name
        self.stuck: str | None = None  # an artifact whose paths no later job can point at its own workspace
        runs = str(paths.workdir.runs)
        self._workspaces = Workspaces([runs, os.path.realpath(runs)])
        self._workspace, self._root = os.path.realpath(paths.workspace), os.path.realpath(paths.root)
        self._has_checksums = any(map(baked.CHECKSUMS.search, artifacts))
        self._has_into = any(need.into for need in spec.inputs)
        own = [*source, *(posixpath.normpath(posixpath.join(spec.subdir, name)) for name in artifacts)]
        folders = set(map(posixpath.dirname, own))
        self._handed_on = {"", *own, *(folder for path in folders for folder in ancestors(f"{path}/"))}
        self._seen: set[str] = set()
        for text in map(os.fsencode, outputs):
            for start, end in self._workspaces.find(text):
                self._need(os.fsdecode(text[start:end]) + baked.rest_of(text, end))
        for name in artifacts:
            self._look_into(name)
        if any(_EDITABLE.search(step.run or "") for step in spec.work.steps):
            self.stuck = self.stuck or "an editable install"

    def _look_into(self, name: str) -> None:
        found, path = list[baked.BakedPaths](), Path(self._workspace, name)
        with contextlib.suppress(OSError):
            if path.is_file() and not name.endswith(".pyc"):
                found = self._paths_in(name, path)
        for place in {place for each in found if each.in_program for place in each.paths} - self._seen:
            self._seen.add(place)
            for library in _libraries_at(place):
                self._need(library)

    def _paths_in(self, name: str, path: Path) -> list[baked.BakedPaths]:
        """The paths in an artifact. It notes if they will stay as they are."""
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
            if baked.is_archive(head):
                members = baked.in_archive(path, self._workspaces)
                is_record = name.rpartition(".")[0].endswith(baked.RECORDS)  # as build.log.gz
                self.stuck = name if members or (members is None and not is_record) else self.stuck
                return members or []
            if b"\0" not in head and (name.endswith(baked.RECORDS) or not self._has_checksums):
                return []
            file.seek(0)
            found = baked.in_file(file, self._workspaces)
        came_with_into = self._has_into and any(f"/{ALIAS}" in each for each in found.paths)
        if found.paths and (self._has_checksums or came_with_into or not found.in_program):
            self.stuck = name
        return [found]

    def _need(self, path: str) -> None:
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)).rstrip("/")
        name = below(self._root, real)
        if name is not None and name not in self._handed_on and os.path.exists(real):
            self._handed_on.add(name)
            self.files.add(name := os.path.relpath(real, self._workspace))
            self._look_into(name)


def _libraries_at(place: str) -> Iterator[str]:
    names = [place]
    with contextlib.suppress(OSError):
        names = [str(path) for path in Path(place).iterdir()]
    return filter(LIBRARY.search, names)
