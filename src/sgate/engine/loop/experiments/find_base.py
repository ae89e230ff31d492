"""Finds the commit that experiments compare with. It must lie outside the change."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.engine.loop.context import RunContext
from sgate.model.errors import SgateError
from sgate.model.revision import Snapshot
from sgate.model.run import Run
from sgate.model.trigger import TriggerKind
from sgate.protocol.blobs import Blobs
from sgate.source.ancestry import default_branch, fork_point, history_of
from sgate.source.git import Repository
from sgate.source.snapshot.take import snapshot_commit
from sgate.source.trees import TreeDiff
from sgate.store.home import Home

UNREADABLE = (SgateError, OSError, ValueError)  # a checkout, a snapshot or git itself is gone or damaged

_MOST_COMMITS, _MOST_RUNS, _MOST_DIRTY_RUNS = 5000, 500, 3
_CODE = (".py", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".sh", ".rs", ".go", ".f90")


def find_base(context: RunContext, job: str) -> str | None:
    run = context.state.run
    if run.base:
        return _before_itself(context, job) or run.base.commit
    if not run.snapshot.commit or run.trigger.kind is TriggerKind.PULL_REQUEST:
        return None
    try:
        with history_of(Blobs(context.store.home.work.blobs), run.snapshot.tree) as repository:
            if run.trigger.kind is TriggerKind.MERGE:
                return _last_passed(context, repository, job, run.snapshot.commit)
            return _of_checkout(context, repository, job)
    except UNREADABLE:
        return None


def difference_from(home: Home, snapshot: Snapshot, commit: str, tree: str | None = None) -> TreeDiff | None:
    """How a snapshot differs from a commit, whose `tree` may be at hand. None if that cannot be known."""
    blobs = Blobs(home.work.blobs)
    try:
        tree = tree or snapshot_commit(Path(snapshot.root), commit, blobs, home.digests).tree
        return TreeDiff(blobs, tree, snapshot.tree)
    except UNREADABLE:
        return None


def _before_itself(context: RunContext, job: str) -> str | None:
    """For a run that is given its own commit as the base, as after a push: it must not vouch for itself."""
    run, home = context.state.run, context.store.home
    if not run.base or run.base.commit != run.snapshot.commit:
        return None
    uncommitted = difference_from(home, run.snapshot, run.snapshot.commit) if run.snapshot.dirty else None
    if uncommitted and (_edits_tracked(uncommitted) or _adds_code(uncommitted)):
        return None
    try:
        with history_of(Blobs(home.work.blobs), run.snapshot.tree) as repository:
            return _last_passed(context, repository, job, run.snapshot.commit)
    except UNREADABLE:
        return None


def differ_only_in_strays(home: Home, one: Snapshot, other: Snapshot) -> bool:
    """Such as the log of an earlier run, which git does not track."""
    if not one.commit or one.commit != other.commit or not (own := difference_from(home, one, one.commit)):
        return False
    try:
        paths = TreeDiff(Blobs(home.work.blobs), other.tree, one.tree).paths
    except UNREADABLE:
        return False
    return not any(path in own.old.entries or path.endswith(_CODE) for path in paths)


def _of_checkout(context: RunContext, repository: Repository, job: str) -> str | None:
    snapshot = context.state.run.snapshot
    if not (default := default_branch(repository)):
        return None
    head = snapshot.commit
    local = fork_point(repository, head, filter(None, [default.local]))
    fork = fork_point(repository, head, default.published) if default.published else local
    if fork != head:
        # Commits that were never pushed may be the change's own, unless the job has passed on them.
        passed = _last_passed(context, repository, job, local) if local and local != fork else None
        return passed if passed and (not fork or repository.is_ancestor(fork, passed)) else fork
    uncommitted = difference_from(context.store.home, snapshot, head) if snapshot.dirty else None
    if uncommitted and _edits_tracked(uncommitted):
        return head
    passed = _last_passed(context, repository, job, head)
    return passed or (head if uncommitted and _adds_code(uncommitted) else None)


def _last_passed(context: RunContext, repository: Repository, job: str, newest: str) -> str | None:
    """Never the run's own commit, nor one of the branch that brought it: that branch is the change."""
    run = context.state.run
    line = repository.git("rev-list", "--first-parent", f"--max-count={_MOST_COMMITS}", newest).split()
    places = {commit: place for place, commit in enumerate(line) if commit != run.snapshot.commit}
    passes = [
        each for each in context.store.failures.runs_that_passed(run, job, _MOST_RUNS) if same_file(run, each)
    ]
    merged = {each.branch for each in passes if each.snapshot.commit == run.snapshot.commit}
    merged -= {run.branch, None}
    earlier = [
        each.snapshot for each in passes if each.snapshot.commit in places and each.branch not in merged
    ]
    tried = 0
    for snapshot in sorted(earlier, key=lambda each: (places[each.commit], each.dirty)):
        if not snapshot.dirty:
            return snapshot.commit
        if (tried := tried + 1) <= _MOST_DIRTY_RUNS:
            strays = difference_from(context.store.home, snapshot, snapshot.commit)
            if strays and not _edits_tracked(strays) and not _adds_code(strays):
                return snapshot.commit
    return None


def same_file(run: Run, other: Run) -> bool:
    """Two pipelines of one repository may have one name."""
    return os.path.relpath(run.path, run.snapshot.root) == os.path.relpath(other.path, other.snapshot.root)


def _edits_tracked(uncommitted: TreeDiff) -> bool:
    return any(path in uncommitted.old.entries for path in uncommitted.paths)


def _adds_code(uncommitted: TreeDiff) -> bool:
    """Beside tracked files. Other untracked files are taken for strays: reports, notes, build folders."""
    folders = {os.path.dirname(path) for path in uncommitted.old.entries}
    return any(path.endswith(_CODE) and os.path.dirname(path) in folders for path in uncommitted.paths)
