"""Small helpers for all tests."""

import contextlib
import os
import random
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sgate-tests"
PYTHON39 = TOOLS / "python39" / "bin" / "python3.9"  # from .ci/install-tools
NODE_PYTHON = os.path.realpath(PYTHON39 if PYTHON39.exists() else sys.executable)
# Plugins that happen to be installed would triple each start, and this one of pytest's own slows each exit.
QUICK = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "-p no:unraisableexception",
    "QUICK_PYTHON": "1",  # see scripts/setup
}
GIT_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "test"), ("EMAIL", "test@example.org"))
}


def free_port():
    """A port that no outgoing connection, job or lab can take before its user binds it."""
    while True:
        port = random.SystemRandom().randrange(8200, 12000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(condition, timeout_s=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout_s} s"
        time.sleep(0.05)
    return value


def require(*programs, root=False):
    """Skip the test, with the reason, on a machine that cannot run it."""
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if missing := [program for program in programs if not shutil.which(program, path=path)]:
        pytest.skip(f"needs {', '.join(missing)}; .ci/install installs what the tests use")
    if root and os.getresuid()[2] != 0:
        pytest.skip("needs root")
