"""One watched repository: all that the bot's tasks work with."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.followups.issues import IssueIndex
from sgate.bot.intake.unanswered import UnansweredCommands
from sgate.bot.requests.checkout import Mirror
from sgate.engine.server.service import RunServer
from sgate.forge.api import Forge
from sgate.model.bot import Followup, Message, RunRequest, Urgency
from sgate.model.forge import CommitStatus
from sgate.model.site import RepoSettings, Site
from sgate.report.links import PageLinks
from sgate.store.bot import BotStore
from sgate.store.home import Home
from sgate.store.store import Store

log = logging.getLogger("sgate.bot")


class BotResources:
    """What all repositories have in common."""

    def __init__(self, site: Site, home: Home, service: RunServer) -> None:
        self.site, self.home, self.service = site, home, service
        self.links = PageLinks(site.server.url or f"http://{site.server.address}")
        self.lock = threading.RLock()  # SQLite makes rivals sleep and try again, which costs answers time
        self.orders_by_run: dict[int, tuple[RepoContext, int]] = {}
        self._local = threading.local()

    @property
    def store(self) -> Store:
        """This thread's."""
        if not hasattr(self._local, "store"):
            self._local.store = Store(self.home)
        store: Store = self._local.store
        return store


class RepoContext:
    def __init__(
        self,
        shared: BotResources,
        repo: RepoSettings,
        forge: Forge,
        key: str,
        submit: Callable[[tasks.BotTask, float, bool], None],
    ) -> None:
        """`key` tells the repository from those of the same name on other forges."""
        self.shared, self.repo, self.forge, self.key, self._submit = shared, repo, forge, key, submit
        self.mirror = Mirror(shared.home.root / "bot" / key, repo.name, forge)
        self.backlog = UnansweredCommands()
        self.issues = IssueIndex(forge)

    def schedule(self, task: tasks.BotTask, delay_s: float = 0, urgent: bool = False) -> None:
        """May be called in `writing`: the task cannot read the memory before that ends."""
        self._submit(task, delay_s, urgent)

    def size_limit_mb(self, outsider: bool) -> int | None:
        return self.repo.outsiders_max_mb if outsider else None

    def say(self, text: str, *values: object) -> None:
        log.info(f"%s: {text}", self.repo.name, *values)

    @contextlib.contextmanager
    def reading(self) -> Iterator[BotStore]:
        with self.shared.lock:
            yield BotStore(self.shared.store.database, self.key)

    @contextlib.contextmanager
    def writing(self) -> Iterator[BotStore]:
        """A transaction, which nests. Nothing slow belongs in it, nor the engine, which would wait for it."""
        with self.reading() as memory, self.shared.store.transaction():
            yield memory

    def comment(self, key: str, pull: int, text: str, delay_s: float = 0, progress: bool = False) -> None:
        """Post it or, if the key has a comment, edit that."""
        self.put(key, Message(pull, text), Urgency.COMMENT, delay_s, progress=progress)

    def status(self, order: RunRequest, status: CommitStatus, urgency: Urgency, rank: int = 0) -> None:
        message = Message(order.lane, commit=order.commit, status=status)
        self.put(f"{order.commit} {status.context}", message, urgency, rank=rank)

    def put(
        self,
        key: str,
        message: Message,
        urgency: Urgency,
        delay_s: float = 0,
        rank: int = 0,
        progress: bool = False,
    ) -> None:
        with self.writing() as memory:
            lane = memory.outbox.put(key, message, urgency, time.time() + delay_s, rank, progress)
            if lane is not None:
                self.schedule(tasks.SendMessage(lane), urgent=urgency is Urgency.COMMENT and not progress)

    def add_chore(self, chore: Followup) -> None:
        with self.writing() as memory:
            if memory.chores.add(chore := replace(chore, created=time.time())):
                self.schedule(tasks.RunFollowup(chore))

    def update(self, order: RunRequest) -> None:
        with self.writing() as memory:
            memory.orders.save(order)
            self.schedule(tasks.PublishRequest(order.id))
