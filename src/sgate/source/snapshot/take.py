"""Takes a snapshot, the source of a run as a tree of blobs, of a work tree or a commit."""

from __future__ import annotations

import bisect
import hashlib
import json
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from sgate.model.job import PIPELINE_FILE
from sgate.model.revision import Snapshot
from sgate.protocol.blobs import FILE, FOLDER, Blobs, TreeEntry
from sgate.protocol.file_times import ranked
from sgate.source.base import require_commit, require_repository
from sgate.source.git import Repository, find_repository
from sgate.source.snapshot.commit import CommitTree
from sgate.source.snapshot.digests import Digests
from sgate.source.snapshot.git_dir import tags_digest
from sgate.source.snapshot.worktree import CheckoutState, WorkTree

UNTRACKED = ".git/sgate-untracked"  # in a snapshot's tree: a JSON list of the files that git does not track


def locate(pipeline_path: Path) -> tuple[Path, str]:
    """For a pipeline file or its folder: the folder to snapshot, and where steps start below it."""
    file = pipeline_path / PIPELINE_FILE if pipeline_path.is_dir() else pipeline_path
    folder = file.parent.resolve()
    repository = _repository_of(folder)
    if not repository:
        return folder, ""
    return repository.top, _subdir(folder, repository.top) if file.name == PIPELINE_FILE else ""


def take_snapshot(
    folder: Path, blobs: Blobs, cache_dir: Path, exclude: Sequence[Path] = (), family: str | None = None
) -> Snapshot:
    """Snapshot the files as they are now. `folder` is where steps start; all of its repository is taken.

    Checkouts of one `family` borrow the same git objects, which are then read only once. Their files all get
    one time, as a commit's do: the order in which git wrote them means nothing.
    """
    folder = folder.resolve()
    repository = _repository_of(folder)
    root = repository.top if repository else folder
    with blobs.look_everywhere().batch() as batch:
        digests = Digests(batch, cache_dir, f"files {family or root}")
        tree = WorkTree(root, digests, [path.resolve() for path in (*exclude, blobs.root, cache_dir)])
        state = CheckoutState()
        if repository:
            state = tree.add_repository(repository)
        else:
            tree.add_plain_root()
        if family:
            return _finish(tree, root, folder, state, [entry._replace(order=0) for entry in tree.files])
        entries = ranked([*tree.files, *tree.parents()])
        return _finish(tree, root, folder, state, entries, tree.untracked)


def snapshot_commit(folder: Path, ref: str, blobs: Blobs, cache_dir: Path, whole: bool = False) -> Snapshot:
    """Snapshot the commit `ref`. The user's work tree and index stay as they are.

    Raises LinkedError if one of its submodules or Git LFS files cannot be had. Those that the user's work
    tree does without are left out here too, unless the commit must be `whole`.
    """
    from sgate.source.linked.find import find_linked  # most runs need no other commit

    repository = require_repository(folder)
    commit = require_commit(repository, ref)
    linked = find_linked(repository, commit, whole)
    with blobs.look_everywhere().batch() as batch:
        tree = CommitTree(Digests(batch, cache_dir, f"commit {repository.top}"))
        tree.add_commit(linked)
        return _finish(tree, repository.top, folder.resolve(), CheckoutState(commit), tree.files)


def _repository_of(folder: Path) -> Repository | None:
    """The repository that a folder belongs to; None also if it only lies in one, as when it is ignored."""
    repository = find_repository(folder)
    if not repository or not (subdir := _subdir(folder, repository.top)):
        return repository
    if repository.top == Path(os.path.expanduser("~")).resolve():  # dotfiles: never ship a whole home unasked
        return repository if repository.git("ls-files", "--", f":(literal){subdir}") else None
    return None if repository.ask("check-ignore", "--", f"./{subdir}") else repository


def _subdir(folder: Path, root: Path) -> str:
    return "/".join(folder.relative_to(root).parts)


def _finish(
    tree: WorkTree | CommitTree,
    root: Path,
    start: Path,
    state: CheckoutState,
    entries: list[TreeEntry],
    untracked: Collection[str] = (),
) -> Snapshot:
    tree.digests.save()
    subdir = _subdir(start, root)
    order = next((entry.order for entry in entries if entry.path == subdir), 0)
    start_folder = [TreeEntry(subdir, FOLDER, 0o755, "", order)] if subdir else []
    # What is made from `.git/HEAD`, such as a version's header, is made again rather than left stale.
    latest = max((entry.order for entry in entries), default=0)
    history = [entry._replace(order=latest and latest + 1) for entry in tree.history]
    by_path = {entry.path: entry for entry in (*entries, *history, *start_folder)}
    if untracked and (head := by_path.get(".git/HEAD")):
        listing = tree.digests.blobs.add_bytes(json.dumps(sorted(untracked)).encode())
        by_path[UNTRACKED] = TreeEntry(UNTRACKED, FILE, 0o644, listing, head.order)
    return Snapshot(
        tree=tree.digests.blobs.add_tree(by_path.values()),
        content=content_digest(tree.files, subdir, untracked),
        root=str(root),
        commit=state.commit,
        branch=state.branch,
        dirty=state.dirty,
        subdir=subdir,
        tags=tags_digest(tree.history, tree.digests.blobs),
    )


def content_digest(files: list[TreeEntry], subdir: str, untracked: Collection[str]) -> str:
    """A digest of the files without their history, by which runs of the same source are recognised.

    Of a mode only the executable bit counts, as in git: the rest depends on the umask. Of a time only its
    side of each untracked file counts, since that file may have been built.
    """
    rows = sorted((entry.path, entry.kind, entry.mode & 0o100, entry.content) for entry in files)
    parts: list[object] = [subdir, rows]
    if built := sorted({entry.order for entry in files if entry.path in untracked}):
        times = (entry.order for entry in sorted(files) if entry.kind != FOLDER)
        parts.append([bisect.bisect_left(built, each) for each in times])
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
