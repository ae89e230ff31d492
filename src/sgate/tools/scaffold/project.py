"""Reads a project's files for the detectors."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sgate.model.errors import InputError, SgateError
from sgate.protocol.files import text_as_saved
from sgate.source.git import Repository, repository_at
from sgate.source.listing import list_files
from sgate.source.snapshot.take import locate
from sgate.yamlfile.text import MAX_FILE_BYTES, normalized

_MAX_FILES = 50_000
_FOREIGN_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_MARKS_OF_MADE_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG")


@dataclass
class Project:
    """A project's folder, as a job will get it: without what git ignores. Names are relative to it."""

    folder: Path
    is_on_cluster: bool = True  # whether jobs inherit this shell's PATH

    def has(self, *names: str) -> bool:
        """Whether any of the names is a file."""
        return self.first(*names) is not None

    def first(self, *names: str) -> str | None:
        """The first of the names that is a file."""
        found = (name for name in names if os.path.isfile(self.folder / name))
        return next(filter(self._is_in_snapshot, found), None)

    def text(self, *names: str) -> str:
        """The text of those of the files that exist, with Unix line ends and no byte-order mark."""
        return "\n".join(self._read(name) for name in dict.fromkeys(names) if self.has(name))

    def real_path(self, name: str) -> str:
        """The path that all names of one file share, however they lead through links."""
        return os.path.realpath(self.folder / name)

    @cached_property
    def files(self) -> tuple[str, ...]:
        """The files, shallowest first, outside hidden folders, environments and build folders."""
        found: list[str] = []
        folders = [""]
        for folder in folders:
            try:
                with os.scandir(self.folder / folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError:
                continue
            if folder and any(entry.name in _MARKS_OF_MADE_FOLDERS for entry in entries):
                continue
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    found.append(folder + entry.name)
                elif not entry.name.startswith(".") and entry.name not in _FOREIGN_FOLDERS:
                    folders.append(f"{folder}{entry.name}/")
            if len(found) > _MAX_FILES:
                break
        return tuple(filter(self._is_in_snapshot, found))

    @property
    def is_in_git(self) -> bool:
        return self._repository is not None

    def ignores(self, name: str) -> bool:
        """Whether git would ignore a file of this name."""
        path = str(self.folder.resolve() / name)
        return bool(self._repository and self._repository.ask("check-ignore", "--", path))

    @cached_property
    def _repository(self) -> Repository | None:
        try:
            return repository_at(locate(self.folder)[0])
        except SgateError:
            return None

    @cached_property
    def _snapshot(self) -> tuple[set[str], str] | None:
        """The paths that a snapshot would hold, and this folder's among them. None if git refuses."""
        try:
            root, subdir = locate(self.folder)
            return set(list_files(root)), subdir
        except (SgateError, OSError):
            return None

    def _is_in_snapshot(self, name: str) -> bool:
        if not self._snapshot:
            return True
        paths, subdir = self._snapshot
        path = os.path.normpath(os.path.join(subdir, name))
        links = (str(folder) for folder in Path(path).parents if str(folder) in paths)
        return path in paths or any(
            os.path.islink(self.folder / os.path.relpath(each, subdir or ".")) for each in links
        )

    def _read(self, name: str) -> str:
        try:
            with open(self.folder / name, "rb") as file:
                data = file.read(MAX_FILE_BYTES)
        except OSError as error:
            raise InputError(f"{self.folder / name}: {error.strerror}. Make it readable.") from None
        return normalized(text_as_saved(data))
