"""Keeping a job's artifacts, and finding the libraries among those of other jobs."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sgate.protocol.blobs import FILE, FOLDER, LINK, Blobs, TreeEntry
from sgate.protocol.file_times import FileTimes
from sgate.protocol.spec import Input
from sgate.runner.failure import config_error
from sgate.runner.workspace import globs
from sgate.runner.workspace.checkout import ancestors

TAG = "artifacts"
LIBRARY = re.compile(r"(^|/)lib[^/]*\.so[.\d]*$")


class OriginalContent(NamedTuple):
    """The content that an input file came with, before its paths were pointed at this workspace."""

    stamp: tuple[int, int, int]  # of the file after relocation, which shows whether the job changed it
    content: str


def stamp(status: os.stat_result) -> tuple[int, int, int]:
    """What shows that a file has been written or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def find(workspace: Path, patterns: Sequence[str]) -> tuple[set[str], list[str]]:
    """The paths that the patterns match, with all that is in them, and the patterns that match nothing."""
    paths: set[str] = set()
    unmatched = []
    for pattern in patterns:
        found = globs.matches(workspace, pattern)
        if not found:
            unmatched.append(pattern)
        for match in found:
            name = os.path.relpath(match, workspace)
            if name.split("/")[0] == "..":
                message = f"The artifact glob '{pattern}' leads out of the workspace."
                raise config_error(TAG, message, "Copy the files into the workspace.")
            if name not in paths:
                paths.update(_with_contents(workspace, name, through_link=pattern.endswith("/")))
    return paths, unmatched


def require_named(unmatched: Sequence[str]) -> None:
    """Raises `Failed` if a plain path is among the unmatched patterns.

    A wildcard may match nothing: it may be for what only a failure leaves, such as `core.*`.
    """
    if missing := [pattern for pattern in unmatched if not re.search(r"[*?[]", pattern)]:
        message = f"The steps did not make the artifact {', '.join(map(repr, missing))}."
        fix = "Correct the path, which is relative to the workspace, or give an optional one a wildcard."
        raise config_error(TAG, message, fix)


def store(
    blobs: Blobs,
    workspace: Path,
    seen_as: str,
    paths: set[str],
    file_times: FileTimes,
    originals: Mapping[str, OriginalContent],
) -> str:
    """Stores the workspace's `paths` as blobs, and returns their tree.

    An input that the job only hands on is stored as it came, so that it collides with no other copy.
    """
    # What was reached through a link is kept as plain files, in a folder that takes the link's place.
    parents = {parent for path in paths for parent in ancestors(path)}
    with blobs.batch(common=False) as batch:
        entries = (
            _entry(batch, workspace, seen_as, path, path in parents, originals.get(path))
            for path in sorted(paths - {"."})
        )
        return batch.add_tree(file_times.placed(list(filter(None, entries))))


def library_folders(blobs: Blobs, need: Input) -> list[str]:
    """Where the shared libraries of a needed job lie, relative to the workspace."""
    paths = (entry.path for entry in blobs.read_tree(need.tree) if entry.kind != FOLDER)
    folders = {posixpath.dirname(path) for path in paths if LIBRARY.search(path)}
    # CUDA's stubs are only for linking: they would hide the driver.
    return sorted(posixpath.join(need.into, folder) for folder in folders if not folder.endswith("stubs"))


def _with_contents(workspace: Path, name: str, through_link: bool) -> Iterator[str]:
    yield name
    if through_link or not (workspace / name).is_symlink():
        for parent, folders, files in os.walk(workspace / name):
            if name == "." and ".git" in folders:
                folders.remove(".git")
            prefix = os.path.relpath(parent, workspace)
            yield from (posixpath.normpath(f"{prefix}/{child}") for child in folders + files)


def _entry(
    blobs: Blobs, workspace: Path, seen_as: str, name: str, is_parent: bool, original: OriginalContent | None
) -> TreeEntry | None:
    path = workspace / name
    status = path.stat() if is_parent else path.lstat()
    mode, modified = status.st_mode, status.st_mtime_ns
    if stat.S_ISLNK(mode):
        target = _portable(os.readlink(path), name, (str(workspace), seen_as))
        return TreeEntry(name, LINK, 0o777, target, modified)
    if stat.S_ISDIR(mode):
        return TreeEntry(name, FOLDER, stat.S_IMODE(mode), "", modified)
    if not stat.S_ISREG(mode):
        return None
    if not os.access(path, os.R_OK):
        raise config_error(TAG, f"The artifact {name} is not readable.")
    is_untouched = original and original.stamp == stamp(status)
    content = original.content if original and is_untouched else blobs.add_file(path)
    return TreeEntry(name, FILE, stat.S_IMODE(mode), content, modified)


def _portable(target: str, link: str, workspaces: Sequence[str]) -> str:
    """A link's target, made relative if it is in this workspace, so that it works in the next one."""
    for workspace in workspaces:
        if f"{target}/".startswith(f"{workspace}/"):
            return posixpath.relpath(target, posixpath.dirname(f"{workspace}/{link}"))
    return target
