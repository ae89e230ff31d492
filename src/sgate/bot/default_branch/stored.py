"""The kinds of record of the default branch, and what is left to do of them after a restart."""

from __future__ import annotations

from sgate.bot import tasks
from sgate.model.default_branch import BlamedPull, BotBisection, BranchFailure, BranchHistory
from sgate.store.bot import BotStore, RecordKind

HISTORIES = RecordKind("branch history", BranchHistory)
FAILURES = RecordKind("branch failure", BranchFailure)  # live while it is open, or its end is unannounced
BISECTIONS = RecordKind("bisection", BotBisection)
BLAMED = RecordKind("blamed pull request", BlamedPull)


def open_failures(store: BotStore, branch: str, path: str) -> list[BranchFailure]:
    failures = (each for each in store.records(FAILURES).live() if each.is_open)
    return [each for each in failures if (each.pipeline.branch, each.pipeline.path) == (branch, path)]


def left_undone(store: BotStore) -> list[tasks.SyncFailure | tasks.SyncBisection]:
    failures = [tasks.SyncFailure(each.key) for each in store.records(FAILURES).live()]
    return [*failures, *map(tasks.SyncBisection, checkouts_in_use(store))]


def checkouts_in_use(store: BotStore) -> list[str]:
    """The keys of the bisections that have not ended."""
    return [each.key for each in store.records(BISECTIONS).live()]
