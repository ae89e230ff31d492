"""A cache of the LLM's answers on disk, so that all threads and processes ask each question once."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, TypeVar

from sgate.llm.answers import LlmError
from sgate.protocol import codec, private
from sgate.protocol.files import read_plain, write_atomically

T = TypeVar("T")
_KEPT_S = 30 * 86400
_PAUSE_S = 300
_STARTED = time.time()


def once(folder: Path, key: Sequence[str], kind: type[T], ask: Callable[[], T], timeout_s: float) -> T:
    """The stored answer for the key, or else that of `ask`. It waits while another is asking the same.

    An error is stored for five minutes too, but a command that starts after it asks again.
    """
    path = folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
    try:
        private.make_folder(folder)
        lock = open(path.with_suffix(".lock"), "ab", opener=private.opener)  # noqa: SIM115
    except OSError:
        return ask()
    with lock:
        _wait_for(lock, timeout_s)
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored = json.loads(path.read_bytes())
            if "answer" in stored:
                return codec.decode(kind, stored["answer"])
            if stored["at"] > max(_STARTED, time.time() - _PAUSE_S):
                raise LlmError(stored["reason"])
        try:
            answer = ask()
        except LlmError as error:
            _keep(path, {"reason": error.reason, "at": time.time()})
            raise
        _keep(path, {"answer": codec.encode(answer)})
        return answer


def _wait_for(lock: BinaryIO, timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise LlmError("The model is still busy with the same question.") from None
            time.sleep(0.05)
        except OSError:
            return None  # a file system without locks


def _keep(path: Path, record: dict[str, object]) -> None:
    """Stores a record, and removes those that are older than 30 days."""
    with contextlib.suppress(OSError):
        write_atomically(path, json.dumps(record))
        path.with_suffix(".lock").touch()
        for old in path.parent.glob("[0-9a-f]" * 32 + ".lock"):
            if old.stat().st_mtime < time.time() - _KEPT_S and _is_record(old.with_suffix("")):
                old.with_suffix("").unlink()
                old.unlink()


def _is_record(path: Path) -> bool:
    """Whether sgate wrote this file. The folder may hold the user's own files too."""
    return path.is_file() and read_plain(path).startswith((b'{"answer": ', b'{"reason": '))
