"""Remembers failures that came and went, and recalls those that a change cannot have caused."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from functools import cache

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.find_base import UNREADABLE, difference_from, same_file
from sgate.model.experiments import Footprint, KnownFailure, Recalled
from sgate.model.run import JobRun, Run
from sgate.model.trigger import TriggerKind
from sgate.protocol.blobs import Blobs
from sgate.source.ancestry import USUAL_DEFAULTS, fork_point, history_of
from sgate.source.changed_lines import changed_between, changed_lines
from sgate.source.git import Repository

__all__ = ["Recalled", "recall", "remember"]

_MEMORY_S = 30 * 86400
_MOST_LINES = 50_000  # a larger change is not kept, and so vouches for no other
_MOST_RUNS = 50  # for one test


def remember(
    context: RunContext,
    job: JobRun,
    base_commit: str | None,
    base_tree: str | None,
    failures: Sequence[KnownFailure],
) -> None:
    run, store = context.state.run, context.store
    failures = [each for each in failures if base_commit or not each.at_base]
    if run.of_outsider or not run.snapshot.commit or not failures:
        return
    base = base_commit or run.snapshot.commit
    footprint = Footprint(base)
    with contextlib.suppress(*UNREADABLE), _history(context) as repository:
        footprint = _Change(context, repository, base, base_tree if base_commit else None).footprint()
    with store.transaction():
        store.failures.forget_before(context.clock() - _MEMORY_S)
        store.failures.add(run, job.name, footprint, failures)


def recall(
    context: RunContext, job: JobRun, base_commit: str | None, base_tree: str | None, tests: Collection[str]
) -> dict[str, tuple[Recalled, ...]]:
    """The newest first. Without a base nobody knows where the change begins, so nothing lies outside it."""
    run, store, since = context.state.run, context.store, context.clock() - _MEMORY_S
    seen = {test: found for test in tests if (found := store.failures.of_test(run, job.name, test, since))}
    if not base_commit or not seen:
        return {}
    with contextlib.suppress(*UNREADABLE), _history(context) as repository:
        change = _Change(context, repository, base_commit, base_tree)

        @cache
        def place_of(run_id: int, at_base: bool) -> str | None:
            other, footprint = store.runs.find(run_id), store.failures.footprint(run_id, job.name)
            if footprint and same_file(run, other) and change.is_apart_from(other, footprint, at_base):
                return _place(other, footprint, at_base, base_commit)
            return None

        recalled = {
            test: tuple(
                dict.fromkeys(
                    Recalled(failure.manner, run_id, place)
                    for run_id, failure in found[:_MOST_RUNS]
                    if (place := place_of(run_id, failure.at_base))
                )
            )
            for test, found in seen.items()
        }
        return {test: found for test, found in recalled.items() if found}
    return {}


class _Change:
    """A run's source, less its base."""

    def __init__(self, context: RunContext, repository: Repository, base: str, base_tree: str | None) -> None:
        self._run, self._repository, self._base = context.state.run, repository, base
        snapshot = self._run.snapshot
        self._commits = repository.git("rev-list", f"{base}..{snapshot.commit}").split()
        self._paths: frozenset[str] = frozenset()
        self._lines: frozenset[str] | None = None
        if snapshot.commit == base and not snapshot.dirty:
            self._lines = frozenset()
        elif difference := difference_from(context.store.home, snapshot, base, base_tree):
            self._paths, self._lines = difference.paths, changed_lines(difference)

    def footprint(self) -> Footprint:
        lines = None if self._lines is None or len(self._lines) > _MOST_LINES else tuple(sorted(self._lines))
        return Footprint(self._base, tuple(self._commits), lines)

    def is_apart_from(self, other: Run, footprint: Footprint, at_base: bool) -> bool:
        """Whether the source that failed in another run is known to hold nothing of this change."""
        own = self._run.snapshot
        if at_base:
            footprint = Footprint(footprint.base, (), ())
        commit = footprint.base if at_base else other.snapshot.commit
        if commit == own.commit and not self._lines:
            return False
        if not at_base and other.snapshot.content == own.content and self._lines != frozenset():
            return False
        clean = not other.snapshot.dirty or (footprint.lines == () and commit == footprint.base)
        if clean and self._repository.is_ancestor(commit, self._base):
            return True
        if not at_base and other.branch and other.branch == self._run.branch:
            return False
        if self._lines is None or footprint.lines is None or footprint.commits is None:
            return False
        return (
            self._lines.isdisjoint(footprint.lines)
            and set(self._commits).isdisjoint(footprint.commits)
            and self._is_absent_from(footprint.base, self._lines)
        )

    def _is_absent_from(self, commit: str, lines: frozenset[str]) -> bool:
        """It may have been merged there, or squashed. Another project's commit is unknown here."""
        repository = self._repository
        fork = fork_point(repository, self._run.snapshot.commit, [commit])
        if not fork or not repository.is_ancestor(fork, self._base):
            return False
        try:
            return lines.isdisjoint(changed_between(repository, fork, commit, self._paths))
        except UNREADABLE:  # a partial clone lacks the files
            return False


def _history(context: RunContext) -> contextlib.AbstractContextManager[Repository]:
    return history_of(Blobs(context.store.home.work.blobs), context.state.run.snapshot.tree)


def _place(other: Run, footprint: Footprint, at_base: bool, base: str) -> str:
    if at_base or not other.branch:
        commit = footprint.base if at_base else other.snapshot.commit
        return "at the base" if commit == base else f"at commit {commit[:10]}"
    merged = other.branch in USUAL_DEFAULTS or other.trigger.kind is TriggerKind.MERGE
    return f"on {other.branch}" if merged else f"on the branch {other.branch}"
