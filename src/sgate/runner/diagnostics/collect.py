"""Starts the diagnostic node tasks. Nothing that goes wrong in them changes the result."""

from __future__ import annotations

import contextlib
import resource
import time
from collections.abc import Container

from sgate.protocol.log_format import DIAGNOSTICS_TAG
from sgate.protocol.result import Failure
from sgate.runner import clock
from sgate.runner.commands.launcher import Launcher
from sgate.runner.commands.running import Running
from sgate.runner.diagnostics.report import DiagnosticRequest
from sgate.runner.failure import CRASH_CODES
from sgate.runner.job_environment import Node

MOST_NODES = 8


def diagnose_hang(launcher: Launcher, running: Running) -> bool:
    """Logs the processes and stacks of a command that hangs, and returns whether its time ran out.

    Its own nodes come first, but its srun or its server may be stuck on another.
    """
    nodes = sorted(launcher.allocation.nodes, key=lambda node: node.name not in running.busy_nodes)
    since = time.time() - (clock.now() - running.started)
    return _collect(launcher, "report_hang", nodes, since, running.spec.marker, crashed=False)


def diagnose_exit(launcher: Launcher, failure: Failure, since: float, ulimits: Container[str]) -> None:
    """Logs the backtraces and Xid errors since a failed step began, if there may be any.

    The exit code alone does not decide that: make or a launcher may hide a crash behind its own.
    """
    crashed = failure.exit_code in CRASH_CODES
    may_dump = "core" in ulimits or resource.getrlimit(resource.RLIMIT_CORE)[0] != 0
    nodes = [node for node in launcher.allocation.nodes if node.name in failure.nodes]
    if failure.exit_code and nodes and (crashed or may_dump or nodes[0].gpus):
        _collect(launcher, "report_crash", nodes, since, marker="", crashed=crashed)


def _collect(
    launcher: Launcher, task: str, nodes: list[Node], since: float, marker: str, crashed: bool
) -> bool:
    """Runs the node task, and returns whether it had to be stopped."""
    limits, supervisor = launcher.supervisor.limits, launcher.supervisor
    if limits.termination.signal:
        return False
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
        running = launcher.start_node_task(DIAGNOSTICS_TAG, task, request, nodes)
        supervisor.loop.until(lambda: running.ended or limits.termination.signal, request.budget_s)
        is_cut_short = not running.ended
        supervisor.stop([running])
        return is_cut_short
    return False
