"""Rebuilds a database that has damaged pages, from every row that can still be read."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sgate.protocol import private
from sgate.store.schema import MIGRATIONS

_MOST_MISSES = 20_000  # unreadable row numbers in a row, after which the rest of a table is given up
_COUNT_TESTS_ANEW = ("DELETE FROM counted_tests", "DELETE FROM test_totals", "UPDATE runs SET summarised = 0")
# What makes the loss of a table's rows safe: none may have been the failure that outweighs an older pass.
_AFTER_LOSS = {
    "jobs": ("UPDATE jobs SET reuse_key = NULL",),
    "attempts": ("UPDATE jobs SET reuse_key = NULL",),
    "runs": ("UPDATE jobs SET reuse_key = NULL",),
    "bot_orders": ("DELETE FROM bot_orders WHERE NOT unsettled", "UPDATE bot_outbox SET rank = 0"),
    **dict.fromkeys(("test_results", "counted_tests", "test_totals"), _COUNT_TESTS_ANEW),
}
_LAST_RUN = """SELECT max(id) FROM (SELECT max(id) AS id FROM runs UNION SELECT max(run) FROM jobs
    UNION SELECT ? UNION SELECT 0) WHERE typeof(id) = 'integer' AND id < 1e7"""


def repair(path: Path, copy: Path, connect: Callable[[], sqlite3.Connection]) -> list[str] | None:
    """Rebuilds the file in place, after saving it as `copy`. Returns the tables that lost rows.

    None means that it was sound, as when another process has just repaired it. Others may keep it open.
    """
    with contextlib.closing(connect()) as damaged, contextlib.closing(sqlite3.connect("")) as rebuilt:
        damaged.execute("PRAGMA writable_schema = ON")  # else a file that was cut short cannot be read at all
        damaged.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the next lock until it is closed
        damaged.execute("BEGIN EXCLUSIVE")
        damaged.execute("COMMIT")
        [(version,)] = damaged.execute("PRAGMA user_version")
        if version != len(MIGRATIONS):
            raise sqlite3.DatabaseError("it is damaged, and has another release's format")
        with contextlib.suppress(sqlite3.DatabaseError):
            if damaged.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]:
                return None
        open(copy, "wb", opener=private.opener).close()
        with contextlib.closing(sqlite3.connect(copy)) as saved:
            damaged.backup(saved)  # opening the file itself would end this process's locks on it
        lost = _fill(rebuilt, damaged, _last_run_folder(path.parent / "runs"))
        rebuilt.execute(f"PRAGMA user_version = {version}")
        rebuilt.commit()
        rebuilt.backup(damaged)
    return lost


def _fill(rebuilt: sqlite3.Connection, damaged: sqlite3.Connection, last_run: int) -> list[str]:
    for statement in (each for migration in MIGRATIONS for each in migration):
        rebuilt.execute(statement)
    lost = []
    sql = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name != 'sqlite_sequence'"
    for table, definition in rebuilt.execute(sql).fetchall():
        columns = rebuilt.execute(f"PRAGMA table_info({table})").fetchall()
        key = [column[1] for column in sorted(columns, key=lambda column: column[5]) if column[5]]
        rows = (
            _from_both_ends(damaged, table, key)
            if "WITHOUT ROWID" in definition
            else _one_by_one(damaged, table)
        )
        is_whole = True
        for row in rows:
            try:
                rebuilt.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(columns))})", row)
            except sqlite3.Error:  # also the empty row that stands for a loss
                is_whole = False
        lost += [table] * (not is_whole)
    for statement in (each for table in lost for each in _AFTER_LOSS.get(table, ())):
        rebuilt.execute(statement)
    with contextlib.suppress(sqlite3.DatabaseError, TypeError):
        last_run = max([last_run, *(last for (last,) in damaged.execute("SELECT seq FROM sqlite_sequence"))])
    # A lost run keeps its number and an empty record, so that it is named, and gc frees its files.
    [(last_run,)] = rebuilt.execute(_LAST_RUN, (last_run if "runs" in lost else 0,))
    rebuilt.executemany(
        """INSERT OR IGNORE INTO runs (id, pipeline, state, created, record, summarised)
        VALUES (?, '', 'error', 0, '', 2)""",
        ((number,) for number in range(1, last_run + 1)),
    )
    return lost


def _one_by_one(database: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """A table's rows, each looked up by itself to get past a damaged page. An empty one stands for a loss."""
    number = misses = 0
    while misses < _MOST_MISSES:
        try:
            sql = f"SELECT rowid, * FROM {table} NOT INDEXED WHERE rowid >= ? ORDER BY rowid LIMIT 1"
            if not (rows := database.execute(sql, (number,)).fetchall()):
                return
            number, misses = max(number, rows[0][0]) + 1, 0
            yield rows[0][1:]
        except (sqlite3.DatabaseError, OverflowError):
            number, misses = number + 1, misses + 1
            yield ()


def _from_both_ends(database: sqlite3.Connection, table: str, key: list[str]) -> Iterator[tuple[Any, ...]]:
    """The rows before the first damaged page and after the last, of a table whose rows have no numbers."""
    for direction in ("ASC", "DESC"):
        order = ", ".join(f"{column} {direction}" for column in key)
        try:
            yield from database.execute(f"SELECT * FROM {table} ORDER BY {order}")
            return
        except sqlite3.DatabaseError:
            yield ()


def _last_run_folder(runs: Path) -> int:
    names = (lease.parent.name for lease in runs.glob("*/lease"))
    return max((int(name) for name in names if name.isdecimal() and len(name) < 8), default=0)
