"""A small event loop. The runner forks, so only the log has a thread; asyncio would double its start-up."""

from __future__ import annotations

import os
import select
import signal
from typing import Callable

from sgate.runner import clock

BLOCK_BYTES = 1 << 16  # what a pipe holds
TICK_S = 0.1


class Loop:
    """Polls pipes and runs timers. It owns the descriptors that it is given, and wakes on any signal."""

    def __init__(self) -> None:
        self._readers: dict[int, Callable[[bytes], None]] = {}
        self._unsent: dict[int, bytes] = {}
        self._closing: set[int] = set()
        self._timers: list[tuple[float, Callable[[], None]]] = []
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self.read(woken, lambda _: None)
        clock.notice_suspensions()

    def read(self, descriptor: int, on_data: Callable[[bytes], None]) -> None:
        """Calls `on_data` with each block that arrives, and with b"" at the end."""
        os.set_blocking(descriptor, False)
        self._readers[descriptor] = on_data

    def write(self, descriptor: int, data: bytes) -> None:
        os.set_blocking(descriptor, False)
        self._unsent[descriptor] = self._unsent.get(descriptor, b"") + data
        self._send(descriptor)

    def close_when_sent(self, descriptor: int) -> None:
        self._closing.add(descriptor)
        self.write(descriptor, b"")

    def later(self, delay_s: float, action: Callable[[], None]) -> None:
        self._timers.append((clock.now() + delay_s, action))

    def until(self, done: Callable[[], object], timeout_s: float = float("inf")) -> bool:
        """Handles events until `done()`, which is asked at least once a tick. Returns False on a timeout."""
        deadline = clock.now() + timeout_s
        while not done():
            left_s = deadline - clock.now()
            if left_s <= 0:
                return False
            self.run_once(min(left_s, TICK_S))
        return True

    def run_once(self, timeout_s: float = TICK_S) -> None:
        """Waits up to `timeout_s` for events, handles them, and runs the timers that are due."""
        poll = select.poll()
        for descriptor in self._readers:
            poll.register(descriptor, select.POLLIN)
        for descriptor in self._unsent:
            poll.register(descriptor, select.POLLOUT)
        for descriptor, _ in poll.poll(timeout_s * 1000):
            if descriptor in self._unsent:
                self._send(descriptor)
            else:
                self.receive(descriptor)
        for timer in [timer for timer in self._timers if timer[0] <= clock.now()]:
            self._timers.remove(timer)
            timer[1]()

    def receive(self, descriptor: int) -> bool:
        """Handles a block that is waiting on the descriptor. Returns whether there was one."""
        if not (on_data := self._readers.get(descriptor)):
            return False
        try:
            data = os.read(descriptor, BLOCK_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # how a terminal ends
            data = b""
        if not data:
            del self._readers[descriptor]
            os.close(descriptor)
        on_data(data)
        return bool(data)

    def _send(self, descriptor: int) -> None:
        data = self._unsent.pop(descriptor)
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            data = b""
        if data:
            self._unsent[descriptor] = data
        elif descriptor in self._closing:
            self._closing.remove(descriptor)
            os.close(descriptor)
