"""Connects the approval label and the triage of other CI to the bot's threads and outbox."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from sgate.bot.foreign import ForeignCi
from sgate.bot.label import Labeller
from sgate.bot.watch import Watch, log
from sgate.forge.api import RefusedError
from sgate.model.forge import ActionsEvent, Pull, StatusEvent


class Elsewhere:
    """None of this is stored as work to do: after a restart, the next survey finds it again."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._labeller = Labeller(watch.repo, watch.forge)
        self._foreign = ForeignCi(watch.shared.site, watch.repo, watch.forge, watch.shared.home, self)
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
