"""The bot as `sgate serve` uses it: which threads do which tasks."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from sgate.bot import outbox, tasks
from sgate.bot.context import BotResources, RepoContext, log
from sgate.bot.external_ci.monitor import ExternalCiMonitor
from sgate.bot.followups import run
from sgate.bot.followups.label import Labeller
from sgate.bot.intake import polling, sync_pull, webhooks
from sgate.bot.intake.acknowledge import acknowledge
from sgate.bot.intake.unanswered import GIVING_WAY_S
from sgate.bot.requests import publish, start
from sgate.bot.workers import Workers
from sgate.engine.server.outsider_account import Separation
from sgate.engine.server.service import RunServer
from sgate.forge.api import RefusedError, open_forge
from sgate.model.bot import FollowupKind
from sgate.model.errors import InputError
from sgate.model.site import RepoSettings, Site
from sgate.store.home import Home
from sgate.store.lease import take_lease

T = TypeVar("T")
# Each repository has its own, so that one forge's silence holds up no other.
_THREADS = {"poll": 1, "sync": 3, "start": 2, "publish": 1, "send": 6, "followup": 1, "llm": 1, "external": 2}
# These wait while many commands are unanswered.
_GIVING_WAY = tasks.SyncPull | tasks.StartRequest | tasks.StartPostMerge | tasks.RunFollowup
_ASKING_LLM = (FollowupKind.REVIEW, FollowupKind.AFTERMATH)
_REPORT_DELAY_S = 0.2  # gathers a burst of changes into one report
_LEAVING_PATIENCE_S = 2


class Bot:
    """A context manager. Leaving is as safe as a kill: all that is still to do is in the store."""

    def __init__(self, site: Site, home: Home) -> None:
        """Raises InputError if a token or secret is missing."""
        self._shared = BotResources(
            site, home, RunServer(site, home, self._on_change, Separation(site, home))
        )
        self._repos = _repo_bots(self._shared)
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Bot:
        home = self._shared.home
        if not (lease := take_lease(home.root / "bot", patience_s=3)):
            raise InputError(
                f"Another `sgate serve` runs the bot of {home.root}. Stop it, or set SGATE_HOME."
            )
        with contextlib.ExitStack() as stack:
            stack.enter_context(lease)
            stack.enter_context(self._shared.service)
            stack.callback(self._stop)
            for repo in self._repos:
                repo.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def deliver(self, headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
        """Take a webhook, whose header names are in lower case. Returns the HTTP status and text."""
        return webhooks.deliver([repo.watch for repo in self._repos], headers, body)

    def _on_change(self, run_id: int) -> None:
        if found := self._shared.orders_by_run.get(run_id):
            watch, order_id = found
            watch.schedule(tasks.PublishRequest(order_id), _REPORT_DELAY_S)

    def _stop(self) -> None:
        pools = [pool for repo in self._repos for pool in repo.pools.values()]
        for pool in pools:
            pool.stop()
        deadline = time.monotonic() + _LEAVING_PATIENCE_S
        for pool in pools:
            pool.join(deadline)
        for repo in self._repos:
            repo.close()


class _RepoBot:
    def __init__(self, shared: BotResources, repo: RepoSettings) -> None:
        if (variable := repo.webhook_secret_env) and not os.environ.get(variable):
            raise InputError(
                f"The variable {variable}, which {repo.name}'s `webhook_secret_env` names, is not set. "
                "Set it to the webhook's secret, or remove the key to poll only."
            )
        # Numbers of comments and pull requests mean nothing on another server.
        server = hashlib.sha256(repo.api_url.encode()).hexdigest()[:8]
        key = f"{repo.name.lower().replace('/', '+')}+{server}"
        self.watch = watch = RepoContext(shared, repo, open_forge(repo), key, self._submit)
        self.pools = {name: Workers(name, size) for name, size in _THREADS.items()}
        self._labeller = Labeller(repo, watch.forge)
        self._external_ci = ExternalCiMonitor(shared.site, repo, watch.forge, shared.home, watch.comment)
        self._refusals: set[str] = set()

    def start(self) -> None:
        """Schedule what an earlier process left undone, and start the threads."""
        watch = self.watch
        with watch.writing() as memory:
            unsettled, undone = memory.orders.unsettled(), memory.chores.undone()
            in_use = [*unsettled, *(memory.orders.get(each.order) for each in undone if each.order)]
            left: list[tasks.BotTask] = [
                tasks.PollForge(),
                *map(tasks.SendMessage, memory.outbox.resume()),
                *map(tasks.SyncPull, memory.inbox.waiting_pulls()),
                *(tasks.to_start(order) for order in unsettled if not order.prepared),
                *(tasks.PublishRequest(order.id) for order in unsettled),
                *map(tasks.RunFollowup, undone),
            ]
        watch.mirror.tidy(keep={order.key for order in in_use})
        for task in left:
            watch.schedule(task)
        for pool in self.pools.values():
            pool.start()
        hooks = "taking webhooks, and " if watch.repo.webhook_secret_env else ""
        watch.say("%spolling every %g s", hooks, watch.repo.poll_s)

    def close(self) -> None:
        self._external_ci.close()
        self.watch.forge.close()

    def _submit(self, task: tasks.BotTask, delay_s: float, urgent: bool) -> None:
        watch = self.watch
        asks_llm = isinstance(task, tasks.RunFollowup) and task.followup.task in _ASKING_LLM
        pool = self.pools["llm" if asks_llm and watch.shared.site.model else task.pool]
        pool.submit(f"{watch.repo.name}: {task.key}", partial(self._do, task, urgent), delay_s, urgent)

    def _do(self, task: tasks.BotTask, urgent: bool) -> None:
        watch = self.watch
        match task:
            case _ if isinstance(task, _GIVING_WAY) and watch.backlog.is_crowded():
                watch.schedule(task, GIVING_WAY_S, urgent)
            case tasks.PollForge():
                polling.poll(watch)
            case tasks.AcknowledgeCommand():
                acknowledge(watch, task.comment_id, task.pull)
            case tasks.SyncPull():
                sync_pull.look(watch, task.pull)
            case tasks.SyncDefaultBranch():
                polling.look_at_branch(watch)
            case tasks.StartRequest() | tasks.StartPostMerge():
                start.prepare(watch, task)
            case tasks.PublishRequest():
                publish.report(watch, task.request_id)
            case tasks.SendMessage():
                outbox.send(watch, task.lane)
            case tasks.RunFollowup():
                run.do_chore(watch, task.followup)
            case tasks.PollLabelsAndExternalCi():
                self._unless_refused(self._labeller.poll, task.pulls)
                self._unless_refused(self._external_ci.poll, task.pulls)
            case tasks.SyncLabel():
                self._unless_refused(self._labeller.sync, task.pull)
            case _:  # TriageExternalCi. mypy objects here if another task has no case
                self._unless_refused(self._external_ci.on_event, task.event)

    def _unless_refused(self, work: Callable[[T], None], subject: T) -> None:
        """Do work on labels or external CI, and log a refusal. The next poll finds the same work again."""
        try:
            work(subject)
        except RefusedError as error:
            if str(error) not in self._refusals:  # each poll would bring it again
                self._refusals.add(str(error))
                log.warning("%s: %s", self.watch.repo.name, error)


def _repo_bots(shared: BotResources) -> list[_RepoBot]:
    """All faults are reported at once."""
    bots, faults = [], []
    for repo in shared.site.repos:
        try:
            bots.append(_RepoBot(shared, repo))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
    return bots
