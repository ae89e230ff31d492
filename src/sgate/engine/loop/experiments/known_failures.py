"""Remembers failures that came and went, and recalls those that a change cannot have caused."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.find_base import UNREADABLE, difference_from, run_history, same_file
from sgate.model.experiments import Footprint, KnownFailure, OutsideFailure
from sgate.model.revision import Revision
from sgate.model.run import JobRun, Run
from sgate.model.trigger import TriggerKind
from sgate.source.ancestry import USUAL_DEFAULTS, fork_point
from sgate.source.changed_lines import changed_between, changed_lines
from sgate.source.git import Repository

_KEPT_S = 30 * 86400
_MOST_LINES = 50_000  # a larger change is not kept, and so vouches for no other
_MOST_RUNS = 50  # for one test


def remember(
    context: RunContext,
    job: JobRun,
    revision: Revision,
    base_tree: str | None,
    failures: Sequence[KnownFailure],
) -> None:
    """Store a job's intermittent failures, with the footprint of the change on which they were seen.

    Nothing is learnt from an outsider's run.
    """
    run, store = context.state.run, context.store
    failures = [each for each in failures if revision.base or not each.at_base]
    if run.of_outsider or not revision.tested or not failures:
        return
    footprint = Footprint(revision.base or revision.tested)
    with contextlib.suppress(*UNREADABLE), run_history(context) as repository:
        footprint = _Change(context, repository, revision, base_tree if revision.base else None).footprint()
    with store.transaction():
        store.failures.forget_before(context.clock() - _KEPT_S)
        store.failures.add(run, job.name, footprint, failures)


def recall(
    context: RunContext, job: JobRun, revision: Revision, base_tree: str | None, tests: Collection[str]
) -> dict[str, tuple[OutsideFailure, ...]]:
    """For each test, its stored failures on sources that hold nothing of this change, the newest first.

    Without a base nobody knows where the change begins, so nothing lies outside it.
    """
    run, store, since = context.state.run, context.store, context.clock() - _KEPT_S
    seen = {test: found for test in tests if (found := store.failures.of_test(run, job.name, test, since))}
    if not (base := revision.base) or not seen:
        return {}
    with contextlib.suppress(*UNREADABLE), run_history(context) as repository:
        change = _Change(context, repository, revision, base_tree)

        @cache
        def where_failed(run_id: int, at_base: bool) -> str | None:
            other, footprint = store.runs.find(run_id), store.failures.footprint(run_id, job.name)
            is_alike = same_file(run, other) and other.speaks_for(run)
            if footprint and is_alike and change.is_apart_from(other, footprint, at_base):
                return _where(other, footprint, at_base, base)
            return None

        recalled: dict[str, list[OutsideFailure]] = defaultdict(list)
        for test, found in seen.items():
            for run_id, failure in found[:_MOST_RUNS]:
                if where := where_failed(run_id, failure.at_base):
                    recalled[test].append(OutsideFailure(failure.symptom, run_id, where))
        return {test: tuple(dict.fromkeys(failures)) for test, failures in recalled.items()}
    return {}


class _Change:
    """What a revision holds beyond its base: commits, paths and lines."""

    def __init__(
        self, context: RunContext, repository: Repository, revision: Revision, base_tree: str | None
    ) -> None:
        self._revision, self._branch, self._repository = revision, context.state.run.branch, repository
        self._base = base = revision.base or revision.tested
        self._commits = repository.git("rev-list", f"{base}..{revision.tested}").split()
        self._paths: frozenset[str] = frozenset()
        self._lines: frozenset[str] | None = None  # hashes of the changed lines; None if they are not known
        home, snapshot = context.store.home, revision.snapshot
        if revision.is_exactly(base):
            self._lines = frozenset()
        elif snapshot and (difference := difference_from(home, snapshot, base, base_tree)):
            self._paths, self._lines = difference.paths, changed_lines(difference)

    def footprint(self) -> Footprint:
        lines = None if self._lines is None or len(self._lines) > _MOST_LINES else tuple(sorted(self._lines))
        return Footprint(self._base, tuple(self._commits), lines)

    def is_apart_from(self, other: Run, footprint: Footprint, at_base: bool) -> bool:
        """Whether the source that failed in another run is known to hold nothing of this change."""
        own = self._revision.snapshot
        if at_base:
            footprint = Footprint(footprint.base, (), ())
        commit = footprint.base if at_base else other.revision.tested
        if commit == self._revision.tested and not self._lines:
            return False
        if not at_base and own and other.snapshot.content == own.content and self._lines != frozenset():
            return False
        clean = not other.revision.dirty or (footprint.lines == () and commit == footprint.base)
        if clean and self._repository.is_ancestor(commit, self._base):
            return True
        if not at_base and other.branch and other.branch == self._branch:
            return False
        if self._lines is None or footprint.lines is None or footprint.commits is None:
            return False
        return (
            self._lines.isdisjoint(footprint.lines)
            and set(self._commits).isdisjoint(footprint.commits)
            and self._is_absent_from(footprint.base, self._lines)
        )

    def _is_absent_from(self, commit: str, lines: frozenset[str]) -> bool:
        """Whether a commit is known to lack these lines, which may have been merged or squashed into it.

        For a commit of another project that cannot be known.
        """
        repository = self._repository
        fork = fork_point(repository, self._revision.tested, [commit])
        if not fork or not repository.is_ancestor(fork, self._base):
            return False
        try:
            return lines.isdisjoint(changed_between(repository, fork, commit, self._paths))
        except UNREADABLE:  # a partial clone lacks the files
            return False


def _where(other: Run, footprint: Footprint, at_base: bool, base: str) -> str:
    """A phrase for where another run saw a failure, such as "on main"."""
    if at_base or not other.branch:
        commit = footprint.base if at_base else other.revision.tested
        return "at the base" if commit == base else f"at commit {commit[:10]}"
    merged = other.branch in USUAL_DEFAULTS or other.trigger.kind in (TriggerKind.MERGE, TriggerKind.SCHEDULE)
    return f"on {other.branch}" if merged else f"on the branch {other.branch}"
