"""Looks at the machine's processes, any of which may end meanwhile."""

import contextlib
import os
import signal

from sgate.runner.processes.descendants import parents, read_proc


def processes_with(text):
    """The command lines, of all live processes, that hold `text`."""
    pids = filter(str.isdigit, os.listdir("/proc"))  # not `parents`, whose misses the tests are to find
    lines = (read_proc(pid, "cmdline").replace(b"\0", b" ").decode(errors="replace") for pid in pids)
    return [line for line in lines if text in line]


def children_of(parent):
    return [pid for pid, its_parent in parents().items() if its_parent == parent]


def send(number, pids):
    """Sends a signal to those that still live."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_children(parent):
    send(signal.SIGKILL, children_of(parent))


@contextlib.contextmanager
def frozen(*pids):
    """These processes keep their connections, and answer nothing."""
    try:
        send(signal.SIGSTOP, pids)
        yield
    finally:
        send(signal.SIGCONT, pids)
