"""Runs a system tool, such as nvidia-smi or gdb, that may be missing or may hang."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from sgate.protocol.durations import format_duration
from sgate.protocol.files import nameless_file
from sgate.runner import clock
from sgate.runner.failure import describe_exit, shell_code

_TICK_S = 0.2


class Reply(NamedTuple):
    """What a tool printed, and how it ended."""

    output: str  # with standard error
    error: str | None = None  # such as "exited with code 9"
    exit_code: int | None = None
    missing: bool = False


def run_tool(argv: Sequence[str], timeout_s: float) -> Reply:
    env = {**os.environ, "LC_ALL": "C"}  # its words and numbers are parsed
    with nameless_file() as output:
        try:
            process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)
        except OSError:
            return Reply("", "is not installed", missing=True)
        deadline = clock.now() + timeout_s
        while process.returncode is None and (left_s := deadline - clock.now()) > 0:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(min(left_s, _TICK_S))
        code = process.returncode
        error = describe_exit(shell_code(code)) if code else None
        if code is None:
            process.kill()  # and no waiting: on a sick GPU it may never die
            error = f"did not answer within {format_duration(timeout_s)}"
        output.seek(0)
        return Reply(output.read().decode(errors="replace"), error, code)
