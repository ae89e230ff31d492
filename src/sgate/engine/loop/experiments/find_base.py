"""Finds the base: the commit that experiments compare with. It must lie outside the change."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from pathlib import Path

from sgate.engine.loop.context import RunContext
from sgate.model.errors import SgateError
from sgate.model.revision import Revision, Snapshot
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


def find_base(context: RunContext, revision: Revision, job: str) -> str | None:
    """The commit that a job's failure at this revision is compared with, if there is a fair one.

    A base that the revision names counts, unless it is the tested commit itself. After a merge, and on a
    schedule, it is the last commit that passed the job. A manual run takes the point where its change left
    the default branch.
    """
    kind = context.state.run.trigger.kind
    if revision.base:
        # A run may be given its own commit as the base, as after a push. That must not vouch for itself.
        if revision.base != revision.tested or _is_change(_uncommitted(context, revision)):
            return revision.base
    elif not revision.tested or kind is TriggerKind.PULL_REQUEST:
        return None
    try:
        with run_history(context) as repository:
            if revision.base or kind in (TriggerKind.MERGE, TriggerKind.SCHEDULE):
                return _last_passed(context, repository, revision, job, revision.tested) or revision.base
            return _of_checkout(context, repository, revision, job)
    except UNREADABLE:
        return revision.base


def run_history(context: RunContext) -> AbstractContextManager[Repository]:
    """The git history in the run's snapshot, which outlasts the user's checkout."""
    return history_of(Blobs(context.store.home.work.blobs), context.state.run.snapshot.tree)


def difference_from(home: Home, snapshot: Snapshot, commit: str, tree: str | None = None) -> TreeDiff | None:
    """How a snapshot differs from a commit, whose `tree` may be at hand. None if that cannot be known."""
    blobs = Blobs(home.work.blobs)
    try:
        tree = tree or snapshot_commit(Path(snapshot.root), commit, blobs, home.digests).tree
        return TreeDiff(blobs, tree, snapshot.tree)
    except UNREADABLE:
        return None


def differ_only_in_strays(home: Home, one: Snapshot, other: Snapshot) -> bool:
    """Whether two snapshots of one commit differ only in untracked files that are no code, such as a log."""
    if not one.commit or one.commit != other.commit or not (own := difference_from(home, one, one.commit)):
        return False
    try:
        paths = TreeDiff(Blobs(home.work.blobs), other.tree, one.tree).paths
    except UNREADABLE:
        return False
    return not any(path in own.old.entries or path.endswith(_CODE) for path in paths)


def _of_checkout(context: RunContext, repository: Repository, revision: Revision, job: str) -> str | None:
    """The base of a manual run without `--base`, from its branch and its uncommitted edits."""
    if not (default := default_branch(repository)):
        return None
    head = revision.tested
    local = fork_point(repository, head, filter(None, [default.local]))
    fork = fork_point(repository, head, default.published) if default.published else local
    if fork != head:
        # Commits that were never pushed may be the change's own, unless the job has passed on them.
        passed = _last_passed(context, repository, revision, job, local) if local and local != fork else None
        return passed if passed and (not fork or repository.is_ancestor(fork, passed)) else fork
    uncommitted = _uncommitted(context, revision)
    if uncommitted and _edits_tracked(uncommitted):
        return head
    passed = _last_passed(context, repository, revision, job, head)
    return passed or (head if uncommitted and _adds_code(uncommitted) else None)


def _last_passed(
    context: RunContext, repository: Repository, revision: Revision, job: str, newest: str
) -> str | None:
    """The latest commit, from `newest` back along first parents, on which the job has passed.

    It is never the tested commit, nor one of the branch that brought it: that branch is the change.
    """
    run = context.state.run
    line = repository.git("rev-list", "--first-parent", f"--max-count={_MOST_COMMITS}", newest).split()
    ages = {commit: age for age, commit in enumerate(line) if commit != revision.tested}
    passes = context.store.failures.runs_that_passed(run, job, _MOST_RUNS)
    passes = [other for other in passes if same_file(run, other)]
    merged = {other.branch for other in passes if other.revision.tested == revision.tested}
    merged -= {run.branch, None}
    earlier = [each.revision for each in passes if each.revision.tested in ages and each.branch not in merged]
    tried = 0
    for passed in sorted(earlier, key=lambda each: (ages[each.tested], each.dirty)):
        if not passed.dirty:
            return passed.tested
        if (tried := tried + 1) <= _MOST_DIRTY_RUNS and is_as_committed(context, passed):
            return passed.tested
    return None


def is_as_committed(context: RunContext, revision: Revision) -> bool:
    """Whether a revision is known to be its commit, apart from strays such as a report or `__pycache__`."""
    uncommitted = _uncommitted(context, revision)
    return not revision.dirty or bool(uncommitted and not _is_change(uncommitted))


def same_file(run: Run, other: Run) -> bool:
    """Whether two runs are of the same pipeline file. Two pipelines of one repository may share a name."""
    return os.path.relpath(run.path, run.snapshot.root) == os.path.relpath(other.path, other.snapshot.root)


def _uncommitted(context: RunContext, revision: Revision) -> TreeDiff | None:
    snapshot = revision.snapshot if revision.dirty else None
    return difference_from(context.store.home, snapshot, revision.tested) if snapshot else None


def _is_change(uncommitted: TreeDiff | None) -> bool:
    return bool(uncommitted and (_edits_tracked(uncommitted) or _adds_code(uncommitted)))


def _edits_tracked(uncommitted: TreeDiff) -> bool:
    return any(path in uncommitted.old.entries for path in uncommitted.paths)


def _adds_code(uncommitted: TreeDiff) -> bool:
    """Whether new source files lie beside tracked ones.

    Other untracked files are taken for strays: reports, notes, build folders.
    """
    folders = {os.path.dirname(path) for path in uncommitted.old.entries}
    return any(path.endswith(_CODE) and os.path.dirname(path) in folders for path in uncommitted.paths)
