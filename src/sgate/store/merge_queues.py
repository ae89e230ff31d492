"""Where merge queues are stored: one record for each repository and base branch."""

from __future__ import annotations

from sgate.model.merge_queue import MergeQueue
from sgate.store.bot import RecordKind
from sgate.store.database import Database

MERGE_QUEUES = RecordKind("merge queue", MergeQueue)  # by the base branch's name


def all_queues(database: Database) -> list[MergeQueue]:
    """The queues of all repositories, those with work to do first."""
    sql = "SELECT kind, key, record FROM bot_records WHERE kind = ? ORDER BY live DESC, repo, key"
    return database.records(MergeQueue, sql, MERGE_QUEUES.name)
