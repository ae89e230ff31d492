"""What the diagnostic node tasks share: their request, and a report with stacks and the GPUs' state."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sgate.runner import clock, node_task
from sgate.runner.devices.vendors import state_command
from sgate.runner.processes.system_tool import Reply, run_tool

LONGEST_SECTION_LINES = 200
TOOL_TIMEOUT_S = 20
# Arguments may hold pieces of secrets, and debuginfod would wait for a network that nodes often lack.
GDB = ("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set print frame-arguments none")
_BACKTRACE_LINE = re.compile(r"#\d+ |Thread \d+ |Program terminated|ptrace: ")
_XID = re.compile(r"\[\s*([\d.]+)\].*NVRM: Xid \((?:PCI:)?(\w+:\w+:\w+)")


@dataclass(frozen=True)
class DiagnosticRequest:
    """Which processes and GPUs to look at, and for how long."""

    marker: str  # of the command that hangs
    others_marker: str  # of all the attempt's commands
    crashed: bool
    accelerator: str
    buses: dict[str, tuple[str, ...]]  # of the job's GPUs, for each node that has some
    since: float  # when the step began: what is older is not its doing
    budget_s: float


class DiagnosticReport:
    """Reads the node task's request, runs tools within its time budget, and prints titled sections."""

    def __init__(self) -> None:
        self.request = node_task.request(DiagnosticRequest)
        self._deadline = clock.now() + self.request.budget_s

    def left_s(self) -> float:
        return self._deadline - clock.now()

    def ask(self, argv: Sequence[str]) -> Reply:
        return run_tool(argv, max(0.1, min(TOOL_TIMEOUT_S, self.left_s())))

    def section(self, title: str, lines: Sequence[str]) -> None:
        if lines:
            left_out = ["..."] if len(lines) > LONGEST_SECTION_LINES else []
            heading = f"sgate: {title} on {node_task.node_name()}"
            print(heading, *lines[:LONGEST_SECTION_LINES], *left_out, sep="\n", flush=True)


def native_stack(report: DiagnosticReport, *arguments: str) -> list[str]:
    reply = report.ask([*GDB, *arguments])
    was_stopped = reply.exit_code is None and not reply.missing
    lines = [line for line in reply.output.splitlines() if _BACKTRACE_LINE.match(line)]
    return [*lines, "sgate: gdb needed more time than there was"] if was_stopped else lines


def report_gpu_state(report: DiagnosticReport) -> None:
    if node_task.node_name() in report.request.buses and (argv := state_command(report.request.accelerator)):
        reply = report.ask(argv)
        error = [f"{argv[0]} {reply.error}"] if reply.error else []
        report.section("GPU state", reply.output.splitlines() + error)


def report_xids(report: DiagnosticReport) -> None:
    """Prints the Xid errors that NVIDIA's driver has told the kernel since the step began."""
    if (buses := report.request.buses.get(node_task.node_name())) is not None:
        since_boot_s = clock.now() - (time.time() - report.request.since)
        report.section("new Xid lines", new_xids(report.ask(["dmesg"]).output, since_boot_s, buses))


def new_xids(kernel_log: str, since_boot_s: float, buses: Sequence[str]) -> list[str]:
    """The kernel log's Xid lines for the GPUs on `buses`, from `since_boot_s` on.

    Those of another job's GPU, or from before this attempt, would blame the node for nothing.
    """
    known = [bus.lower() for bus in buses if ":" in bus]
    return [
        line
        for line in kernel_log.splitlines()
        if (xid := _XID.match(line))
        and float(xid[1]) >= since_boot_s
        and (not known or any(xid[2].lower() in bus for bus in known))
    ]
