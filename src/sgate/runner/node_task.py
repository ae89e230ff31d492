"""A node task is the runner's own work on a node. It reads a request, and answers in a file."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, TypeVar

from sgate.protocol import codec


def own_argv(*arguments: str) -> tuple[str, ...]:
    return (sys.executable, "-I", "-S", os.path.abspath(sys.argv[0]), *arguments)


if TYPE_CHECKING:
    from sgate.runner.commands.running import Running

T = TypeVar("T")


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


def answers(kind: type[T], chore: Running) -> list[T | None]:
    """Each node's, as far as they have come."""
    texts = (file.read() for file in chore.output_files)
    return [codec.loads(kind, text) if text.endswith(b"\n") else None for text in texts]
