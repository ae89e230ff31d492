"""The entry point of runner.pyz: runs an allocation, an attempt, a debug shell or a node task."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from sgate.protocol.layout import AllocationDir, AttemptDir
from sgate.protocol.locales import restore_locale

USAGE = "usage: runner.pyz allocation DIR | attempt DIR [GRANT] | shell DIR [COMMAND...] | check"

# Each node task is the function of that name in that module.
_NODE_TASKS = {
    "relay": "spawn.relay",
    "survey": "preflight.survey",
    "probe": "services.probe",
    "keep_container": "containers.on_node",
    "keep_replica": "replicas.on_node",
    "sync_replica": "replicas.on_node",
    "clear_scratch": "workspace.scratch",
    "report_hang": "diagnostics.hang",
    "report_crash": "diagnostics.crash",
    "watch_memory": "limits.memory",
}


def main() -> NoReturn:
    # Every job waits for this process to start and to end; collections and finalisers slow both.
    gc.set_threshold(100_000)
    # Once it has freed a large block, glibc stops handing each block of output back to the kernel.
    bytes(4 << 20)
    restore_locale()
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("sgate-runner")  # so that a step's `pkill python` or `killall python3` spares it
    code = _dispatch(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(code)


def _dispatch(command: str = "", folder: str | None = None, *rest: str) -> int:
    if command in _NODE_TASKS:
        return int(getattr(importlib.import_module(f"sgate.runner.{_NODE_TASKS[command]}"), command)())
    if command in ("allocation", "attempt") and folder:
        folder, sys.argv[0] = os.path.abspath(folder), os.path.abspath(sys.argv[0])
        os.chdir("/")  # off the shared disk
    if command == "allocation" and folder and not rest:
        from sgate.runner.worker.main import run_allocation

        return run_allocation(AllocationDir(Path(folder)))
    if command == "attempt" and folder:
        from sgate.runner.limits.time_limit import Termination

        termination = Termination()  # before the slow imports
        from sgate.runner.attempt import run_attempt

        return run_attempt(AttemptDir(Path(folder)), termination, *rest[:1])
    if command == "shell" and folder:
        from sgate.runner.debug.shell import open_shell

        return open_shell(AttemptDir(Path(folder).absolute()), rest)
    if command == "check":  # that this Python has all that the runner needs
        for module in ("worker.main", "attempt", *_NODE_TASKS.values()):
            importlib.import_module(f"sgate.runner.{module}")
        return 0
    print(USAGE, file=sys.stderr)
    return 2
