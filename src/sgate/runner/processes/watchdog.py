"""The watchdog of one command: a fork of the runner, in its own session, and the command's parent.

It reports the exit code, and stays while anything that the command started lives. When it is told to, or when
the runner dies and so closes its control pipe, it ends them all.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
from typing import NamedTuple, NoReturn

from sgate.runner.processes import descendants
from sgate.runner.processes.loop import Loop

ORPHAN_GRACE_S = 1.0
CANNOT_START = 126
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_WRITE_ERROR_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ)


class Program(NamedTuple):
    """A program for a watchdog to start."""

    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str
    marker: str | None = None
    escapes: bool = False  # its processes may be a daemon's children, as in Docker
    cleanup_s: float = 0  # the least grace that it gets


class Pipes(NamedTuple):
    """The watchdog's ends of its pipes to the runner."""

    stdin: int
    output: int
    control: int  # from the runner: a request to stop, as the grace in seconds
    reports: int  # to the runner: the exit code


def run(program: Program, pipes: Pipes) -> NoReturn:
    """Turns a freshly forked process into the watchdog of `program`."""
    try:
        gc.disable()  # finalising the runner's files would close descriptors that are now ours
        os.setsid()
        for number in (*_STOP_SIGNALS, *_WRITE_ERROR_SIGNALS, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)  # unlike SIG_IGN, the command does not inherit it
        signal.set_wakeup_fd(-1)
        _close_runners_descriptors(pipes)
        descendants.adopt_orphans()
        _Watchdog(program, pipes).watch()
    finally:
        os._exit(0)


class _Watchdog:
    def __init__(self, program: Program, pipes: Pipes) -> None:
        self._program = program
        self._pipes = pipes
        self._loop = Loop()
        self._grace_s: float | None = None
        self._child = self._spawn()

    def watch(self) -> None:
        self._loop.read(self._pipes.control, self._take_stop_request)
        self._loop.until(lambda: self._grace_s is not None or not self._reap())
        if self._grace_s is None and self._program.escapes and descendants.find(None, self._program.marker):
            self._loop.until(lambda: self._grace_s is not None)
        if self._grace_s is not None:
            descendants.end(self._program.marker, self._grace_s, self._pause)
            self._reap()

    def _spawn(self) -> int | None:
        argv, pipes = self._program.argv, self._pipes
        streams = [(pipes.stdin, 0), (pipes.output, 1), (pipes.output, 2)]
        actions = [(os.POSIX_SPAWN_DUP2, source, target) for source, target in streams]
        try:
            os.chdir(self._program.cwd)
            return os.posix_spawnp(argv[0], argv, self._program.env, file_actions=actions, setpgroup=0)
        except (OSError, ValueError) as error:
            os.write(pipes.output, os.fsencode(f"sgate: cannot start {argv[0]}: {error}\n"))
            self._report(CANNOT_START)
            return None
        finally:
            os.close(pipes.stdin)
            os.close(pipes.output)

    def _take_stop_request(self, message: bytes) -> None:
        if self._grace_s is None:
            self._grace_s = max(float(message) if message else ORPHAN_GRACE_S, self._program.cleanup_s)

    def _pause(self, duration_s: float) -> None:
        self._loop.run_once(duration_s)
        self._reap()

    def _reap(self) -> bool:
        """Collects the children that have ended. Returns whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child:
                    self._report(exit_code(ended[1]))
        except ChildProcessError:
            return False
        return True

    def _report(self, code: int) -> None:
        self._child = None
        with contextlib.suppress(BrokenPipeError):
            os.write(self._pipes.reports, b"%d" % code)


def exit_code(wait_status: int) -> int:
    """A wait status as a shell's exit code, with 128 + N for signal N."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def _close_runners_descriptors(own: Pipes) -> None:
    """Closes the descriptors that came with the fork, since other watchdogs must see their pipes close.

    What Slurm passed in, such as PMI's socket, stays open.
    """
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if descriptor not in own and not os.get_inheritable(descriptor):
                os.close(descriptor)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
