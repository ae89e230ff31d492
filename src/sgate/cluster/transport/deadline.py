"""A deadline for every call of a transport, for those who cannot wait: pages, reports and lint."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent import futures

from sgate.cluster.transport.interface import NoAnswer, P, T, Transport


class DeadlineExceeded(NoAnswer):
    """A call was given up. It may still be running."""


class WithDeadline:
    """A transport that gives up on a call after `deadline_s`, be it a link or a shared disk that hangs.

    A call that hangs cannot be interrupted, so each runs in a daemon thread, which is left behind. At most
    `most_calls` such threads exist; a further call waits for one to end, for up to `deadline_s` as well.

    Use it only to read: a call that fails on a link which had worked is sent a second time.
    """

    def __init__(self, transport: Transport, deadline_s: float, most_calls: int) -> None:
        self._transport, self._deadline_s = transport, deadline_s
        self._free_threads = threading.Semaphore(most_calls)
        self._has_answered = False

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        answer: futures.Future[T] = futures.Future()

        def work() -> None:
            try:
                answer.set_result(self._retrying(lambda: self._transport.call(function, *args, **kwargs)))
            except Exception as error:
                answer.set_exception(error)
            finally:
                self._free_threads.release()

        if self._free_threads.acquire(timeout=self._deadline_s):
            threading.Thread(target=work, daemon=True).start()
            if futures.wait([answer], self._deadline_s).done:
                return answer.result()
        raise DeadlineExceeded(f"no answer for {self._deadline_s:g} s")

    def interactive_argv(self, argv: list[str], terminal: bool) -> list[str]:
        return self._transport.interactive_argv(argv, terminal)

    def close(self) -> None:
        self._transport.close()

    def _retrying(self, call: Callable[[], T]) -> T:
        may_be_stale, self._has_answered = self._has_answered, True
        try:
            return call()
        except NoAnswer:
            self._has_answered = False
            if not may_be_stale:
                raise
        return self._retrying(call)  # a link that died while idle shows it only when used
