"""Filling a workspace with the source and with the artifacts of the jobs that this one needs."""

from __future__ import annotations

import os
import posixpath
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sgate.protocol.blobs import FOLDER, LINK, PARENT, Blobs, Damaged, TreeEntry
from sgate.protocol.file_times import BUILT, FileTimes
from sgate.protocol.spec import Input, Spec
from sgate.runner.failure import Failed, config_error

TAG = "checkout"


def unpack(blobs: Blobs, tree: str, dest: Path) -> None:
    """Writes a tree into a folder that is new or empty."""
    _write(blobs, blobs.read_tree(tree, with_parents=True), [], dest)


def check_out(blobs: Blobs, spec: Spec, dest: Path, file_times: FileTimes | None = None) -> FileTimes:
    """Writes the source, with the inputs over it, into `dest`. Returns the times of the files.

    `file_times` are those of the same checkout on another node.
    """
    artifacts = _merged_artifacts(blobs, spec.inputs, spec.subdir)
    file_times = _write(blobs, blobs.read_tree(spec.source, with_parents=True), artifacts, dest, file_times)
    (dest / spec.subdir).mkdir(parents=True, exist_ok=True)
    return file_times


def ancestors(path: str) -> Iterator[str]:
    """The folders that a relative path lies in, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def _merged_artifacts(blobs: Blobs, inputs: Sequence[Input], subdir: str) -> list[TreeEntry]:
    """The entries of all inputs, by their paths in the workspace. Raises `Failed` if two collide."""
    owners: dict[str, tuple[TreeEntry, str]] = {}
    for need in inputs:
        for entry in blobs.read_tree(need.tree):
            entry = entry._replace(path=posixpath.normpath(posixpath.join(subdir, need.into, entry.path)))
            first, owner = owners.setdefault(entry.path, (entry, need.job))
            if (first.kind, first.content) != (entry.kind, entry.content):
                raise _collision(owner, need.job, posixpath.relpath(entry.path, subdir or "."))
    for path, (_, job) in owners.items():
        for parent in ancestors(path):
            if parent in owners and owners[parent][0].kind != FOLDER:
                raise _collision(owners[parent][1], job, posixpath.relpath(parent, subdir or "."))
    return [entry for entry, _ in owners.values()]


def _collision(first: str, second: str, path: str) -> Failed:
    fix = f"Keep them apart with needs: [{{job: {second}, into: {second}}}]."
    message = f"The artifacts of '{first}' and '{second}' collide at {path}; separate them with `into`."
    return config_error(TAG, message, fix)


def _write(
    blobs: Blobs,
    source: list[TreeEntry],
    artifacts: list[TreeEntry],
    dest: Path,
    file_times: FileTimes | None = None,
) -> FileTimes:
    """Writes the entries. The layout is settled first and links come last, so no link is ever followed."""
    source = [entry if entry.order else entry._replace(order=1) for entry in source]
    entries = _not_replaced(source, artifacts) + _in_order_with(source, artifacts)
    for entry in entries:
        if {"", ".", ".."} & set(entry.path.split("/")):
            raise config_error(TAG, f"The path {entry.path} leads out of the workspace.")
    dest.mkdir(parents=True, exist_ok=True)
    for folder in sorted(_folders(entries)):
        os.mkdir(f"{dest}/{folder}")
    _write_files(blobs, [entry for entry in entries if entry.kind not in (FOLDER, PARENT, LINK)], dest)
    for entry in entries:
        if entry.kind == LINK:
            os.symlink(entry.content, f"{dest}/{entry.path}")
        elif entry.kind == FOLDER:
            os.chmod(f"{dest}/{entry.path}", entry.mode | 0o700)
    file_times = file_times or FileTimes.ending_now((entry.order for entry in entries), dest)
    now = time.time_ns()
    for entry in entries:
        os.utime(f"{dest}/{entry.path}", ns=(now, file_times.time_of[entry.order]), follow_symlinks=False)
    return file_times


def _in_order_with(source: list[TreeEntry], artifacts: list[TreeEntry]) -> list[TreeEntry]:
    """The artifacts, each with its position in the order of file times.

    A source file that a job only handed on takes its position in this snapshot: the job may be of an earlier
    run.
    """
    orders = {(entry.path, entry.content): entry.order for entry in source} if artifacts else {}
    known = (entry._replace(order=entry.order or BUILT) for entry in artifacts)
    return [
        entry._replace(order=orders.get((entry.path, entry.content), entry.order))
        if entry.order < BUILT
        else entry
        for entry in known
    ]


def _folders(entries: Iterable[TreeEntry]) -> set[str]:
    deepest = {
        entry.path if entry.kind in (FOLDER, PARENT) else entry.path.rpartition("/")[0] for entry in entries
    }
    return {folder for path in deepest for folder in ancestors(f"{path}/")}


def _not_replaced(source: list[TreeEntry], artifacts: list[TreeEntry]) -> list[TreeEntry]:
    if not artifacts:
        return source
    leaves = {entry.path for entry in artifacts if entry.kind != FOLDER}
    taken = leaves | _folders(artifacts)
    return [entry for entry in source if entry.path not in taken and leaves.isdisjoint(ancestors(entry.path))]


def _write_files(blobs: Blobs, files: list[TreeEntry], dest: Path) -> None:
    """Copies the files' blobs. Through a hard link, a `chmod -R` or a write would reach other jobs."""
    try:
        for entry in sorted(files, key=lambda each: blobs.stored_order(each.content)):
            blobs.copy_to(entry.content, f"{dest}/{entry.path}")
            os.chmod(f"{dest}/{entry.path}", entry.mode & 0o777)
    except (Damaged, FileNotFoundError):
        # Check all at once: a crash damages many, and each retry waits in the queue.
        blobs.are_sound({entry.content for entry in files})
        raise
