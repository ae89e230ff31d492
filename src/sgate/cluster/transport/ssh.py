"""One connection to a login node, through OpenSSH or a gateway, that carries every call."""

from __future__ import annotations

import contextlib
import os
import re
import select
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from typing import cast

from sgate.cluster.transport.bundle import bundle
from sgate.cluster.transport.interface import Misconfigured, NoAnswer, P, T
from sgate.host import wire
from sgate.model.site import ClusterSettings
from sgate.protocol.backoff import back_off_s
from sgate.protocol.files import nameless_file
from sgate.protocol.locales import UTF8_MODE

_BLOCK_BYTES = 1 << 20
_LOGIN_TIMEOUT_S = 90  # time for a person to type a second factor
_SILENCE_TIMEOUT_S = 30  # a long call sends heartbeats
_LONGEST_PAUSE_S = 30
_OLD_PYTHON = "its Python is too old; set `python` in the site file"
_LINK_ERRORS = (OSError, EOFError, ValueError)

# Receives the zipped `sgate.host` and runs it. The file has no name, so nothing is ever left on the host.
# It lies in memory where Python can do that, so that `sgate gc` reaches a host whose disks are full.
_BOOTSTRAP = f"""
import os, sys, tempfile
if sys.version_info < (3, 9):
    sys.exit({_OLD_PYTHON!r})
os.write(1, {wire.READY!r})
code = open(os.memfd_create("sgate"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()
code.write(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))
code.flush()
sys.path.insert(0, "/dev/fd/%d" % code.fileno())
from sgate.host.main import main
main()
"""


class Remote:
    """The transport to a login node: calls go one at a time over one link, to an agent started there.

    It connects at the first call and after a loss. It tries each of the cluster's hosts in turn, and backs
    off when none answers. Without `may_prompt` the link has no terminal, so ssh fails where it would ask for
    a password or a second factor.
    """

    def __init__(self, settings: ClusterSettings, may_prompt: bool = True) -> None:
        self._settings, self._may_prompt = settings, may_prompt
        self._lock, self._closed = threading.Lock(), False
        self._hosts = list(settings.ssh) or [settings.command[0]]  # the first is the one in use
        self._link: Link | None = None
        self._newest: Link | None = None  # the same, or one that is still logging in
        self._failures = 0
        self._retry_at = 0.0
        self._last_error = ""

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self._lock:
            link = self._link if self._link and not self._closed else self._connect()
            try:
                link.write(wire.frame((wire.name_of(function), args, kwargs)))
                kind = "working"  # a heartbeat, until the answer comes
                while kind == "working":
                    kind, value = wire.read_frame(link)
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
        """End the link for good.

        If a call hangs in it, a link that cannot prompt is killed, with all that it started. One that shares
        the user's terminal is left to end with this process.
        """
        self._closed = True
        if self._newest and self._lock.locked():
            self._newest.kill_group()
        if self._lock.acquire(timeout=1):
            if self._link:
                self._link.close()
                self._link = None
            self._lock.release()

    def _lost(self, reason: str) -> NoAnswer:
        """The error for a broken link. It connects again, since only that tells why a host is gone."""
        host, self._link = self._hosts[0], None
        try:
            self._connect()
        except NoAnswer as error:
            reason = str(error)
        return NoAnswer(f"the link to {host} was lost: {reason}")

    def _connect(self) -> Link:
        if time.monotonic() < self._retry_at:
            raise NoAnswer(self._last_error)
        errors = []
        for host in list(self._hosts):
            if self._closed:
                raise NoAnswer("the server is stopping")  # no command uses a cluster after closing it
            # One plain word means the same whether the gateway hands it to a shell or executes it.
            argv = [*self._prefix(host, terminal=False), "bash"]
            link = self._newest = Link(argv, _LOGIN_TIMEOUT_S, self._may_prompt)
            if self._closed:  # by another thread, too early for it to see this link
                link.kill_group()
            try:
                self._start_agent(link)
            except _LINK_ERRORS as error:
                reason = link.close() or str(error)
                if self._lacks_python(reason):
                    raise Misconfigured(f"{host} cannot start Python 3.9 or newer: {reason}") from None
                errors.append(f"cannot reach {host}: {reason}")
                self._hosts.append(self._hosts.pop(0))
                continue
            self._link, self._failures = link, 0
            return link
        self._retry_at = time.monotonic() + back_off_s(self._failures, 1, _LONGEST_PAUSE_S, factor=1.5)
        self._failures += 1
        self._last_error = "; ".join(errors)
        raise NoAnswer(self._last_error)

    def _lacks_python(self, reason: str) -> bool:
        is_missing = re.search(f"{re.escape(self._settings.python)}: (not found|No such)", reason)
        return _OLD_PYTHON in reason or bool(is_missing)

    def _start_agent(self, link: Link) -> None:
        """Start `sgate.host` at the other end, where it answers calls until the link closes."""
        python = shlex.join([self._settings.python, "-I", "-S", UTF8_MODE, "-c", _BOOTSTRAP])
        tool = "sbatch" if self._settings.scheduler == "slurm" else "bash"
        # A login shell is slow and talkative, but at many sites only it finds Slurm or a recent Python.
        named = shlex.quote(self._settings.python)
        # bash would say this in the login's language.
        check = f"command -v {named} >/dev/null || {{ echo {named}: not found >&2; exit 127; }}"
        fallback = shlex.join(["bash", "-lc", f"{check}; exec {python}"])
        link.write(f"command -v {tool} >/dev/null && {python} && exit; exec {fallback}\n".encode())
        while not link.readline().endswith(wire.READY):
            pass
        code = bundle("host")
        link.write(b"%d\n%b" % (len(code), code))
        link.timeout_s = _SILENCE_TIMEOUT_S

    def _prefix(self, host: str, terminal: bool) -> list[str]:
        """The words that run a command on a host: the site's gateway, else ssh."""
        if self._settings.command:
            return list(self._settings.command)
        config = ["-F", os.path.expanduser(self._settings.ssh_config)] if self._settings.ssh_config else []
        options = ["-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=15", "-o", "RemoteCommand=none"]
        return ["ssh", *config, *options, "-t" if terminal else "-T", "--", host]


class Link:
    """A child process, such as ssh, as a stream of bytes.

    Reading and writing raise TimeoutError after `timeout_s` without progress.
    """

    def __init__(self, argv: list[str], timeout_s: float, may_prompt: bool) -> None:
        self.timeout_s = timeout_s
        self._stderr = nameless_file()
        # The link must outlast Ctrl-C, to cancel the jobs, and after --detach the terminal. A session of
        # its own does that too, but takes away the terminal, on which ssh asks for a password.
        self._process = subprocess.Popen(
            ["sh", "-c", 'trap "" INT HUP; exec "$@"', "sh", *argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            start_new_session=not may_prompt,
        )
        self._own_group = None if may_prompt else self._process.pid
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
        """End the process, and return the last two lines of its standard error."""
        for pipe in self._pipes:
            pipe.close()
        try:
            self._process.wait(0.2)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(PermissionError):  # a gateway may run as another user
                self._process.kill()
                self._process.wait()
        self.kill_group()
        self._own_group = None
        with self._stderr:
            self._stderr.seek(0)
            return " ".join(self._stderr.read().decode(errors="replace").strip().splitlines()[-2:])

    def kill_group(self) -> None:
        """Kill the process and its children, if they have a session of their own. Any thread may call it."""
        if group := self._own_group:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)

    def _receive(self) -> None:
        self._wait(self._from, select.POLLIN)
        block = os.read(self._from, _BLOCK_BYTES)
        if not block:
            raise EOFError("the connection was closed")
        self._received += block

    def _wait(self, descriptor: int, event: int) -> None:
        poller = select.poll()
        poller.register(descriptor, event)
        if not poller.poll(self.timeout_s * 1000):
            raise TimeoutError(f"no answer for {self.timeout_s:g} s")
