"""The node task that prints the backtraces of new core dumps, and new Xid lines, on one node."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sgate.runner import clock, node_task
from sgate.runner.diagnostics.report import GDB, DiagnosticReport, native_stack, report_xids
from sgate.runner.workspace.paths import CONTAINER_WORKSPACE

MOST_CORES = 2
_SEARCH_S = 3
_CLOCK_SLACK_S = 1  # a file server's clock stamps the core
_ELF_CORE = re.compile(rb"\x7fELF.{12}(\x04\x00|\x00\x04)", re.DOTALL)


def report_crash() -> int:
    report = DiagnosticReport()
    report_xids(report)
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    cores = sorted(_new_cores(pattern, report.request.since - _CLOCK_SLACK_S))
    for _, core in cores[-MOST_CORES:]:
        trace = _backtrace(report, core)
        report.section(f"backtrace of {core}", trace or ["(gdb is not installed, or cannot read it)"])
    if report.request.crashed and not cores:
        handed_on = f"this node hands cores to {pattern[1:].partition(' ')[0]}"
        fix = handed_on if pattern[:1] == "|" else "see `ulimits: {core: unlimited}`"
        node_task.say(f"there is no core for a backtrace; {fix}")
    return 0


def _new_cores(pattern: str, since: float) -> Iterator[tuple[float, str]]:
    """The time and path of each new core dump in the workspace, or in the node's folder for them.

    All jobs share that folder, so only the dumps of programs that ran from this workspace count there.
    """
    if pattern.startswith("|"):
        return
    folder, name = os.path.split(pattern)
    start, deadline = name.partition("%")[0], clock.now() + _SEARCH_S
    shared = os.path.isabs(folder)
    for parent, _, files in os.walk(folder.partition("%")[0] if shared else os.getcwd()):
        if clock.now() > deadline:
            return
        for path in (os.path.join(parent, file) for file in files if file.startswith(start)):
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                is_new_file = status.st_mtime >= since and status.st_size and os.path.isfile(path)
                if is_new_file and status.st_uid == os.getuid() and _is_core(path, shared):
                    yield status.st_mtime, path


def _is_core(path: str, shared: bool) -> bool:
    with open(path, "rb") as file:
        notes = file.read(1 << 22)
    ours = os.fsencode(os.getcwd()) in notes or CONTAINER_WORKSPACE.encode() in notes
    return bool(_ELF_CORE.match(notes)) and (ours or not shared)


def _backtrace(report: DiagnosticReport, core: str) -> list[str]:
    """The core dump's backtrace. gdb needs the program too, which is the first file that the dump maps."""
    mappings = report.ask([*GDB, "-c", core, "-ex", "info proc mappings"]).output
    first = re.search(r"^\s*0x\w+\s+0x\w+\s+0x\w+\s+0x\w+\s+(/.*\S)", mappings, re.MULTILINE)
    program = first[1].replace(CONTAINER_WORKSPACE, os.getcwd(), 1) if first else ""
    lines = native_stack(report, *([program] if os.path.isfile(program) else []), "-c", core, "-ex", "bt 40")
    return list(dict.fromkeys(lines))  # gdb prints the innermost frame twice
