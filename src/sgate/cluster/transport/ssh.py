"""One connection to a login node, through OpenSSH or a gateway, that carries every call."""

from __future__ import annotations

import os
import re
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any, cast

from sgate.cluster.transport.bundle import bundle
from sgate.cluster.transport.interface import Misconfigured, NoAnswer, P, T
from sgate.host import wire
from sgate.model.site import ClusterSettings
from sgate.protocol.backoff import back_off_s

_BLOCK_BYTES = 1 << 20
_LOGIN_PATIENCE_S = 90  # time for a person to type a second factor
_CALL_PATIENCE_S = 30
_LONGEST_PAUSE_S = 30
_OLD_PYTHON = "its Python is too old; set `python` in the site file"
_LINK_ERRORS = (OSError, EOFError, ValueError)

# The zip file lives on as an open descriptor, so nothing is left on the host, however this ends.
_BOOTSTRAP = f"""
import os, sys, tempfile
if sys.version_info < (3, 9):
    sys.exit({_OLD_PYTHON!r})
os.write(1, {wire.READY!r})
code = tempfile.TemporaryFile()
code.write(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))
code.flush()
sys.path.insert(0, "/dev/fd/%d" % code.fileno())
from sgate.host.main import main
main()
"""


class Link:
    def __init__(self, argv: list[str], patience_s: float) -> None:
        self.patience_s = patience_s
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # The link must outlast Ctrl-C, to cancel the jobs, and after --detach the terminal. A session of
        # its own would do that too, but ssh needs the terminal to ask for a second factor.
        self._process = subprocess.Popen(
            ["sh", "-c", 'trap "" INT HUP; exec "$@"', "sh", *argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        assert self._process.stdin and self._process.stdout
        self._pipes = (self._process.stdin, self._process.stdout)
        self._to, self._from = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._to, False)
        self._received = bytearray()

    def write(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            self._wait(self._to, select.POLLOUT)
            left = left[os.write(self._to, left[:_BLOCK_BYTES]) :]

    def readline(self) -> bytes:
        while (end := self._received.find(b"\n")) < 0:
            self._receive()
        return self.read(end + 1)

    def read(self, size: int) -> bytes:
        while len(self._received) < size:
            self._receive()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def close(self) -> str:
        """End the process. Returns the last that it complained of."""
        for pipe in self._pipes:
            pipe.close()
        try:
            self._process.wait(0.2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with self._errors:
            self._errors.seek(0)
            return " ".join(self._errors.read().decode(errors="replace").strip().splitlines()[-2:])

    def _receive(self) -> None:
        self._wait(self._from, select.POLLIN)
        block = os.read(self._from, _BLOCK_BYTES)
        if not block:
            raise EOFError("the connection was closed")
        self._received += block

    def _wait(self, descriptor: int, event: int) -> None:
        poller = select.poll()
        poller.register(descriptor, event)
        if not poller.poll(self.patience_s * 1000):
            raise TimeoutError(f"no answer for {self.patience_s:g} s")


class Remote:
    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        self._hosts = list(settings.ssh) or [settings.command[0]]  # the first is the one in use
        self._link: Link | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._complaint = ""

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        link = self._link or self._connect()
        try:
            link.write(wire.frame((wire.name_of(function), args, kwargs)))
            kind, value = _read_answer(link)
        except _LINK_ERRORS as error:
            raise self._lost(link.close() or str(error)) from None
        if kind == "os-error":
            raise OSError(*value)
        if kind == "crash":
            raise RuntimeError(f"on {self._hosts[0]}:\n{value}")
        return cast(T, value)

    def interactive_argv(self, argv: list[str], terminal: bool) -> list[str]:
        return [*self._prefix(self._hosts[0], terminal), shlex.join(["bash", "-lc", shlex.join(argv)])]

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _lost(self, said: str) -> NoAnswer:
        """A broken pipe tells nothing. If the host is gone, the next connection tells why."""
        host, self._link = self._hosts[0], None
        try:
            self._connect()
        except NoAnswer as error:
            said = str(error)
        return NoAnswer(f"the link to {host} was lost: {said}")

    def _connect(self) -> Link:
        if time.monotonic() < self._retry_at:
            raise NoAnswer(self._complaint)
        complaints = []
        for host in list(self._hosts):
            # One plain word means the same whether the gateway hands it to a shell or executes it.
            link = Link([*self._prefix(host, terminal=False), "bash"], _LOGIN_PATIENCE_S)
            try:
                self._start_agent(link)
            except _LINK_ERRORS as error:
                said = link.close() or str(error)
                if self._lacks_python(said):
                    raise Misconfigured(f"{host} cannot start Python 3.9 or newer: {said}") from None
                complaints.append(f"cannot reach {host}: {said}")
                self._hosts.append(self._hosts.pop(0))
                continue
            self._link, self._failures = link, 0
            return link
        self._retry_at = time.monotonic() + back_off_s(self._failures, 1, _LONGEST_PAUSE_S, factor=1.5)
        self._failures += 1
        self._complaint = "; ".join(complaints)
        raise NoAnswer(self._complaint)

    def _lacks_python(self, said: str) -> bool:
        return (
            _OLD_PYTHON in said
            or re.search(f"{re.escape(self._settings.python)}: (not found|No such)", said) is not None
        )

    def _start_agent(self, link: Link) -> None:
        python = shlex.join([self._settings.python, "-I", "-S", "-c", _BOOTSTRAP])
        tool = "sbatch" if self._settings.scheduler == "slurm" else "bash"
        # A login shell is slow and talkative, but at many sites only it finds Slurm or a recent Python.
        fallback = shlex.join(["bash", "-lc", f"exec {python}"])
        link.write(f"command -v {tool} >/dev/null && {python} && exit; exec {fallback}\n".encode())
        while not link.readline().endswith(wire.READY):
            pass
        code = bundle("host")
        link.write(b"%d\n%b" % (len(code), code))
        link.patience_s = _CALL_PATIENCE_S

    def _prefix(self, host: str, terminal: bool) -> list[str]:
        if self._settings.command:
            return list(self._settings.command)
        config = ["-F", os.path.expanduser(self._settings.ssh_config)] if self._settings.ssh_config else []
        options = ["-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=15", "-o", "RemoteCommand=none"]
        return ["ssh", *config, *options, "-t" if terminal else "-T", "--", host]


def _read_answer(link: Link) -> tuple[str, Any]:
    while True:
        kind, value = wire.read_frame(link)
        if kind != "working":
            return kind, value
