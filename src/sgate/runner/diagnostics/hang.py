"""The node task that describes the attempt's processes on one node, while they still hang."""

from __future__ import annotations

import os
from collections.abc import Iterator

from sgate.runner import node_task
from sgate.runner.diagnostics.report import DiagnosticReport, native_stack, report_gpu_state, report_xids
from sgate.runner.processes import descendants
from sgate.runner.processes.descendants import read_proc

MOST_STACKS = 8
# These only wait, so their stacks tell nothing.
_WRAPPERS = {"bash", "sh", "dash", "sleep", "srun", "make", "tee", "timeout", "conmon", "podman", "docker"}


def report_hang() -> int:
    """Prints the process trees, new Xid lines, the stacks of the likeliest culprits and the GPUs' state."""
    report = DiagnosticReport()
    hung = _on_this_node(descendants.find(None, report.request.marker))
    others = _on_this_node(descendants.find(None, report.request.others_marker)) - hung
    parents = descendants.parents()
    report.section("process tree", list(_tree(hung, parents)))
    report.section("other processes of the job", list(_tree(others, parents)))
    report_xids(report)
    waiting = set(parents.values())
    suspects = sorted(hung | others, key=lambda pid: (pid not in hung, pid in waiting, pid))
    for pid in [pid for pid in suspects if _name(pid) not in _WRAPPERS][:MOST_STACKS]:
        if report.left_s() > report.request.budget_s / 3:  # the rest is for the GPUs
            report.section(f"stack of {pid} ({_name(pid)})", _stack(report, pid))
    report_gpu_state(report)
    return 0


def _on_this_node(pids: set[int]) -> set[int]:
    """The processes that belong to this Slurm node. Several of Slurm's nodes can be one machine."""
    here = f"SLURMD_NODENAME={node_task.node_name()}".encode()

    def is_here(pid: int) -> bool:
        variables = read_proc(pid, "environ").split(b"\0")
        return all(item == here for item in variables if item.startswith(b"SLURMD_NODENAME="))

    return set(filter(is_here, pids)) if "SLURMD_NODENAME" in os.environ else pids


def _tree(pids: set[int], parents: dict[int, int], above: int | None = None, depth: int = 0) -> Iterator[str]:
    for pid in sorted(pids):
        if parents.get(pid) == above if depth else parents.get(pid) not in pids:
            state = _text(pid, "stat").rpartition(") ")[2][:1]
            waits_in = _text(pid, "wchan").strip("0") or "-"
            yield f"{'  ' * depth}{pid} {state} {waits_in} {' '.join(_text(pid, 'cmdline').splitlines())}"
            yield from _tree(pids, parents, pid, depth + 1)


def _stack(report: DiagnosticReport, pid: int) -> list[str]:
    try:
        is_python = "python" in os.path.basename(os.readlink(f"/proc/{pid}/exe"))
    except OSError:
        return []
    python = _python_stack(report, pid) if is_python else []
    return python or native_stack(report, "-p", str(pid), "-ex", "thread apply all -ascending bt 30")


def _python_stack(report: DiagnosticReport, pid: int) -> list[str]:
    reply = report.ask(["py-spy", "dump", "--nonblocking", "--pid", str(pid)])
    return [] if reply.error else [line for line in reply.output.splitlines() if line.strip()]


def _name(pid: int) -> str:
    return _text(pid, "comm")


def _text(pid: int, name: str) -> str:
    return read_proc(pid, name).replace(b"\0", b" ").decode(errors="replace").strip()
