"""Fresh projects on a Slurm lab, for the benchmarks of tests and experiments."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.project import Project
from tests.support.tools import ROOT

BUSY_QUEUE = ROOT / "lab" / "busy-queue"


@contextlib.contextmanager
def fresh_project(lab):
    """With no history, on an idle lab."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), "slurm", lab)
        project.env |= lab.env | {"SGATE_HOME": f"{scratch}/home", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        project.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        try:
            yield project
        finally:
            project.close()
            lab.reset()


def in_busy_queue(project, wait_s, *argv):
    """Run a command in the project under lab/busy-queue. Returns the finished process and the measures."""
    project.save_site()
    done = subprocess.run(
        [sys.executable, BUSY_QUEUE, str(wait_s), *argv],
        cwd=project.root,
        env=os.environ | project.lab.env | project.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done, json.loads(done.stderr.splitlines()[-1])


def install(folder, *packages):
    """Into a folder of their own, for PYTHONPATH."""
    command = [sys.executable, "-m", "uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable]
    subprocess.run([*command, "--target", folder, *packages], check=True)
