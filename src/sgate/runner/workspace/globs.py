"""Globs in the workspace. Wildcards also match hidden names, but not `.git`; `**` follows no link."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path


def matches(root: Path, pattern: str) -> list[Path]:
    """The files, links and folders that match, in order. A pattern that ends in `/` matches only folders."""
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    found = set(_matches(Path("/") if pattern.startswith("/") else root, parts))
    return sorted(path for path in found if not pattern.endswith("/") or path.is_dir())


def _matches(path: Path, parts: list[str]) -> Iterator[Path]:
    if not parts:
        yield path
        return
    part, rest = parts[0], parts[1:]
    if part == "**":
        if rest:
            yield from _matches(path, rest)
        for child in _children(path):
            if not rest:
                yield Path(child.path)
            if child.is_dir(follow_symlinks=False):
                yield from _matches(Path(child.path), parts)
    elif os.path.lexists(path / part):
        yield from _matches(path / part, rest)
    else:
        for child in _children(path):
            if _fits(child.name, part):
                yield from _matches(Path(child.path), rest)


def _fits(name: str, pattern: str) -> bool:
    try:
        return fnmatchcase(name, pattern)
    except re.error:  # Python 3.9 fails on a range such as [a-Z]
        return False


def _children(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return [child for child in os.scandir(folder) if child.name != ".git"]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
