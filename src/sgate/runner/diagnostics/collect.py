"""Sends the diagnostic chores to the nodes. Nothing that goes wrong in them changes the result."""

from __future__ import annotations

import contextlib
import resource
import time
from collections.abc import Container, Sequence

from sgate.protocol import codec
from sgate.protocol.result import Failure
from sgate.runner.commands.launcher import Launcher
from sgate.runner.commands.running import Running
from sgate.runner.diagnostics.report import DiagnosticRequest
from sgate.runner.failure import CRASH_CODES
from sgate.runner.job_environment import Node

TAG = "diagnostics"
MOST_NODES = 8


def diagnose_hang(launcher: Launcher, running: Running) -> None:
    """On the command's own nodes first; its srun or its server may be stuck on another."""
    nodes = sorted(launcher.allocation.nodes, key=lambda node: node.name not in running.busy_nodes)
    since = time.time() - (time.monotonic() - running.started)
    _ask(launcher, "report_hang", nodes, since, marker=running.task.marker)


def diagnose_exit(launcher: Launcher, failure: Failure, since: float, ulimits: Container[str]) -> None:
    """A crash may also hide behind the exit code of make or of a launcher."""
    crashed = failure.exit_code in CRASH_CODES
    may_dump = "core" in ulimits or resource.getrlimit(resource.RLIMIT_CORE)[0] != 0
    nodes = [node for node in launcher.allocation.nodes if node.name in failure.nodes]
    if failure.exit_code and nodes and (crashed or may_dump or nodes[0].gpus):
        _ask(launcher, "report_crash", nodes, since, crashed=crashed)


def _ask(
    launcher: Launcher,
    chore: str,
    nodes: Sequence[Node],
    since: float,
    marker: str = "",
    crashed: bool = False,
) -> None:
    limits, supervisor = launcher.supervisor.limits, launcher.supervisor
    if limits.termination.signal:
        return
    nodes = nodes[:MOST_NODES]
    request = DiagnosticRequest(
        marker=marker,
        others_marker=launcher.commands_marker,
        crashed=crashed,
        accelerator=launcher.allocation.hardware.accelerator,
        buses={node.name: tuple(gpu.bus for gpu in node.gpus) for node in nodes if node.devices},
        since=since,
        budget_s=limits.diagnostics_s(),
    )
    with contextlib.suppress(OSError):
        running = launcher.start_chore(TAG, chore, codec.dumps(request), nodes)
        supervisor.loop.until(lambda: running.ended or limits.termination.signal, request.budget_s)
        supervisor.stop([running])
