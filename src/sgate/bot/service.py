"""The bot as `sgate serve` uses it: which threads do which tasks."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from sgate.bot import outbox
from sgate.bot.context import BotResources, RepoContext, Step, log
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
from sgate.model.bot import Followup, FollowupKind
from sgate.model.errors import InputError
from sgate.model.forge import ActionsEvent, Pull, StatusEvent
from sgate.model.site import RepoSettings, Site
from sgate.store.home import Home
from sgate.store.lease import take_lease

# Each repository has its own, so that one forge's silence holds up no other.
_THREADS = {"poll": 1, "look": 3, "prepare": 2, "report": 1, "send": 6, "chore": 1, "model": 1, "survey": 2}
_GIVING_WAY = (Step.LOOK, Step.PREPARE, Step.CHORE)
_REPORT_DELAY_S = 0.2  # gathers a burst of changes into one report
_LEAVING_PATIENCE_S = 2


class Elsewhere:
    """None of this is stored as work to do: after a restart, the next survey finds it again."""

    def __init__(self, watch: RepoContext) -> None:
        self._watch = watch
        self._labeller = Labeller(watch.repo, watch.forge)
        self._foreign = ExternalCiMonitor(watch.shared.site, watch.repo, watch.forge, watch.shared.home, self)
        self._refusals: set[str] = set()

    def survey(self, pulls: list[Pull]) -> None:
        for look in (self._labeller.poll, self._foreign.poll):
            with self._unless_refused():
                look(pulls)

    def label(self, number: int) -> None:
        with self._unless_refused():
            self._labeller.sync(number)

    def triage(self, event: ActionsEvent | StatusEvent) -> None:
        with self._unless_refused():
            self._foreign.on_event(event)

    def close(self) -> None:
        self._foreign.close()

    def post(self, key: str, number: int, body: str) -> None:
        self._watch.comment(key, number, body)

    @contextlib.contextmanager
    def _unless_refused(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if str(error) not in self._refusals:  # each poll would bring it again
                self._refusals.add(str(error))
                log.warning("%s: %s", self._watch.repo.name, error)


class Bot:
    """A context manager. Leaving is as safe as a kill: all that is still to do is in the store."""

    def __init__(self, site: Site, home: Home) -> None:
        """Raises InputError if a token or secret is missing."""
        self._shared = BotResources(
            site, home, RunServer(site, home, self._on_change, Separation(site, home))
        )
        self._crews = {crew.watch: crew for crew in _crews(self._shared)}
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
            for crew in self._crews.values():
                crew.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def deliver(self, headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
        """Take a webhook, whose header names are in lower case. Returns the HTTP status and text."""
        return webhooks.deliver(list(self._crews), headers, body)

    def _on_change(self, run_id: int) -> None:
        if found := self._shared.orders_by_run.get(run_id):
            watch, order_id = found
            watch.later(Step.REPORT, order_id, _REPORT_DELAY_S)

    def _stop(self) -> None:
        pools = [pool for crew in self._crews.values() for pool in crew.pools.values()]
        for pool in pools:
            pool.stop()
        deadline = time.monotonic() + _LEAVING_PATIENCE_S
        for pool in pools:
            pool.join(deadline)
        for crew in self._crews.values():
            crew.close()


class _Crew:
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
        self._elsewhere = elsewhere = Elsewhere(watch)
        self._steps: dict[Step, tuple[str, Callable[[Any], None]]] = {
            Step.POLL: ("poll", lambda _: polling.poll(watch)),
            Step.BRANCH: ("look", lambda _: polling.look_at_branch(watch)),
            Step.ACKNOWLEDGE: ("send", lambda comment: acknowledge(watch, *comment)),
            Step.LOOK: ("look", partial(sync_pull.look, watch)),
            Step.PREPARE: ("prepare", partial(start.prepare, watch)),
            Step.REPORT: ("report", partial(publish.report, watch)),
            Step.SEND: ("send", partial(outbox.send, watch)),
            Step.CHORE: ("chore", partial(run.do_chore, watch)),
            Step.SURVEY: ("survey", elsewhere.survey),
            Step.LABEL: ("survey", elsewhere.label),
            Step.FOREIGN: ("survey", elsewhere.triage),
        }

    def start(self) -> None:
        watch = self.watch
        with watch.writing() as memory:
            unsettled, undone = memory.orders.unsettled(), memory.chores.undone()
            in_use = [*unsettled, *(memory.orders.get(each.order) for each in undone if each.order)]
            work: dict[Step, list[Any]] = {
                Step.POLL: [None],
                Step.SEND: memory.outbox.resume(),
                Step.LOOK: memory.inbox.waiting_pulls(),
                Step.PREPARE: [order.pull or 0 for order in unsettled if not order.prepared],
                Step.REPORT: [order.id for order in unsettled],
                Step.CHORE: undone,
            }
        watch.mirror.tidy(keep={order.key for order in in_use})
        for step, subjects in work.items():
            for subject in subjects:
                watch.later(step, subject)
        for pool in self.pools.values():
            pool.start()
        hooks = "taking webhooks, and " if watch.repo.webhook_secret_env else ""
        watch.say("%spolling every %g s", hooks, watch.repo.poll_s)

    def close(self) -> None:
        self._elsewhere.close()
        self.watch.forge.close()

    def _submit(self, step: Step, subject: Any, delay_s: float, urgent: bool) -> None:
        pool, _ = self._steps[step]
        name = "" if subject is None or step is Step.SURVEY else subject
        if isinstance(subject, Followup):
            name = subject.key
            if self.watch.shared.site.model and subject.task in (FollowupKind.REVIEW, FollowupKind.AFTERMATH):
                pool = "model"
        key = f"{self.watch.repo.name}: {step.value} {name}".strip()
        self.pools[pool].submit(key, partial(self._do, step, subject, urgent), delay_s, urgent)

    def _do(self, step: Step, subject: Any, urgent: bool) -> None:
        if step in _GIVING_WAY and self.watch.backlog.is_crowded():
            self.watch.later(step, subject, GIVING_WAY_S, urgent)
        else:
            self._steps[step][1](subject)


def _crews(shared: BotResources) -> list[_Crew]:
    """All faults are reported at once."""
    crews, faults = [], []
    for repo in shared.site.repos:
        try:
            crews.append(_Crew(shared, repo))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
    return crews
