"""A program on this node, under a keeper."""

from __future__ import annotations

import os
from typing import Callable

from sgate.runner.processes import watchdog
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.watchdog import Pipes, Program

LATE_OUTPUT_S = 0.2  # for a `tee` behind the command; a background process may hold the pipe for ever
_LAST_READS = 32  # enough to empty a pipe or a terminal; something may keep filling it


class Process:
    def __init__(
        self,
        loop: Loop,
        program: Program,
        on_output: Callable[[bytes], None],
        on_exit: Callable[[int], None],
        piped_input: bool = False,
        terminal: bool = False,  # for its output
    ) -> None:
        self.gone = False  # with all that it started
        self._loop = loop
        self._on_output = on_output
        self._on_exit: Callable[[int], None] | None = on_exit
        self._exit_code: int | None = None
        self._output_open = True
        self._input: int | None
        stdin, self._input = os.pipe() if piped_input else (os.open(os.devnull, os.O_RDONLY), None)
        self._output, output = _terminal() if terminal else os.pipe()
        orders, orders_end = os.pipe()
        self._orders: int | None = orders_end
        reports_end, reports = os.pipe()
        pipes = Pipes(stdin, output, orders, reports)
        self._keeper = os.fork() or watchdog.keep(program, pipes)
        for descriptor in pipes:
            os.close(descriptor)
        loop.read(self._output, self._hear)
        loop.read(reports_end, self._take_report)

    def send(self, data: bytes) -> None:
        if self._input is not None:
            self._loop.write(self._input, data)

    def end_input(self) -> None:
        if self._input is not None:
            self._loop.close_when_sent(self._input)
            self._input = None

    def stop(self, grace_s: float) -> None:
        if self._orders is not None:
            self._loop.write(self._orders, b"%f" % grace_s)
            self._loop.close_when_sent(self._orders)
            self._orders = None

    def _hear(self, data: bytes) -> None:
        if data:
            self._on_output(data)
        else:
            self._output_open = False
            self._announce_exit()

    def _take_report(self, report: bytes) -> None:
        if report:
            self._exit_code = int(report)
            self._loop.later(LATE_OUTPUT_S, self._announce_exit)
        else:
            self._bury_keeper()
        if self.gone or not self._output_open:
            self._announce_exit()

    def _bury_keeper(self) -> None:
        keepers_code = watchdog.exit_code(os.waitpid(self._keeper, 0)[1])
        if self._exit_code is None:
            self._exit_code = keepers_code or watchdog.CANNOT_START
        self.stop(0)
        self.end_input()
        self.gone = True

    def _announce_exit(self) -> None:
        if self._exit_code is None or not (on_exit := self._on_exit):
            return
        self._on_exit = None
        for _ in range(_LAST_READS):
            if not (self._output_open and self._loop.receive(self._output)):
                break
        on_exit(self._exit_code)


def _terminal() -> tuple[int, int]:
    import tty

    try:
        ends = os.openpty()
    except OSError:
        return os.pipe()
    tty.setraw(ends[1])
    return ends
