"""Cuts the part that a job's `inputs` name out of a snapshot, and tells when two such parts are the same."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator

from sgate.protocol.blobs import LINK, PARENT, Blobs, TreeEntry
from sgate.source.snapshot.take import UNTRACKED, content_digest

_MOST_LINKS = 10


def files_of(blobs: Blobs, tree: str, subdir: str) -> list[TreeEntry]:
    """A tree's files, links and submodules' folders, without any `.git` and the folder where steps start."""
    return [entry for entry in blobs.read_tree(tree) if entry.path != subdir and not _is_history(entry.path)]


def part_of(
    blobs: Blobs, tree: str, subdir: str, is_wanted: Callable[[str], bool], named: Iterable[str]
) -> str:
    """Store a tree of the wanted files alone, without `.git`, and return it.

    It also has the `named` files, which are relative to `subdir`, and what those link to.
    """
    entries = [entry for entry in blobs.read_tree(tree, with_parents=True) if not _is_history(entry.path)]
    links = {entry.path: entry.content for entry in entries if entry.kind == LINK}
    kept = {path for name in named for path in _way_to(posixpath.join(subdir, name), links)} | {subdir}
    files = [each for each in entries if each.kind != PARENT and (each.path in kept or is_wanted(each.path))]
    folders = {
        folder for path in {posixpath.dirname(each.path) for each in files} for folder in _down_to(path)
    }
    return blobs.add_tree(
        [*files, *(each for each in entries if each.kind == PARENT and each.path in folders)]
    )


def digest_of_files(blobs: Blobs, tree: str, subdir: str, snapshot: str | None = None) -> str:
    """A digest of a tree's files, made like `Snapshot.content`. `snapshot` is the tree that it is part of."""
    listing = (
        next((each for each in blobs.read_tree(snapshot) if each.path == UNTRACKED), None)
        if snapshot
        else None
    )
    untracked = set(json.loads(blobs.read(listing.content))) if listing else set()
    return content_digest(files_of(blobs, tree, subdir), subdir, untracked)


def _is_history(path: str) -> bool:
    return "/.git/" in f"/{path}/"


def _down_to(path: str) -> list[str]:
    """`a`, `a/b` and `a/b/c` for `a/b/c`."""
    parts = path.split("/")
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]


def _way_to(path: str, links: dict[str, str]) -> Iterator[str]:
    """The links that a path leads through, and the file at its end."""
    path = posixpath.normpath(path)
    for _ in range(_MOST_LINKS):
        if not (link := next((start for start in _down_to(path) if start in links), None)):
            break
        yield link
        path = posixpath.normpath(posixpath.join(posixpath.dirname(link), links[link]) + path[len(link) :])
    yield path
