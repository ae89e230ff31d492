"""A report's sections on GPUs: their state, and the Xid errors that NVIDIA's driver told the kernel."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from sgate.runner import node_task
from sgate.runner.devices.vendors import TOOLS
from sgate.runner.diagnostics.report import DiagnosticReport

_XID = re.compile(r"\[\s*([\d.]+)\].*NVRM: Xid \((?:PCI:)?(\w+:\w+:\w+)")


def report_state(report: DiagnosticReport) -> None:
    if node_task.node_name() in report.request.buses:
        tool = TOOLS[report.request.accelerator]
        reply = report.ask([tool])
        error = [f"{tool} {reply.error}"] if reply.error and not reply.missing else []
        report.section("GPU state", reply.output.splitlines() + error)


def report_xids(report: DiagnosticReport) -> None:
    if (buses := report.request.buses.get(node_task.node_name())) is not None:
        since_boot_s = time.monotonic() - (time.time() - report.request.since)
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
