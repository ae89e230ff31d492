"""What the diagnostic node tasks share: their request, their report, and stacks from py-spy and gdb."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sgate.runner import node_task
from sgate.runner.processes.system_tool import Reply, run_tool

LONGEST_SECTION_LINES = 200
TOOL_TIMEOUT_S = 20
# Arguments may hold pieces of secrets, and debuginfod would wait for a network that nodes often lack.
GDB = ("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set print frame-arguments none")
_BACKTRACE_LINE = re.compile(r"#\d+ |Thread \d+ |Program terminated|ptrace: ")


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
        self._deadline = time.monotonic() + self.request.budget_s

    def left_s(self) -> float:
        return self._deadline - time.monotonic()

    def ask(self, argv: Sequence[str]) -> Reply:
        return run_tool(argv, max(0.1, min(TOOL_TIMEOUT_S, self.left_s())))

    def section(self, title: str, lines: Sequence[str]) -> None:
        if lines:
            left_out = ["..."] if len(lines) > LONGEST_SECTION_LINES else []
            heading = f"sgate: {title} on {node_task.node_name()}"
            print(heading, *lines[:LONGEST_SECTION_LINES], *left_out, sep="\n", flush=True)


def python_stack(report: DiagnosticReport, pid: int) -> list[str]:
    reply = report.ask(["py-spy", "dump", "--nonblocking", "--pid", str(pid)])
    return [] if reply.error else [line for line in reply.output.splitlines() if line.strip()]


def native_stack(report: DiagnosticReport, *arguments: str) -> list[str]:
    return [
        line for line in report.ask([*GDB, *arguments]).output.splitlines() if _BACKTRACE_LINE.match(line)
    ]
