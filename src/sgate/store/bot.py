"""What the bot remembers of one repository."""

from __future__ import annotations

from dataclasses import replace

from sgate.model.bot import Followup, RunRequest, SeenPull
from sgate.model.forge import Comment
from sgate.protocol import codec
from sgate.store.bot_outbox import Outbox
from sgate.store.bot_table import Table
from sgate.store.database import Database


class Memory:
    def __init__(self, database: Database, repo: str) -> None:
        self.marks = Marks(database, repo)
        self.pulls = Pulls(database, repo)
        self.inbox = Inbox(database, repo)
        self.orders = Orders(database, repo)
        self.chores = Chores(database, repo)
        self.outbox = Outbox(database, repo)


class Marks(Table):
    """How far the bot has got."""

    def get(self, name: str) -> str | None:
        rows = self._execute("SELECT value FROM bot_marks WHERE repo = ? AND name = ?", name)
        return rows[0][0] if rows else None

    def set(self, name: str, value: object) -> None:
        self._execute("INSERT OR REPLACE INTO bot_marks VALUES (?, ?, ?)", name, str(value))

    def count(self, name: str) -> int:
        """One more each time."""
        number = int(self.get(name) or 0) + 1
        self.set(name, number)
        return number


class Pulls(Table):
    def get(self, number: int) -> SeenPull | None:
        found = self._records(SeenPull, "SELECT record FROM bot_pulls WHERE repo = ? AND number = ?", number)
        return found[0] if found else None

    def open(self) -> list[SeenPull]:
        return self._records(SeenPull, "SELECT record FROM bot_pulls WHERE repo = ? AND open")

    def open_at(self, commit: str) -> list[SeenPull]:
        return self._records(
            SeenPull, "SELECT record FROM bot_pulls WHERE repo = ? AND open AND head = ?", commit
        )

    def save(self, pull: SeenPull) -> None:
        sql = "INSERT OR REPLACE INTO bot_pulls VALUES (?, ?, ?, ?, ?)"
        self._execute(sql, pull.number, pull.head.commit, pull.open, codec.dumps(pull))

    def add_pusher(self, number: int, login: str) -> None:
        self._execute("INSERT OR IGNORE INTO bot_pushers VALUES (?, ?, ?)", number, login)

    def pushers(self, number: int) -> list[str]:
        return self._column("SELECT login FROM bot_pushers WHERE repo = ? AND pull = ?", number)


class Inbox(Table):
    """Every comment that was seen. One with a command keeps its text until that is handled."""

    def has(self, comment_id: int) -> bool:
        return bool(self._execute("SELECT 1 FROM bot_inbox WHERE repo = ? AND id = ?", comment_id))

    def add(self, comment: Comment, has_command: bool) -> None:
        record = codec.dumps(comment) if has_command else None
        self._execute(
            "INSERT OR IGNORE INTO bot_inbox VALUES (?, ?, ?, ?)", comment.id, comment.number, record
        )

    def waiting(self, number: int) -> list[Comment]:
        sql = "SELECT record FROM bot_inbox WHERE repo = ? AND pull = ? AND record IS NOT NULL ORDER BY id"
        return self._records(Comment, sql, number)

    def waiting_pulls(self) -> list[int]:
        return self._column("SELECT DISTINCT pull FROM bot_inbox WHERE repo = ? AND record IS NOT NULL")

    def handled(self, comment_id: int) -> None:
        self._execute("UPDATE bot_inbox SET record = NULL WHERE repo = ? AND id = ?", comment_id)


class Orders(Table):
    """Lists are oldest first. An order is unsettled until all that it has to say is in the outbox."""

    def add(self, order: RunRequest) -> RunRequest:
        sql = "INSERT INTO bot_orders (repo, key, pull, head, unsettled, record) VALUES (?, ?, ?, ?, 1, '')"
        self._execute(sql, order.key, order.pull, order.commit)
        [order_id] = self._column("SELECT id FROM bot_orders WHERE repo = ? AND key = ?", order.key)
        order = replace(order, id=order_id)
        self.save(order)
        return order

    def save(self, order: RunRequest, settled: bool = False) -> None:
        sql = "UPDATE bot_orders SET record = ?2, unsettled = ?3 WHERE repo = ?1 AND id = ?4"
        self._execute(sql, codec.dumps(order), not settled, order.id)

    def get(self, order_id: int) -> RunRequest:
        return self._where("id = ?", order_id)[0]

    def of_pull(self, number: int) -> list[RunRequest]:
        return self._where("pull = ?", number)

    def on_commit(self, commit: str) -> list[RunRequest]:
        return self._where("head = ?", commit)

    def unsettled(self) -> list[RunRequest]:
        return self._where("unsettled")

    def _where(self, condition: str, *values: object) -> list[RunRequest]:
        sql = f"SELECT record FROM bot_orders WHERE repo = ? AND {condition} ORDER BY id"
        return self._records(RunRequest, sql, *values)


class Chores(Table):
    def add(self, chore: Followup) -> bool:
        """Whether it is new."""
        if self._execute("SELECT 1 FROM bot_chores WHERE repo = ? AND key = ?", chore.key):
            return False
        self._execute("INSERT INTO bot_chores VALUES (?, ?, ?)", chore.key, codec.dumps(chore))
        return True

    def undone(self) -> list[Followup]:
        return self._records(Followup, "SELECT record FROM bot_chores WHERE repo = ? AND record IS NOT NULL")

    def done(self, key: str) -> None:
        self._execute("UPDATE bot_chores SET record = NULL WHERE repo = ? AND key = ?", key)
