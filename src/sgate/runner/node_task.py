"""A node task is the runner's own work on a node. It reads a request, and answers in a file."""

from __future__ import annotations

import os
import sys
from typing import TypeVar

from sgate.protocol import codec

T = TypeVar("T")


def own_argv(*arguments: str) -> tuple[str, ...]:
    return (sys.executable, "-I", "-S", os.path.abspath(sys.argv[0]), *arguments)


def request(kind: type[T]) -> T:
    return codec.loads(kind, sys.stdin.buffer.readline())


def answer(value: object) -> None:
    with open(os.environ["SGATE_OUTPUT"], "w") as file:
        file.write(f"{codec.dumps(value)}\n")


def say(text: str) -> None:
    """A note in the log."""
    print(f"sgate: {text}", flush=True)


def node_name() -> str:
    return os.environ["SGATE_NODE"]
