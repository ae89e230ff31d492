"""The bot's tables for one repository: pull requests, the inbox, run requests, follow-ups and the outbox.

Run requests are in the table `bot_orders`, and follow-ups in `bot_chores`.
"""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from sgate.model.bot import Followup, Message, RunRequest, SeenPull, Urgency
from sgate.model.errors import DamagedRecord
from sgate.model.forge import Comment
from sgate.protocol import codec
from sgate.protocol.backoff import back_off_s
from sgate.store.database import Database

T = TypeVar("T")
_FIRST_GAP_S, _LONGEST_GAP_S = 2, 300  # between two edits that only show progress
_TRIES_A_TURN = 3  # then a failing message lets the others of its lane pass


class BotStore:
    """All that the bot has stored about one repository."""

    def __init__(self, database: Database, repo: str) -> None:
        self.marks = Marks(database, repo)
        self.pulls = Pulls(database, repo)
        self.inbox = Inbox(database, repo)
        self.requests = RunRequests(database, repo)
        self.followups = Followups(database, repo)
        self.outbox = Outbox(database, repo)
        self._database, self._repo = database, repo

    def records(self, kind: RecordKind[T]) -> KeyedRecords[T]:
        return KeyedRecords(self._database, self._repo, kind)


class RepoTable:
    """One repository's rows of a table. The repository is the first parameter of each statement."""

    def __init__(self, database: Database, repo: str) -> None:
        self._database, self._repo = database, repo

    def _execute(self, sql: str, *values: object) -> list[Any]:
        return self._database.execute(sql, self._repo, *values)

    def _column(self, sql: str, *values: object) -> list[Any]:
        return [value for (value,) in self._execute(sql, *values)]

    def _records(self, kind: type[T], sql: str, *values: object) -> list[T]:
        return self._database.records(kind, sql, self._repo, *values)


class Marks(RepoTable):
    """Named values that record how far the bot has got, such as the time of the last comment that it read."""

    def get(self, name: str) -> str | None:
        rows = self._execute("SELECT value FROM bot_marks WHERE repo = ? AND name = ?", name)
        return rows[0][0] if rows else None

    def number(self, name: str) -> float | None:
        """A mark that is a number. None if it is missing or damaged."""
        if (text := self.get(name)) is not None and not re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(text)):
            self._database.note_damage(f"the bot's mark {name!r}")
            return None
        return None if text is None else float(text)

    def set(self, name: str, value: object) -> None:
        self._execute("INSERT OR REPLACE INTO bot_marks VALUES (?, ?, ?)", name, str(value))

    def count(self, name: str) -> int:
        """Add one to a counter, and return it."""
        known = self.number(name) if self.get(name) is not None else 0
        number = int(time.time() if known is None else known) + 1  # after damage, above any earlier count
        self.set(name, number)
        return number


class Pulls(RepoTable):
    """The pull requests as the bot last saw them, and who has pushed to them."""

    def get(self, number: int) -> SeenPull | None:
        found = self._records(
            SeenPull,
            "SELECT 'pull request', number, record FROM bot_pulls WHERE repo = ? AND number = ?",
            number,
        )
        return found[0] if found else None

    def open(self) -> list[SeenPull]:
        return self._records(
            SeenPull, "SELECT 'pull request', number, record FROM bot_pulls WHERE repo = ? AND open"
        )

    def open_at(self, commit: str) -> list[SeenPull]:
        sql = "SELECT 'pull request', number, record FROM bot_pulls WHERE repo = ? AND open AND head = ?"
        return self._records(SeenPull, sql, commit)

    def save(self, pull: SeenPull) -> None:
        sql = "INSERT OR REPLACE INTO bot_pulls VALUES (?, ?, ?, ?, ?)"
        self._execute(sql, pull.number, pull.head.commit, pull.open, codec.seal(pull))

    def add_pusher(self, number: int, login: str) -> None:
        self._execute("INSERT OR IGNORE INTO bot_pushers VALUES (?, ?, ?)", number, login)

    def pushers(self, number: int) -> list[str]:
        return self._column("SELECT login FROM bot_pushers WHERE repo = ? AND pull = ?", number)


class Inbox(RepoTable):
    """Every comment that the bot has seen. One with a command keeps its text until it is handled."""

    def has(self, comment_id: int) -> bool:
        return bool(self._execute("SELECT 1 FROM bot_inbox WHERE repo = ? AND id = ?", comment_id))

    def add(self, comment: Comment, has_command: bool) -> None:
        record = codec.seal(comment) if has_command else None
        sql = "INSERT OR IGNORE INTO bot_inbox VALUES (?, ?, ?, ?)"
        self._execute(sql, comment.id, comment.number, record)

    def waiting(self, number: int) -> list[Comment]:
        sql = """SELECT 'comment', id, record FROM bot_inbox
            WHERE repo = ? AND pull = ? AND record IS NOT NULL ORDER BY id"""
        return self._records(Comment, sql, number)

    def waiting_pulls(self) -> list[int]:
        return self._column("SELECT DISTINCT pull FROM bot_inbox WHERE repo = ? AND record IS NOT NULL")

    def handled(self, comment_id: int) -> None:
        self._execute("UPDATE bot_inbox SET record = NULL WHERE repo = ? AND id = ?", comment_id)


class RunRequests(RepoTable):
    """The run requests, listed oldest first.

    A request is unsettled until all that it has to say is in the outbox.
    """

    def add(self, request: RunRequest) -> RunRequest:
        """Store a new request, and return it with its id."""
        sql = "INSERT INTO bot_orders (repo, key, pull, head, unsettled, record) VALUES (?, ?, ?, ?, 1, '')"
        self._execute(sql, request.key, request.pull, request.head)
        [request_id] = self._column("SELECT id FROM bot_orders WHERE repo = ? AND key = ?", request.key)
        request = replace(request, id=request_id)
        self.save(request)
        return request

    def save(self, request: RunRequest, settled: bool = False) -> None:
        sql = "UPDATE bot_orders SET record = ?2, unsettled = ?3 WHERE repo = ?1 AND id = ?4"
        self._execute(sql, codec.seal(request), not settled, request.id)

    def get(self, request_id: int) -> RunRequest:
        if not (found := self._where("id = ?", request_id)):
            raise DamagedRecord(f"The record of run request {request_id} is damaged. Comment /bot run.")
        return found[0]

    def of_pull(self, number: int) -> list[RunRequest]:
        return self._where("pull = ?", number)

    def on_commit(self, commit: str) -> list[RunRequest]:
        return self._where("head = ?", commit)

    def unsettled(self) -> list[RunRequest]:
        return self._where("unsettled")

    def _where(self, condition: str, *values: object) -> list[RunRequest]:
        """The requests, less any that ended before a damaged one: that may have been a newer failure."""
        sql = f"SELECT id, unsettled, record FROM bot_orders WHERE repo = ? AND {condition} ORDER BY id"
        found: list[tuple[RunRequest, bool]] = []
        for request_id, unsettled, record in self._execute(sql, *values):
            if request := self._database.decode(RunRequest, record, f"run request {request_id}"):
                found.append((request, unsettled))
            else:
                found = [each for each in found if each[1]]
        return [request for request, _ in found]


class Followups(RepoTable):
    """The follow-ups. One that is done keeps its key, so that it is never added again."""

    def add(self, followup: Followup) -> bool:
        """Store a follow-up unless its key is known, and return whether it was new."""
        if self._execute("SELECT 1 FROM bot_chores WHERE repo = ? AND key = ?", followup.key):
            return False
        self._execute("INSERT INTO bot_chores VALUES (?, ?, ?)", followup.key, codec.seal(followup))
        return True

    def undone(self) -> list[Followup]:
        return self._records(
            Followup, "SELECT 'follow-up', key, record FROM bot_chores WHERE repo = ? AND record IS NOT NULL"
        )

    def done(self, key: str) -> None:
        self._execute("UPDATE bot_chores SET record = NULL WHERE repo = ? AND key = ?", key)


@dataclass(frozen=True)
class RecordKind(Generic[T]):
    """A kind of record that is found by its key alone."""

    name: str  # it is stored, so it never changes
    type: type[T]


class KeyedRecords(RepoTable, Generic[T]):
    """The records of one kind, in the order of their first saving. One is live while it calls for work."""

    def __init__(self, database: Database, repo: str, kind: RecordKind[T]) -> None:
        super().__init__(database, repo)
        self._kind = kind

    def get(self, key: str) -> T | None:
        return next(iter(self._where("key = ?", key)), None)

    def live(self) -> list[T]:
        return self._where("live")

    def save(self, key: str, record: T, live: bool = True) -> None:
        sql = """INSERT INTO bot_records VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (repo, kind, key) DO UPDATE SET live = ?4, record = ?5"""
        self._execute(sql, self._kind.name, key, live, codec.seal(record))

    def _where(self, condition: str, *values: object) -> list[T]:
        sql = f"SELECT kind, key, record FROM bot_records WHERE repo = ? AND kind = ? AND {condition}"
        return self._records(self._kind.type, f"{sql} ORDER BY rowid", self._kind.name, *values)


@dataclass(frozen=True)
class Unsent:
    """A message in the outbox whose latest version the forge does not have yet."""

    key: str
    version: int
    due: float
    tries: int  # if any, the forge may have taken one without an answer
    comment: int | None  # its id, once it is posted
    urgency: int
    message: Message


class Outbox(RepoTable):
    """The messages for the forge, each under a key. Only a key's latest version is sent.

    A lane holds the messages of one pull request, or of the default branch. They are sent one at a time, so
    none overtakes an older one with its key.
    """

    def has(self, key: str) -> bool:
        return bool(self._execute("SELECT 1 FROM bot_outbox WHERE repo = ? AND key = ?", key))

    def put(
        self, key: str, message: Message, urgency: Urgency, due: float, rank: int = 0, progress: bool = False
    ) -> int | None:
        """Store a message, and return its lane; None if there is nothing new to send.

        A message never replaces one of a higher rank. Edits that only show `progress` come ever more seldom.
        """
        record = codec.dumps(message)
        columns = "lane, rank, record, due, urgency, sends, sent"
        if not (rows := self._execute(f"SELECT {columns} FROM bot_outbox WHERE repo = ? AND key = ?", key)):
            sql = """INSERT INTO bot_outbox (repo, key, lane, rank, urgency, version, due, record)
                VALUES (?, ?, ?, ?, ?, 1, ?, ?)"""
            self._execute(sql, key, message.lane, rank, urgency.value, due, record)
            return message.lane
        [(lane, old_rank, old_record, old_due, old_urgency, sends, sent)] = rows
        if rank < old_rank or (rank, record) == (old_rank, old_record):
            return None
        if progress:
            due = max(due, min(sent, due) + back_off_s(sends - 1, _FIRST_GAP_S, _LONGEST_GAP_S, factor=1.5))
            urgency = Urgency(old_urgency) if old_due else Urgency.PROGRESS  # it may hold unsent news
        self._execute(
            """UPDATE bot_outbox SET rank = ?3, urgency = ?4, due = ?5, record = ?6, version = version + 1
            WHERE repo = ?1 AND key = ?2""",
            *(key, rank, urgency.value, min(due, old_due or due), record),
        )
        return int(lane)

    def next(self, lane: int, now: float, spare_at: float = 0) -> Unsent | None:
        """The lane's most urgent message that is due, or else the next to become due.

        Those that keep failing go last. Progress and the jobs' statuses are not due before `spare_at`.
        """
        rows = self._execute(
            """SELECT key, version, max(due, ?5 * (urgency IN (?6, ?7))) AS ready,
            tries, comment, urgency, record FROM bot_outbox WHERE repo = ?1 AND lane = ?2 AND due IS NOT NULL
            ORDER BY max(ready, ?3), tries / ?4, urgency, due LIMIT 1""",
            *(lane, now, _TRIES_A_TURN, spare_at, Urgency.PROGRESS.value, Urgency.JOB.value),
        )
        if not rows:
            return None
        key, version, due, tries, comment, urgency, record = rows[0]
        if message := self._database.decode(Message, record, f"the message {key}"):
            return Unsent(key, version, due, tries, comment, urgency, message)
        self._execute("UPDATE bot_outbox SET due = NULL WHERE repo = ? AND key = ?", key)
        return self.next(lane, now, spare_at)

    def sent(self, unsent: Unsent, comment: int | None, now: float) -> None:
        """Record that a version was sent. If a newer one has come meanwhile, that stays due."""
        self._execute(
            """UPDATE bot_outbox SET comment = ?3, sent = ?4, sends = sends + 1, tries = 0,
            due = CASE WHEN version = ?5 THEN NULL ELSE due END WHERE repo = ?1 AND key = ?2""",
            *(unsent.key, comment, now, unsent.version),
        )

    def failed(self, unsent: Unsent, due: float | None) -> None:
        """Record a failed try, and when to try again. None gives this version up."""
        self._execute(
            """UPDATE bot_outbox SET tries = tries + 1,
            due = coalesce(?4, CASE WHEN version != ?3 THEN due END) WHERE repo = ?1 AND key = ?2""",
            *(unsent.key, unsent.version, due),
        )

    def resume(self) -> list[int]:
        """Make all unsent messages due after a restart, and return their lanes.

        Each counts as tried, since the earlier process may have died while sending it.
        """
        self._execute("UPDATE bot_outbox SET tries = 1, due = 1 WHERE repo = ? AND due IS NOT NULL")
        return self._column("SELECT DISTINCT lane FROM bot_outbox WHERE repo = ? AND due IS NOT NULL")
