"""The bot as `sgate serve` runs it: each repository's threads, and the function that does each task."""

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
from sgate.bot.default_branch import stored as default_branch
from sgate.bot.default_branch.bisections import sync_bisection
from sgate.bot.default_branch.failures import sync_failure
from sgate.bot.default_branch.head import sync_default_branch
from sgate.bot.external_ci.monitor import ExternalCiMonitor
from sgate.bot.followups.label import Labeller
from sgate.bot.followups.run import run_followup
from sgate.bot.intake import polling, webhooks
from sgate.bot.intake.inbox import acknowledge
from sgate.bot.intake.sync_pull import sync_pull
from sgate.bot.intake.unanswered import GIVING_WAY_S
from sgate.bot.merge_groups.sync import sync_groups
from sgate.bot.notices import send as notices
from sgate.bot.queue import records as queues
from sgate.bot.queue.advance import advance
from sgate.bot.requests.publish import publish_request
from sgate.bot.requests.start import start_next
from sgate.bot.workers import Workers
from sgate.engine.server.outsider_account import OutsiderAccountCheck
from sgate.engine.server.service import RunServer
from sgate.forge.api import open_forge
from sgate.forge.errors import RefusedError
from sgate.model.bot import FollowupKind
from sgate.model.errors import DamagedRecord, InputError
from sgate.model.site import RepoSettings, Site
from sgate.store.home import Home
from sgate.store.lease import take_lease

T = TypeVar("T")
# The size of each pool. Each repository has its own, so that one forge's silence holds up no other.
_THREADS = {
    "poll": 1,
    "sync": 3,
    "start": 2,
    "publish": 1,
    "send": 6,
    "followup": 1,
    "llm": 1,
    "external": 2,
    "failure": 2,
    "queue": 2,
}
# These wait while many commands are unanswered.
_GIVING_WAY = tasks.SyncPull | tasks.StartRequest | tasks.StartBranchRequest | tasks.RunFollowup
_ASKING_LLM = (FollowupKind.REVIEW, FollowupKind.EXPLAIN)
_PUBLISH_DELAY_S = 0.2  # gathers a burst of changes into one edit
_STOP_TIMEOUT_S = 2


class Bot:
    """The bot of all the site's repositories, which runs for as long as this context manager is entered.

    Leaving is as safe as a kill: all that is still to do is in the store.
    """

    def __init__(self, site: Site, home: Home) -> None:
        """Raises InputError if a token or secret is missing."""
        server = RunServer(site, home, self._on_change, OutsiderAccountCheck(site, home))
        self._shared = BotResources(site, home, server)
        self._repos = _repo_bots(self._shared)
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Bot:
        root = self._shared.home.root
        if not (lease := take_lease(root / "bot", timeout_s=3)):
            raise InputError(f"Another `sgate serve` runs the bot of {root}. Stop it, or set SGATE_HOME.")
        with contextlib.ExitStack() as stack:
            stack.enter_context(lease)
            stack.enter_context(self._shared.server)
            stack.callback(self._stop)
            for repo in self._repos:
                repo.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def deliver(self, headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
        """Take a webhook, whose header names are in lower case. Returns the HTTP status and text."""
        return webhooks.deliver([repo.context for repo in self._repos], headers, body)

    def _on_change(self, run_id: int) -> None:
        if found := self._shared.requests_by_run.get(run_id):
            context, request_id = found
            context.schedule(tasks.PublishRequest(request_id), _PUBLISH_DELAY_S)
        waiting = self._shared.tasks_at_end.get(run_id)
        if waiting and self._shared.store.runs.find(run_id).state.ended:
            context, task = waiting
            context.schedule(task)

    def _stop(self) -> None:
        pools = [pool for repo in self._repos for pool in repo.pools.values()]
        for pool in pools:
            pool.stop()
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        for pool in pools:
            pool.join(deadline)
        for repo in self._repos:
            repo.close()


class _RepoBot:
    """One repository's context and worker threads."""

    def __init__(self, shared: BotResources, repo: RepoSettings) -> None:
        if (variable := repo.webhook_secret_env) and not os.environ.get(variable):
            raise InputError(
                f"The variable {variable}, which {repo.name}'s `webhook_secret_env` names, is not set. "
                "Set it to the webhook's secret, or remove the key to poll only."
            )
        # Numbers of comments and pull requests mean nothing on another server.
        server = hashlib.sha256(repo.api_url.encode()).hexdigest()[:8]
        key = f"{repo.name.lower().replace('/', '+')}+{server}"
        self.context = context = RepoContext(shared, repo, open_forge(repo, shared.limits), key, self._submit)
        self.pools = {name: Workers(name, size) for name, size in _THREADS.items()}
        self.pools["notice"] = Workers("notice", len(context.recipients) or 1)
        self._labeller = Labeller(repo, context.forge)
        self._external_ci = ExternalCiMonitor(shared.site, repo, context.forge, shared.home, context.comment)
        self._refusals: set[str] = set()

    def start(self) -> None:
        """Schedule what an earlier process left undone, and start the threads."""
        context = self.context
        with context.writing() as store:
            unsettled, undone = store.requests.unsettled(), store.followups.undone()
            followed = []
            for request_id in filter(None, (followup.request_id for followup in undone)):
                with contextlib.suppress(DamagedRecord):
                    followed.append(store.requests.get(request_id))
            left: list[tasks.BotTask] = [
                tasks.PollForge(),
                *map(tasks.SendMessage, store.outbox.resume()),
                *map(tasks.SyncPull, store.inbox.waiting_pulls()),
                *(tasks.to_start(request) for request in unsettled if not request.prepared),
                *(tasks.PublishRequest(request.id) for request in unsettled),
                *map(tasks.RunFollowup, undone),
                *notices.left_undone(store),
                *default_branch.left_undone(store),
            ]
            keep = {request.key for request in unsettled + followed}
            keep.update(default_branch.checkouts_in_use(store), queues.checkout_keys(context))
        context.mirror.tidy(keep)
        for task in left:
            context.schedule(task)
        for pool in self.pools.values():
            pool.start()
        hooks = "taking webhooks, and " if context.repo.webhook_secret_env else ""
        context.log_info("%spolling every %g s", hooks, context.repo.poll_s)

    def close(self) -> None:
        self._external_ci.close()
        self.context.forge.close()

    def _submit(self, task: tasks.BotTask, delay_s: float, urgent: bool) -> None:
        context = self.context
        asks_llm = isinstance(task, tasks.RunFollowup) and task.followup.kind in _ASKING_LLM
        pool = self.pools["llm" if asks_llm and context.shared.site.model else task.pool]
        pool.submit(f"{context.repo.name}: {task.key}", partial(self._do, task, urgent), delay_s, urgent)

    def _do(self, task: tasks.BotTask, urgent: bool) -> None:  # noqa: C901 (one case a task)
        context = self.context
        match task:
            case _ if isinstance(task, _GIVING_WAY) and context.unanswered.is_crowded():
                context.schedule(task, GIVING_WAY_S, urgent)
            case tasks.PollForge():
                polling.poll(context)
            case tasks.AcknowledgeCommand():
                acknowledge(context, task.comment_id, task.pull)
            case tasks.SyncPull():
                sync_pull(context, task.pull)
            case tasks.SyncDefaultBranch():
                sync_default_branch(context)
            case tasks.SyncMergeGroups():
                self._unless_refused(partial(sync_groups, context), task)
            case tasks.SyncFailure():
                sync_failure(context, task.failure)
            case tasks.SyncBisection():
                sync_bisection(context, task.bisection)
            case tasks.StartRequest() | tasks.StartBranchRequest():
                start_next(context, task)
            case tasks.PublishRequest():
                publish_request(context, task.request_id)
            case tasks.AdvanceQueue():
                advance(context, task.branch)
            case tasks.SendMessage():
                outbox.send(context, task.lane)
            case tasks.SendNotice():
                notices.send_notice(context, task.recipient)
            case tasks.RunFollowup():
                run_followup(context, task.followup)
            case tasks.PollLabelsAndExternalCi():
                self._unless_refused(self._labeller.poll, task.pulls)
                self._unless_refused(self._external_ci.poll, task.pulls)
            case tasks.SyncLabel():
                self._unless_refused(self._labeller.sync, task.pull)
            case _:  # TriageExternalCi. mypy objects here if another task has no case
                self._unless_refused(self._external_ci.on_event, task.event)

    def _unless_refused(self, work: Callable[[T], None], subject: T) -> None:
        """Do work that the next poll finds again, and log a refusal."""
        try:
            work(subject)
        except RefusedError as error:
            if str(error) not in self._refusals:  # each poll would bring it again
                self._refusals.add(str(error))
                log.warning("%s: %s", self.context.repo.name, error)


def _repo_bots(shared: BotResources) -> list[_RepoBot]:
    """A bot for each repository. Raises one InputError for all that cannot be set up."""
    bots, errors = [], []
    for repo in shared.site.repos:
        try:
            bots.append(_RepoBot(shared, repo))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return bots
