"""The process that serves one SSH connection: it answers calls on standard input until that closes."""

from __future__ import annotations

import contextlib
import sys
import traceback
from concurrent import futures
from typing import Any

from sgate.host import wire
from sgate.protocol.locales import restore_locale

HEARTBEAT_S = 5


def main() -> None:
    """Answer one call after another, with heartbeats while a call takes long."""
    restore_locale()
    with contextlib.suppress(EOFError, BrokenPipeError), futures.ThreadPoolExecutor(1) as worker:
        while True:
            answer = worker.submit(_answer, *wire.read_frame(sys.stdin.buffer))
            # Heartbeats tell a long call from a dead link.
            while not futures.wait([answer], HEARTBEAT_S).done:
                _send(("working", None))
            _send(answer.result())


def _answer(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Any]:
    try:
        return "value", wire.named(name)(*args, **kwargs)
    except OSError as error:
        return "os-error", (error.errno, error.strerror or str(error), error.filename and str(error.filename))
    except Exception:
        return "crash", traceback.format_exc()


def _send(message: tuple[str, Any]) -> None:
    sys.stdout.buffer.write(wire.frame(message))
    sys.stdout.buffer.flush()
