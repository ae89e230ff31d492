"""The format of an attempt's log, which the runner writes and triage and the log viewers read.

Each line has the time in UTC, a tag that names the step or the runner's activity, and the text. The
runner's own lines, its notes, start with "sgate: ":

    2026-01-31T23:50:00.125Z [build] make: *** [a.o] Error 1
    2026-01-31T23:50:00.131Z [build] sgate: failed after 2m

A sparse index lies beside a long log, so that any line is found without reading all before it.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path

# The patterns are left for their readers to compile, so that the runner starts sooner.
TIME_PATTERN = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
PREFIX_PATTERN = rf"({TIME_PATTERN}) \[(.{{0,200}}?)\] "  # what `line_prefix` gives: the time and the tag

NOTE = "sgate: "
# A log that comes without the runner's result has only these words to show what failed, and where a
# step was told to stop. Old logs are read too, so add to them but take nothing away.
FAILURE_NOTE_PATTERN = (
    rf"{NOTE}(?!warning).*(?:fail|exit(?:ed with)? code [1-9]|[Ss]topped|killed"
    r"|The (?:test|metric|benchmark's) )"
)
ABOUT_TO_STOP = "before they are stopped"

# The tags that triage and the engine give a meaning. A step's tag is its name.
CONTAINER_TAG = "container"
DIAGNOSTICS_TAG = "diagnostics"
TESTS_TAG = "tests"
MEMORY_KILL_TAG = "memory-kill"  # a step that is recorded only if there was one
SERVICE_TAG_PREFIX = "service:"

STRIDE_BYTES = 4 << 20  # between two marks of the index

Mark = tuple[int, int]  # a line's number, from 1, and the offset at which it starts


def line_prefix(at: float, tag: str) -> str:
    """What stands before the text of a line that was printed at this Unix time."""
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(at))}.{int(at % 1 * 1000):03}Z [{tag}] "


def prefix_of(lines: bytes) -> bytes:
    """The time and the tag of the first of these lines, as `line_prefix` gave them."""
    return lines.partition(b"] ")[0] + b"] "


def index_path(log: Path) -> Path:
    return log.with_name(f"{log.name}.index")


def parse_index(text: bytes) -> list[Mark]:
    """The marks in an index file. A line that is damaged or unfinished is passed over."""
    return [(int(line), int(offset)) for line, offset in re.findall(rb"(\d{1,18}) (\d{1,18})\n", text)]


class Indexer:
    """Writes the index beside a log as the log grows, one mark every STRIDE_BYTES."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._line, self._offset, self._marked = 1, 0, 0

    def note(self, size_bytes: int, lines: int) -> None:
        """Count whole lines that were just appended to the log, and write a mark if one is due."""
        self._line += lines
        self._offset += size_bytes
        if self._offset - self._marked < STRIDE_BYTES:
            return
        self._marked = self._offset
        with contextlib.suppress(OSError):  # readers count for themselves where the index ends
            if self._log.stat().st_size == self._offset:  # else something else has written to it too
                # A step in a container may have put a link there, to a file that it cannot reach itself.
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(index_path(self._log), flags, 0o666), "w") as index:
                    index.write(f"{self._line} {self._offset}\n")
