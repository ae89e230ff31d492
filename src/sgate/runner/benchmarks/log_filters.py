"""Keeps hundreds of measurements out of the log, and the base's lines apart from the change's."""

from __future__ import annotations

import contextlib
import re
from collections import deque
from collections.abc import Iterator
from typing import Callable

from sgate.runner.log.file import LogWriter, StampedLines

BASE_TAG_PREFIX = "base:"  # triage reads only the lines with the failed step's tag, and the services'
_HELD_BLOCKS = 1000  # of up to 64 KiB each
_BEFORE_TAG = re.compile(rb"^\S+ \[", re.MULTILINE)


@contextlib.contextmanager
def tagged_as_base(log: LogWriter, listener: Callable[[bytes], None]) -> Iterator[None]:
    append, tagged = log.append, rb"\g<0>" + BASE_TAG_PREFIX.encode()

    def append_tagged(block: StampedLines) -> None:
        listener(block.data)
        append(block._replace(data=_BEFORE_TAG.sub(tagged, block.data)))

    log.append = append_tagged
    try:
        yield
    finally:
        log.append = append


@contextlib.contextmanager
def only_on_failure(log: LogWriter) -> Iterator[None]:
    """Holds the log's lines back. It writes the last of them if the context ends with an exception."""
    append, held = log.append, deque[StampedLines](maxlen=_HELD_BLOCKS)
    log.append = held.append
    try:
        yield
        held.clear()
    finally:
        log.append = append
        for block in held:
            append(block)
