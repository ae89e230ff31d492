"""Imports sgate once, and forks it for each command that `tests.support.warm` asks for."""

import gc
import importlib
import os
import sys
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path

from sgate.cli.main import build_app, main

# What `run` imports late. None may read the time or the environment as it is imported.
_LATE = ("engine.loop.driver", "engine.logs.triage", "cluster.slurm.scheduler", "site.settings")


def prepare():
    from sgate.cluster.transport.bundle import bundle
    from sgate.pipeline.shapes import PipelineShape, StageShape
    from sgate.site.shapes import SiteShape

    build_app()
    for module in _LATE:
        importlib.import_module(f"sgate.{module}")
    for shape in (PipelineShape, StageShape, SiteShape):
        shape.model_rebuild()
    bundle("runner")
    Path("/proc/self/comm").write_text("sgate")
    gc.freeze()


def await_command(tests):
    """Returns only in a child, which then has the command's arguments, folder, variables and pipes."""
    while True:
        try:
            argv, cwd, env = tests.recv()
        except EOFError:
            os._exit(0)
        pipes = {number: recv_handle(tests) for number in (1, 2)}
        pid = os.fork()
        for number, pipe in pipes.items():
            if not pid:
                os.dup2(pipe, number)
            os.close(pipe)
        if not pid:
            break
        tests.send(pid)
        tests.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    tests.close()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[:], sys.orig_argv[1:] = argv, argv


if __name__ == "__main__":
    del sys.path[0]
    prepare()
    await_command(Connection(int(sys.argv[1])))
    main()
