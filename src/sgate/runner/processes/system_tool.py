"""Runs a system tool, such as nvidia-smi or gdb, that may be missing or may hang."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from sgate.protocol.durations import format_duration
from sgate.protocol.files import nameless_file
from sgate.runner.failure import describe_exit, shell_code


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
        try:
            code = process.wait(timeout_s)
            error = describe_exit(shell_code(code)) if code else None
        except subprocess.TimeoutExpired:
            process.kill()  # and no waiting: on a sick GPU it may never die
            code, error = None, f"did not answer within {format_duration(timeout_s)}"
        output.seek(0)
        return Reply(output.read().decode(errors="replace"), error, code)
