"""A configured cluster: its transport, its scheduler and its work directory."""

from __future__ import annotations

import shlex
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from sgate.cluster.local import Local
from sgate.cluster.scheduler import Scheduler
from sgate.cluster.slurm.scheduler import Slurm
from sgate.cluster.transport.interface import Misconfigured, T, ThisHost, Transport
from sgate.host import commands, workdir
from sgate.model.site import ClusterSettings
from sgate.protocol.layout import WorkDir
from sgate.protocol.locales import UTF8_MODE

_DEFAULT_REMOTE_WORKDIR = "~/.local/state/sgate/work"
_RUNNER_TRUSTED_S = 60
_MOST_LOCAL_CALLS = 8  # with a deadline; a link carries one at a time


class Cluster:
    """One cluster of the site file: the way to its login node, its scheduler and its work directory.

    It connects when first used, so any property may raise NoAnswer or OSError. Threads may share it.
    `home_workdir` is the work directory of a cluster on this host that names none.
    """

    def __init__(
        self, settings: ClusterSettings, home_workdir: Path, deadline_s: float | None = None
    ) -> None:
        self.name, self.settings = settings.name, settings
        self.transport = open_transport(settings, deadline_s)
        self.call = self.transport.call
        self.has_answered = False  # whether its scheduler has answered any run of this process
        # By sending cluster, None being this host. Without it, runs would each send their common source.
        self.receiving_from: dict[str | None, threading.Lock] = defaultdict(threading.Lock)
        # Not cached_property: before Python 3.12 all instances share its lock, which a silent cluster holds.
        self._cache: dict[str, Any] = {}
        self._cache_lock = threading.RLock()
        self._runner: Path | None = None
        self._runner_checked = 0.0
        default_workdir = _DEFAULT_REMOTE_WORKDIR if settings.remote else str(home_workdir)
        self._workdir = settings.workdir or default_workdir

    @property
    def host(self) -> workdir.HostInfo:
        try:
            return self._cached("host", lambda: self.call(workdir.describe, self._workdir))
        except (FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError) as error:
            raise Misconfigured(f"its `workdir` cannot be made: {error}") from None

    @property
    def login_environment(self) -> dict[str, str]:
        return self._cached("login_environment", lambda: self.call(commands.login_environment))

    @property
    def fresh_environment(self) -> dict[str, str]:
        return self._cached("fresh_environment", lambda: self.call(commands.fresh_environment))

    @property
    def workdir(self) -> WorkDir:
        return self.host.workdir

    @property
    def scheduler(self) -> Scheduler:
        return self._cached("scheduler", self._make_scheduler)

    @property
    def runner(self) -> Path:
        """The runner's path there, where it is installed. Checked each minute: a server may outlive it."""
        if not self._runner or time.monotonic() > self._runner_checked + _RUNNER_TRUSTED_S:
            from sgate.cluster.transport.bundle import bundle  # only a command that submits needs zipfile

            self._runner = self.call(workdir.install_runner, self.workdir, bundle("runner"))
            self._runner_checked = time.monotonic()
        return self._runner

    def runner_command(self, runner: Path, *args: str) -> str:
        """Lines of bash that exec the runner with these arguments."""
        named = self.settings.python
        # The login node's own interpreter comes first: on a node, PATH may lead to an old one or a slow shim.
        # If that node has another architecture, exec fails and the next line is tried.
        exact = self.host.python if self.settings.remote or named == "python3" else shutil.which(named)
        pythons = [named] if "/" in named or not exact else [exact, named]
        starts = [
            f"exec {shlex.join([python, '-I', '-S', UTF8_MODE, str(runner), *args])}" for python in pythons
        ]
        return "\n".join(["shopt -s execfail", *starts])

    def _make_scheduler(self) -> Scheduler:
        if self.settings.scheduler == "local":
            return Local(self.transport, self.host)
        return Slurm(self.transport, self.settings, self.workdir)

    def _cached(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._cache:
            with self._cache_lock:
                if name not in self._cache:
                    self._cache[name] = make()
        return cast(T, self._cache[name])


def open_transport(
    settings: ClusterSettings, deadline_s: float | None = None, may_prompt: bool = True
) -> Transport:
    """The transport to a cluster. Without `may_prompt`, ssh never asks for a password.

    `deadline_s` is for callers that only read: see `WithDeadline`.
    """
    transport: Transport = ThisHost()
    if settings.remote:
        from sgate.cluster.transport.ssh import Remote  # slow to import

        transport = Remote(settings, may_prompt)
    if deadline_s is None:
        return transport
    from sgate.cluster.transport.deadline import WithDeadline  # a run starts without it

    return WithDeadline(transport, deadline_s, 1 if settings.remote else _MOST_LOCAL_CALLS)
