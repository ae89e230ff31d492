"""Starts a program on this node, under a watchdog."""

from __future__ import annotations

import os
from typing import Callable

from sgate.runner.processes import watchdog
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.watchdog import Pipes, Program

LATE_OUTPUT_S = 0.2  # for a `tee` behind the command; a background process may hold the pipe for ever
_LAST_READS = 32  # enough to empty a pipe or a terminal; something may keep filling it


class Process:
    """The runner's handle on a program: it forks the watchdog, and passes on output and the exit code.

    `on_exit` is called once, after the program's last output. What it left in the background may live on.
    """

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
        control, control_end = os.pipe()
        self._control: int | None = control_end
        reports_end, reports = os.pipe()
        pipes = Pipes(stdin, output, control, reports)
        self._watchdog = os.fork() or watchdog.run(program, pipes)
        for descriptor in pipes:
            os.close(descriptor)
        loop.read(self._output, self._read_output)
        loop.read(reports_end, self._take_report)

    def send(self, data: bytes) -> None:
        if self._input is not None:
            self._loop.write(self._input, data)

    def end_input(self) -> None:
        if self._input is not None:
            self._loop.close_when_sent(self._input)
            self._input = None

    def stop(self, grace_s: float) -> None:
        """Asks the watchdog to end the program and all that it started. It does not wait."""
        if self._control is not None:
            self._loop.write(self._control, b"%f" % grace_s)
            self._loop.close_when_sent(self._control)
            self._control = None

    def _read_output(self, data: bytes) -> None:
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
            self._reap_watchdog()
        if self.gone or not self._output_open:
            self._announce_exit()

    def _reap_watchdog(self) -> None:
        watchdog_code = watchdog.exit_code(os.waitpid(self._watchdog, 0)[1])
        if self._exit_code is None:
            self._exit_code = watchdog_code or watchdog.CANNOT_START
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
    """The two ends of a raw pseudo-terminal, or of a pipe where none can be had."""
    import tty

    try:
        ends = os.openpty()
    except OSError:
        return os.pipe()
    tty.setraw(ends[1])
    return ends
