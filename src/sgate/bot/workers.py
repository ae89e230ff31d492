"""A pool of threads that does keyed work, and retries work that raises."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from sgate.forge.errors import UnavailableError
from sgate.model.errors import DamagedRecord, SgateError
from sgate.protocol import steady

_LONGEST_PAUSE_S = 60
_LOG_GAP_S = 60
log = logging.getLogger("sgate.bot")


@dataclass(frozen=True)
class _Queued:
    work: Callable[[], None]
    due: float
    urgent: bool


class Workers:
    """A pool of threads with a queue in which each key waits at most once.

    A key never runs twice at a time. If it is submitted while it runs, it runs again afterwards.
    """

    def __init__(self, name: str, size: int) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[str, _Queued] = {}
        self._running: set[str] = set()
        self._failing: dict[str, tuple[float, float]] = {}  # since when, and when that was last logged
        self._stopped = False
        self._threads = [threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(size)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def join(self, deadline: float) -> None:
        for thread in self._threads:
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))

    def submit(self, key: str, work: Callable[[], None], delay_s: float = 0, urgent: bool = False) -> None:
        """Queue work. If its key waits already, this replaces it and keeps the earlier due time."""
        due = time.monotonic() + delay_s
        with self._changed:
            if earlier := self._waiting.get(key):
                due, urgent = min(due, earlier.due), urgent or earlier.urgent
            self._waiting[key] = _Queued(work, due, urgent)
            self._changed.notify()

    def _serve(self) -> None:
        while taken := self._take():
            key, task = taken
            try:
                task.work()
                self._failing.pop(key, None)
            except DamagedRecord as error:  # trying again cannot help
                log.warning("%s: %s", key, error)
            except Exception as error:
                self.submit(key, task.work, self._pause_after(key, error))
            with self._changed:
                self._running.remove(key)

    def _take(self) -> tuple[str, _Queued] | None:
        with self._changed:
            while not self._stopped:
                now = time.monotonic()
                free = {key: task for key, task in self._waiting.items() if key not in self._running}
                if ready := [key for key, task in free.items() if task.due <= now]:
                    key = min(ready, key=lambda key: (not free[key].urgent, free[key].due))
                    self._running.add(key)
                    self._changed.notify()  # another thread now waits for what is left
                    return key, self._waiting.pop(key)
                self._changed.wait(min((task.due - now for task in free.values()), default=None))
        return None

    def _pause_after(self, key: str, error: Exception) -> float:
        """Log a failure, at most once a minute, and return how long to wait before the retry."""
        now = time.monotonic()
        since, logged = self._failing.get(key, (now, now - _LOG_GAP_S))
        if now - logged >= _LOG_GAP_S and not self._stopped:
            expected = isinstance(error, SgateError | OSError)
            log.warning("%s: %s. Trying again.", key, str(error).rstrip("."), exc_info=not expected)
            logged = now
        self._failing[key] = since, logged
        told_s = error.retry_at - steady.now() if isinstance(error, UnavailableError) else 0
        return max(1, told_s, min(_LONGEST_PAUSE_S, (now - since) / 4))
