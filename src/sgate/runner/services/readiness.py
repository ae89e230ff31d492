"""The `ready` checks of a service: `log`, `port`, `http` and `run`."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import replace
from string import Template

from sgate.protocol.backoff import back_off_s
from sgate.protocol.work import Ready
from sgate.runner import clock
from sgate.runner.commands.command import Command
from sgate.runner.commands.running import Running
from sgate.runner.session import Session

_WINDOW_BYTES = 4096
_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 2.0


class LogWatch:
    """Looks for a text in any rank's output, literally or as a pattern, even in an unfinished line."""

    def __init__(self, text: str) -> None:
        self.seen = False
        self._text = os.fsencode(text)
        self._windows: dict[int, bytes] = {}
        self._pattern = None
        with contextlib.suppress(re.error):
            pattern = re.compile(self._text, re.MULTILINE)
            self._pattern = None if pattern.search(b"") else pattern

    def on_output(self, rank: int, data: bytes) -> None:
        if not self.seen:
            window = self._windows[rank] = self._windows.get(rank, b"")[-_WINDOW_BYTES:] + data
            self.seen = self._text in window or bool(self._pattern and self._pattern.search(window))


class Prober:
    """Tries a `port`, `http` or `run` check again and again, less and less often, where rank 0 runs."""

    def __init__(self, session: Session, service: Command, ready: Ready) -> None:
        self.last_error = ""
        self._session = session
        self._service = service
        self._ready = ready
        self._try: Running | None = None
        self._output = b""
        self._failures = 0
        self._next_at = 0.0

    def passed(self) -> bool:
        """Whether a try has passed. It starts the next try when that is due, and never waits."""
        if self._try and self._try.ended:
            if self._try.failed_at is None:
                return True
            self.last_error = self._session.mask(self._output.decode(errors="replace")).strip()[-300:]
            self._try, self._output = None, b""
            pause_s = back_off_s(self._failures, _FIRST_PAUSE_S, _LONGEST_PAUSE_S, factor=1.5)
            self._next_at = clock.now() + pause_s
            self._failures += 1
        if not self._try and clock.now() >= self._next_at:
            self._try = self._start_try()
        return False

    def stop(self) -> None:
        if self._try:
            self._session.supervisor.stop([self._try])

    def _start_try(self) -> Running | None:
        session, service, ready = self._session, self._service, self._ready
        if ready.run is not None:
            check = replace(service, script=ready.run, ranks=None, mpi=None, logged=False)
            return session.start(check, self._on_output)
        session.take_service_outputs()  # it may say there which port it took
        launcher, node = session.launcher, session.allocation.nodes[service.node]
        target = Template(ready.port or ready.http or "").safe_substitute(launcher.variables(service, node))
        if ready.port and not target.isdecimal():
            self.last_error = f"'{target}' is no port number"
            return None
        request = Ready(port=target) if ready.port else Ready(http=target)
        return launcher.start_node_task(service.tag, "probe", request, [node], on_output=self._on_output)

    def _on_output(self, _rank: int, data: bytes) -> None:
        self._output = self._output[-(1 << 16) :] + data
