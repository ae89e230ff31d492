"""What the bot's tasks work with: one repository's context, and what all repositories share."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.followups.issues import IssueIndex
from sgate.bot.intake.unanswered import UnansweredCommands
from sgate.bot.notices.recipients import open_recipients
from sgate.bot.requests.mirror import Mirror
from sgate.engine.server.service import RunServer
from sgate.forge.api import Forge
from sgate.forge.http.rate_limits import LimitsByLogin
from sgate.model.bot import Followup, Message, RunRequest, Urgency
from sgate.model.forge import CommitStatus
from sgate.model.site import RepoSettings, Site
from sgate.protocol import steady
from sgate.report.links import PageLinks
from sgate.store.bot import BotStore
from sgate.store.home import Home
from sgate.store.store import Store

log = logging.getLogger("sgate.bot")
Submit = Callable[[tasks.BotTask, float, bool], None]  # takes the arguments of `RepoContext.schedule`


class BotResources:
    """What all repositories share: the site, the server that drives runs, and the database's lock."""

    def __init__(self, site: Site, home: Home, server: RunServer) -> None:
        self.site, self.home, self.server = site, home, server
        self.links = PageLinks(
            site.server.url or f"http://{site.server.address}", to_tests=bool(site.server.url)
        )
        self.limits = LimitsByLogin()
        self.lock = threading.RLock()  # SQLite's own lock makes writers sleep and retry, which is slower
        self.requests_by_run: dict[int, tuple[RepoContext, int]] = {}  # with the request's id
        self.failures_by_run: dict[int, dict[str, bool]] = {}  # the failing jobs, and whether each has ended
        self.tasks_at_end: dict[int, tuple[RepoContext, tasks.BotTask]] = {}  # by the run that they wait for
        self._local = threading.local()

    @property
    def store(self) -> Store:
        """The calling thread's own connection to the database."""
        if not hasattr(self._local, "store"):
            self._local.store = Store(self.home)
        store: Store = self._local.store
        return store


class RepoContext:
    """One repository that the bot serves, and the way to its forge, mirror, store and task queue.

    The store is used only inside `reading` or `writing`, which hold one lock for all repositories. The rules:

    - Never call the forge or git inside them: every other task would wait for the answer.
    - Never call the engine (`shared.server`) inside `writing`: it has its own connection to the database,
      and would wait for this transaction to end.
    - `schedule` may be called inside them: the task cannot read the store before the block ends.
    """

    def __init__(
        self, shared: BotResources, repo: RepoSettings, forge: Forge, key: str, submit: Submit
    ) -> None:
        """`key` tells the repository from those of the same name on other forges."""
        self.shared, self.repo, self.forge, self.key, self._submit = shared, repo, forge, key, submit
        self.mirror = Mirror(shared.home.root / "bot" / key, repo.name, forge, repo.submodules)
        self.unanswered = UnansweredCommands()
        self.issues = IssueIndex(forge)
        self.recipients = open_recipients(repo)

    def schedule(self, task: tasks.BotTask, delay_s: float = 0, urgent: bool = False) -> None:
        """Have a worker thread do the task. Urgent tasks go before the others in their pool."""
        self._submit(task, delay_s, urgent)

    def has_ended(self, run: int, or_else: tasks.BotTask) -> bool:
        """Whether a run has ended. If not, its end schedules the task."""
        # Before reading the run, so that its end does not fall in between.
        self.shared.tasks_at_end[run] = self, or_else
        if has_ended := self.shared.store.runs.find(run).state.ended:
            self.shared.tasks_at_end.pop(run, None)
        return has_ended

    def size_limit_mb(self, outsider: bool) -> int | None:
        """How much a commit may add to the server's disk; None for no limit."""
        return self.repo.outsiders_max_mb if outsider else None

    def log_info(self, text: str, *values: object) -> None:
        log.info(f"%s: {text}", self.repo.name, *values)

    @contextlib.contextmanager
    def reading(self) -> Iterator[BotStore]:
        """The repository's part of the store, which no other thread of the bot changes meanwhile."""
        with self.shared.lock:
            yield BotStore(self.shared.store.database, self.key)

    @contextlib.contextmanager
    def writing(self) -> Iterator[BotStore]:
        """The repository's part of the store, in a transaction. Calls may nest."""
        with self.reading() as store, self.shared.store.transaction():
            yield store

    def comment(self, key: str, pull: int, text: str, delay_s: float = 0, progress: bool = False) -> None:
        """Queue a comment for the pull request, or an edit if this key already has a comment."""
        self.put(key, Message(pull, text), Urgency.COMMENT, delay_s, progress=progress)

    def status(
        self,
        request: RunRequest,
        status: CommitStatus,
        urgency: Urgency,
        rank: int = 0,
        progress: bool = False,
    ) -> None:
        """Queue a status for the request's head. One that is not pending is never mere `progress`."""
        message = Message(request.lane, commit=request.head, status=status)
        progress = progress and status.state == "pending"
        self.put(f"{request.head} {status.context}", message, urgency, rank=rank, progress=progress)

    def put(
        self,
        key: str,
        message: Message,
        urgency: Urgency,
        delay_s: float = 0,
        rank: int = 0,
        progress: bool = False,
    ) -> None:
        """Put a message in the outbox, and schedule its sending if it says anything new."""
        with self.writing() as store:
            lane = store.outbox.put(key, message, urgency, steady.now() + delay_s, rank, progress)
            if lane is not None:
                self.schedule(tasks.SendMessage(lane), urgent=urgency is Urgency.COMMENT and not progress)

    def add_followup(self, followup: Followup) -> None:
        """Store and schedule a follow-up, unless one with its key was ever added."""
        with self.writing() as store:
            if store.followups.add(followup := replace(followup, created=steady.now())):
                self.schedule(tasks.RunFollowup(followup))

    def update(self, request: RunRequest) -> None:
        """Save a changed run request, and schedule its publication."""
        with self.writing() as store:
            store.requests.save(request)
            self.schedule(tasks.PublishRequest(request.id))
