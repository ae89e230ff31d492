"""Tells who caught a Python exception, by the frame at which its traceback starts."""

from __future__ import annotations

from enum import Enum, auto

from sgate.host.scan.patterns import compiled
from sgate.triage.parse.log import Log
from sgate.triage.parse.tracebacks import is_chained

EXCEPTION = compiled(r"[\w.]+(?:Error|Exception)(?::|$)")

_LONGEST_TRACEBACK = 400
_TRACEBACK = compiled(r"Traceback \(most recent call last\)")
_OUTERMOST_FRAME = compiled(
    r"(?!.*-packages/).*, in <module>$|.*, in (?:_run_module_as_main|_bootstrap\w*|_wrap|worker)$"
)
_OF_A_LIBRARY = compiled(r"-packages/|/lib/python")


class Catcher(Enum):
    """Who caught an exception and printed it."""

    NOBODY = auto()  # it ended its program, thread or worker
    PROGRAM = auto()
    LIBRARY = auto()


def catcher_of(log: Log, index: int) -> Catcher | None:
    """Who caught the line's exception. None if the line ends no traceback, or another is chained to it."""
    if not EXCEPTION.match(log.texts[index]) or is_chained(log, index):
        return None
    headings = log.starting(_TRACEBACK, range(index - _LONGEST_TRACEBACK, index))
    frames = log.texts[headings[-1][0] + 1 : index] if headings else []
    if not frames or not all(text.startswith(" ") for text in frames):
        return None
    if _OUTERMOST_FRAME.match(frames[0]):
        return Catcher.NOBODY
    return Catcher.LIBRARY if _OF_A_LIBRARY.search(frames[0]) else Catcher.PROGRAM
