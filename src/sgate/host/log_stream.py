"""Reads a growing log by byte offset, and answers small questions about it."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sgate.host.own_files import REPLACED, open_own
from sgate.protocol.files import list_folder

BLOCK_BYTES = 4 << 20
_OVERLAP_BYTES = 512


@dataclass(frozen=True)
class Cursor:
    """How far a reader has come. The reader keeps it, so a lost answer is simply asked for again."""

    offset: int = 0
    head: bytes = b""  # how the file began
    tail: bytes = b""  # what came just before `offset`


@dataclass(frozen=True)
class LogChunk:
    """The next bytes of a log, and the cursor after them."""

    data: bytes
    cursor: Cursor


def read_on(path: Path, cursor: Cursor, finished: bool) -> LogChunk:
    """Read the next whole lines. A last line without its end is given only once the log is `finished`."""
    list_folder(path.parent)
    try:
        with open_own(path) as file:
            head = file.read(_OVERLAP_BYTES)
            file.seek(cursor.offset - len(cursor.tail))
            tail = file.read(len(cursor.tail))
            same_head = head.startswith(cursor.head) or cursor.head.startswith(head)
            if not same_head or not cursor.tail.startswith(tail):
                cursor = Cursor()  # another file has taken the name, and all of it is new
            elif tail != cursor.tail:
                return LogChunk(b"", cursor)  # a shorter copy of the same log; it will catch up
            file.seek(cursor.offset)
            data = file.read(BLOCK_BYTES)
    except OSError as error:
        if error.errno not in (errno.ENOENT, REPLACED):
            raise
        return LogChunk(b"", cursor)
    full = len(data) == BLOCK_BYTES
    if full or not finished:
        data = data[: data.rfind(b"\n") + 1] or (data if full else b"")
    offset = cursor.offset + len(data)
    tail = (cursor.tail + data[-_OVERLAP_BYTES:])[-_OVERLAP_BYTES:]
    return LogChunk(data, Cursor(offset, head[:offset], tail))


def size(path: Path) -> int:
    """The log's size in bytes, or 0 if it is missing."""
    list_folder(path.parent)
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def is_replaced(path: Path) -> bool:
    """Whether reading an attempt's log by its path would read something else."""
    try:
        open_own(path).close()
    except OSError as error:
        return error.errno == REPLACED
    return False


def read_end(path: Path, most_bytes: int = 16384) -> str:
    """The end of an attempt's log, or nothing if it cannot be read."""
    try:
        with open_own(path) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - most_bytes))
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def tells_of_memory_kill(paths: list[Path], job_id: str) -> bool:
    """Whether Slurm said in one of these files that a process of this job was killed for memory."""
    said = re.compile(rb"oom[-_]kill event\S* in StepId=%b\.\w" % re.escape(job_id.encode()))
    for path in paths:
        tail = b""
        with contextlib.suppress(OSError), open_own(path) as file:
            while block := file.read(BLOCK_BYTES):
                if said.search(tail + block):
                    return True
                tail = block[-_OVERLAP_BYTES:]
    return False
