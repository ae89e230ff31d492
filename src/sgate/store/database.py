"""The SQLite connection: transactions, taking turns between threads, and migration."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from sgate.model.errors import InputError, SgateError
from sgate.protocol import codec, private
from sgate.store.schema import MIGRATIONS, OLDEST_FORMAT

T = TypeVar("T")
_BUSY_TIMEOUT_S = 120
# SQLite waits for a lock by sleeping, which starves some of many threads. So they queue here instead.
_QUEUES: dict[Path, threading.RLock] = {}
_BACKGROUND_QUEUES: dict[Path, threading.RLock] = {}


class Database:
    """One thread's connection to the database file, which it creates or migrates if need be.

    It keeps SQLite's rollback journal: WAL needs shared memory, which a home on NFS does not give.
    """

    def __init__(self, path: Path, background: bool = False) -> None:
        """Opens the file. A `background` connection gives way to the others.

        Only one such connection joins the queue at a time, so a person's request waits for one at most.
        """
        self._path = path
        self._queue = _QUEUES.setdefault(path, threading.RLock())
        outer_queues = _BACKGROUND_QUEUES if background else _QUEUES
        self._outer_queue = outer_queues.setdefault(path, threading.RLock())
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its journal the same mode. Closing the file would end another thread's lock on it.
        if not os.path.exists(path):
            with self._queue, contextlib.suppress(OSError):
                open(path, "xb", opener=private.opener).close()
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None)
        if self._version() != len(MIGRATIONS):
            self._migrate()

    def execute(self, sql: str, *values: object) -> list[Any]:
        """Runs one statement, and returns all its rows."""
        with self._outer_queue, self._queue, self._explained():
            return self._connection.execute(sql, _storable(values)).fetchall()

    def records(self, kind: type[T], sql: str, *values: object) -> list[T]:
        """Runs a query for one `record` column, and decodes each row."""
        return [codec.loads(kind, record) for (record,) in self.execute(sql, *values)]

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, map(_storable, rows))

    @contextlib.contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Commits the block as a whole, or rolls it back. Inside another transaction, it joins that one.

        A writer takes its lock first, since SQLite fails at once on an upgrade that must wait.
        """
        if self._connection.in_transaction:
            yield
            return
        with self._outer_queue, self._queue:
            self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._explained(), self._connection:
                yield

    def close(self) -> None:
        self._connection.close()

    def _version(self) -> int:
        return int(self.execute("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        with self.transaction():
            version = self._version()
            if version > len(MIGRATIONS):
                raise InputError(
                    f"{self._path} was written by a newer sgate (format {version}; this one reads up to "
                    f"{len(MIGRATIONS)}). Upgrade sgate, or set SGATE_HOME to another folder."
                )
            if 0 < version < OLDEST_FORMAT:
                raise InputError(
                    f"{self._path} has format {version}, from a build before the first release. This sgate "
                    f"upgrades only format {OLDEST_FORMAT} and later. Set SGATE_HOME to another folder, "
                    "to start without its runs and history."
                )
            for migration in MIGRATIONS[version:]:
                for statement in migration:
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns an error of the file or its disk into a message. An error in the SQL stays a traceback."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            raise SgateError(
                f"{self._path}: {error}. Check its disk and permissions, or set SGATE_HOME. "
                "Submitted jobs go on, and `sgate resume` picks them up."
            ) from None


class Tables:
    """The base of each class that reads and writes a group of tables."""

    def __init__(self, database: Database) -> None:
        self._database = database


def _storable(values: Sequence[object]) -> list[object]:
    """The values with invalid Unicode escaped.

    Names of branches, files and tests need not be valid Unicode, but SQLite's text must be.
    """
    return [
        value.encode(errors="backslashreplace").decode()
        if isinstance(value, str) and not value.isascii()
        else value
        for value in values
    ]
