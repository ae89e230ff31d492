"""Finds the parts of Python tracebacks by their position, whatever their words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from sgate.host.scan.patterns import compiled
from sgate.triage.parse.log import Log

CHAINED = compiled(r"\s*(?:During handling of|The above exception was|Caused(?: by)?:)")
_HANDLED = compiled(r"\s*During handling of the above exception")
_FRAME = compiled(r"(|.*?[^ ]) *File \".*\", line \d+, in ")
_EXCEPTION = compiled(r"(?!KeyboardInterrupt|SystemExit)(?:\w+\.)*[A-Z]\w*[a-z]\w*(?:: |$)")
_LINES_BELOW_A_FRAME = 3
_LINES_TO_A_CHAIN = 3


def is_chained(log: Log, index: int) -> bool:
    """Whether the report goes on from this line's exception to another."""
    return bool(log.starting(CHAINED, _below(index)))


def is_handled(log: Log, index: int) -> bool:
    """Whether another exception was raised in the handler of this line's."""
    return bool(log.starting(_HANDLED, _below(index)))


def _below(index: int) -> range:
    return range(index + 1, index + 1 + _LINES_TO_A_CHAIN)


def source_lines(log: Log) -> set[int]:
    """The indexes of the lines of source code that tracebacks quote."""
    return {
        below
        for index, frame in _frames(log)
        for below in islice(log.following(index), 1)
        if log.texts[below].startswith(frame[1] + "    ")
    }


def exception_lines(log: Log) -> Iterator[tuple[int, re.Match[str]]]:
    """The line that ends each traceback, whatever the exception is called."""
    for index, _ in _frames(log):
        following = islice(log.following(index), _LINES_BELOW_A_FRAME)
        last = next((below for below in following if not log.texts[below].startswith("    ")), None)
        if last and (found := _EXCEPTION.match(log.texts[last])):
            yield last, found


def _frames(log: Log) -> Iterator[tuple[int, re.Match[str]]]:
    for index, text in enumerate(log.texts[:-1]):
        if 'File "' in text and (frame := _FRAME.match(text)):
            yield index, frame
