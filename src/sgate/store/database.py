"""The SQLite connection: transactions, taking turns between threads, and migration."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from sgate.model.errors import MAKE_ROOM, InputError, SgateError, StoreFull, StoreRepaired
from sgate.model.stored_names import stored_name
from sgate.protocol import codec, locks, private
from sgate.protocol.files import NO_ROOM, temporary_beside
from sgate.store.schema import MIGRATIONS, OLDEST_FORMAT

T = TypeVar("T")
_BUSY_TIMEOUT_S = 120
# SQLite waits for a lock by sleeping, which starves some of many threads. So they queue here instead.
_QUEUES: dict[Path, threading.RLock] = {}
_BACKGROUND_QUEUES: dict[Path, threading.RLock] = {}
_TOLD: set[str] = set()
_MALFORMED = "database disk image is malformed"
_OF_THE_DISK = ("database or disk is full", "disk I/O error", "unable to open database", "database is locked")
_PROBE_BYTES = 1 << 16


class Database:
    """One thread's connection to the database file, which it creates or migrates if need be.

    It keeps SQLite's rollback journal: WAL needs shared memory, which a home on NFS does not give.
    """

    def __init__(self, path: Path, background: bool = False) -> None:
        """Opens the file. A `background` connection gives way to the others.

        Only one such connection joins the queue at a time, so a person's request waits for one at most.
        """
        self.path = path
        self._depth = 0  # of `_explained`
        self._queue = _QUEUES.setdefault(path, threading.RLock())
        outer_queues = _BACKGROUND_QUEUES if background else _QUEUES
        self._outer_queue = outer_queues.setdefault(path, threading.RLock())
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its journal the same mode. Closing the file would end another thread's lock on it.
        if not os.path.exists(path):
            with self._queue, contextlib.suppress(OSError):
                open(path, "xb", opener=private.opener).close()
        with self._explained():
            self._connection = self._connect()
        if self._version() != len(MIGRATIONS):
            self._migrate()

    def execute(self, sql: str, *values: object) -> list[Any]:
        """Runs one statement, and returns all its rows."""
        with self._outer_queue, self._queue, self._explained():
            return self._connection.execute(sql, _storable(values)).fetchall()

    def records(self, kind: type[T], sql: str, *values: object) -> list[T]:
        """Runs a query for the columns that name a row, and last its `record`. Leaves damaged ones out."""
        rows = self.execute(sql, *values)
        found = (self.decode(kind, record, " ".join(map(str, name))) for *name, record in rows)
        return [each for each in found if each is not None]

    def decode(self, kind: type[T], record: object, what: str) -> T | None:
        """The value in a record. If that is damaged, the user is told of `what`, and it is None."""
        if isinstance(record, str) and record.isascii():
            with contextlib.suppress(*codec.DAMAGED):
                return codec.loads(kind, record, strict=True)
        self.note_damage(what)
        return None

    def note_damage(self, what: str) -> None:
        """Tells the user of a damaged record, once in this process."""
        if (text := f"{self.path}: the record of {what} is damaged. Going on without it.") not in _TOLD:
            _TOLD.add(text)
            warn(text)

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
                    f"{self.path} was written by a newer sgate (format {version}; this one reads up to "
                    f"{len(MIGRATIONS)}). Upgrade sgate, or set SGATE_HOME to another folder."
                )
            if 0 < version < OLDEST_FORMAT:
                raise InputError(
                    f"{self.path} has format {version}, from a build before the first release. This sgate "
                    f"upgrades only format {OLDEST_FORMAT} and later. Set SGATE_HOME to another folder, "
                    "to start without its runs and history."
                )
            for migration in MIGRATIONS[version:]:
                for statement in migration:
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_S, isolation_level=None)
        connection.text_factory = _text  # else one bad byte would fail a query for all its rows
        return connection

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns an error of the file or its disk into a message. An error in the SQL stays a traceback.

        Inside a transaction that waits until it has been rolled back.
        """
        self._depth += 1
        try:
            yield
        except sqlite3.DatabaseError as error:
            if self._depth > 1 or type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            raise (self._repaired() if str(error) == _MALFORMED else self._explanation(error)) from None
        finally:
            self._depth -= 1

    def _repaired(self) -> SgateError:
        from sgate.store.repair import repair

        copy = self.path.with_name(f"{self.path.name}.damaged")
        try:
            lost = repair(self.path, copy, self._connect)
        except sqlite3.Error as error:
            return self._explanation(error)
        text = f"{self.path} was damaged, and has been rebuilt."
        if lost is not None:
            loss = f"It lost rows of: {', '.join(lost)}." if lost else "No row was lost."
            warn(f"{text} {loss} The damaged file is kept as {copy.name}.")
        return StoreRepaired(text)

    def _explanation(self, error: sqlite3.Error) -> SgateError:
        """The error with its cause and cure. SQLite's words do not tell a quota from a lack of locks."""
        jobs = "Submitted jobs go on, and `sgate resume` picks them up."
        cause = _probe(self.path) if str(error).startswith(_OF_THE_DISK) else None
        if "is full" in str(error) or (cause and cause.errno in NO_ROOM):
            why = cause.strerror if cause else error
            return StoreFull(f"{self.path}: the state folder's disk is full ({why}). {MAKE_ROOM} {jobs}")
        if cause and cause.errno in locks.UNSUPPORTED:
            return SgateError(f"{self.path}: {locks.explain(cause, 'SGATE_HOME')}.")
        if type(error) is sqlite3.DatabaseError:
            cure = "Restore it from a backup, or move it away to start without its runs and history."
            return SgateError(f"{self.path}: {error}. {cure}")
        return SgateError(f"{self.path}: {error}. Check its disk and permissions, or set SGATE_HOME. {jobs}")


def warn(text: str) -> None:
    """Prints on standard error, or in the server's log."""
    import logging  # slow to import

    logging.getLogger("sgate.store").warning("%s", text)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _probe(beside: Path) -> OSError | None:
    """What goes wrong in making, locking and writing a file in the same folder."""
    path = temporary_beside(beside)
    try:
        with open(path, "xb", opener=private.opener) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.write(os.urandom(_PROBE_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return error
    finally:
        with contextlib.suppress(OSError):
            path.unlink()
    return None


class Tables:
    """The base of each class that reads and writes a group of tables."""

    def __init__(self, database: Database) -> None:
        self._database = database


def _storable(values: Sequence[object]) -> list[object]:
    return [stored_name(each) if isinstance(each, str) and not each.isascii() else each for each in values]
