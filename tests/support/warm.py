"""Warm starts: the command is forked from a process that has imported sgate. Imports are most of its time."""

import collections
import io
import os
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Pipe, wait
from multiprocessing.reduction import send_handle
from pathlib import Path

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_")  # by Python or the C library


class WarmStarts:
    def __init__(self):
        self._variables = _read_at_start(os.environ)
        self._idle = collections.defaultdict(list)
        self._runs = collections.Counter()  # by folder

    def can_start(self, env):
        return _read_at_start(env) == self._variables

    def start(self, argv, cwd, env):
        """Like Popen, with no input and with text from two pipes."""
        turn = 0
        if argv[1:2] == ["run"]:  # two servers take turns, so that a set's order differs from run to run
            turn = self._runs[cwd] % 2
            self._runs[cwd] += 1
        idle = self._idle[os.getuid(), os.readlink("/proc/thread-self/ns/mnt"), turn]
        try:
            server = idle.pop()
        except IndexError:
            server = _Server(self._variables)
        return _Command(server, idle, argv, cwd, env)


class _Server:
    """It has the account and the mounts of the test that started it, and ends with the test process."""

    def __init__(self, env):
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("warm_server.py"), str(theirs.fileno())],
                cwd="/",
                env=env,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )

    def fork(self, argv, cwd, env, pipes):
        try:
            self.connection.send((argv, cwd, env))
            for pipe in pipes:
                send_handle(self.connection, pipe, self._process.pid)
            return self.connection.recv()
        except (EOFError, ConnectionError):
            raise AssertionError(f"sgate cannot start:\n{self._process.stderr.read().decode()}") from None


class _Command:
    """What `Project` needs of a Popen."""

    def __init__(self, server, idle, argv, cwd, env):
        self.args, self.returncode = argv, None
        self._server, self._idle = server, idle
        ours, theirs = zip(os.pipe(), os.pipe(), strict=True)
        self._pid = server.fork(argv, cwd, env, theirs)
        for pipe in theirs:
            os.close(pipe)
        self._output = {pipe: bytearray() for pipe in ours}
        self._open = {*ours, server.connection}

    def poll(self):
        return self.returncode

    def kill(self):
        if not self._server.connection.poll():
            os.kill(self._pid, signal.SIGKILL)

    def communicate(self, timeout=200):
        deadline = time.monotonic() + timeout
        while self._open:
            if not (ready := wait(self._open, deadline - time.monotonic())):
                raise subprocess.TimeoutExpired(self.args, timeout)
            for source in ready:
                self._read(source)
        return [io.TextIOWrapper(io.BytesIO(output)).read() for output in self._output.values()]

    def _read(self, source):
        if source is self._server.connection:
            self._open.remove(source)
            self.returncode = source.recv()
            self._idle.append(self._server)
        elif data := os.read(source, 1 << 16):
            self._output[source] += data
        else:
            self._open.remove(source)
            os.close(source)


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
