"""A configured cluster: its transport, its scheduler and its work directory."""

from __future__ import annotations

import shlex
import shutil
import threading
import time
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from sgate.cluster.local import Local
from sgate.cluster.scheduler import Scheduler
from sgate.cluster.slurm.scheduler import Slurm
from sgate.cluster.transport.bundle import bundle
from sgate.cluster.transport.interface import Misconfigured, ThisHost, Transport
from sgate.cluster.transport.ssh import Remote
from sgate.host import commands, workdir
from sgate.model.site import ClusterSettings
from sgate.protocol.layout import WorkDir

_DEFAULT_REMOTE_WORKDIR = "~/.local/state/sgate/work"
_RUNNER_TRUSTED_S = 60


class Cluster:
    """Connects when first used, so any attribute may raise NoAnswer or OSError."""

    def __init__(self, settings: ClusterSettings, home_workdir: Path) -> None:
        self.name, self.settings = settings.name, settings
        self.transport: Transport = Remote(settings) if settings.remote else ThisHost()
        self.call = self.transport.call
        self.has_answered = False  # whether its scheduler has, for any run of this process
        # Runs that start together would each send the source that they have in common.
        self.receiving_from: dict[str | None, threading.Lock] = defaultdict(threading.Lock)
        self._runner: Path | None = None
        self._runner_checked = 0.0
        self._workdir = settings.workdir or (
            _DEFAULT_REMOTE_WORKDIR if settings.remote else str(home_workdir)
        )

    @cached_property
    def host(self) -> workdir.HostInfo:
        try:
            return self.call(workdir.describe, self._workdir)
        except (FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError) as error:
            raise Misconfigured(f"its `workdir` cannot be made: {error}") from None

    @cached_property
    def login_environment(self) -> dict[str, str]:
        return self.call(commands.login_environment)

    @cached_property
    def fresh_environment(self) -> dict[str, str]:
        return self.call(commands.fresh_environment)

    @property
    def workdir(self) -> WorkDir:
        return self.host.workdir

    @cached_property
    def scheduler(self) -> Scheduler:
        if self.settings.scheduler == "local":
            return Local(self.transport, self.host)
        return Slurm(self.transport, self.settings, self.workdir)

    @property
    def runner(self) -> Path:
        """Checked again from time to time, since a server may outlive the file."""
        if not self._runner or time.monotonic() > self._runner_checked + _RUNNER_TRUSTED_S:
            self._runner = self.call(workdir.install_runner, self.workdir, bundle("runner"))
            self._runner_checked = time.monotonic()
        return self._runner

    def runner_command(self, runner: Path, *args: str) -> str:
        """Lines of bash that become the runner."""
        named = self.settings.python
        # The login node's own interpreter comes first: on a node, PATH may lead to an old one or a slow shim.
        # If that node has another architecture, exec fails and the next line is tried.
        exact = self.host.python if self.settings.remote or named == "python3" else shutil.which(named)
        pythons = [named] if "/" in named or not exact else [exact, named]
        starts = [f"exec {shlex.join([python, '-I', '-S', str(runner), *args])}" for python in pythons]
        return "\n".join(["shopt -s execfail", *starts])
