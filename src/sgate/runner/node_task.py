"""Input and output for node tasks: the helper processes that the runner starts for itself on a node.

A node task is runner.pyz again, with a name from the table in main.py, and `Launcher.start_node_task` starts
it. It reads one JSON request from standard input and may write one answer to a file. What it prints goes to
the log.
"""

from __future__ import annotations

import os
import sys
from typing import TypeVar

from sgate.protocol import codec
from sgate.protocol.locales import UTF8_MODE

T = TypeVar("T")


def own_argv(*arguments: str) -> tuple[str, ...]:
    """The command line that starts this runner.pyz again, with the same Python."""
    return (sys.executable, "-I", "-S", UTF8_MODE, os.path.abspath(sys.argv[0]), *arguments)


def request(kind: type[T]) -> T:
    """Reads this node task's request."""
    return codec.loads(kind, sys.stdin.buffer.readline())


def answer(value: object) -> None:
    """Writes this node task's answer, for `Running.answers` to read."""
    with open(os.environ["SGATE_OUTPUT"], "w") as file:
        file.write(f"{codec.dumps(value)}\n")


def say(text: str) -> None:
    """Prints a note for the log."""
    print(f"sgate: {text}", flush=True)


def node_name() -> str:
    return os.environ["SGATE_NODE"]
