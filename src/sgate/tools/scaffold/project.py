"""Reads a project's files for the detectors."""

from __future__ import annotations

import json
import os
from functools import cached_property
from pathlib import Path

from sgate.model.errors import InputError
from sgate.yamlfile.text import MAX_FILE_BYTES, normalized

_MAX_FILES = 50_000
_FOREIGN_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_MARKS_OF_MADE_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG")


class Project:
    """A project's folder. Names are relative to it, with `/`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, *names: str) -> bool:
        """Whether any of the names is a file."""
        return self.first(*names) is not None

    def first(self, *names: str) -> str | None:
        """The first of the names that is a file."""
        return next((name for name in names if os.path.isfile(self.folder / name)), None)

    def text(self, *names: str) -> str:
        """The text of those of the files that exist, with Unix line ends and no byte-order mark."""
        return "\n".join(self._read(name) for name in names if self.has(name))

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
        return tuple(found)

    def _read(self, name: str) -> str:
        try:
            with open(self.folder / name, "rb") as file:
                data = file.read(MAX_FILE_BYTES)
        except OSError as error:
            raise InputError(f"{self.folder / name}: {error.strerror}. Make it readable.") from None
        return normalized(data.decode(json.detect_encoding(data), "replace"))
