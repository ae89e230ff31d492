"""Keeps what jobs wrote from steering a terminal: moving its cursor, setting its title or its clipboard."""

from __future__ import annotations

import io
import os
import re
from typing import TextIO, cast

_COLOUR = r"\x1b\[[0-9;:]{0,64}m"
_RESET = "\x1b[0m"
# Each alternative but the first is dropped. The last takes the ESC of a sequence that is unfinished, so
# that two pieces of text never make one between them.
_STEERING = re.compile(
    rf"({_COLOUR})"
    r"|\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b(?:[ -/]+[0-~]|[0-?DEMc])"
    "|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def has_colour(stream: TextIO) -> bool:
    return can_redraw(stream) and not os.environ.get("NO_COLOR")


def can_redraw(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def inert(text: str, colour: bool) -> str:
    """The text without control characters and escape sequences, but for tabs, newlines and perhaps colours.

    A carriage return starts a new line, so that nothing is overwritten. No colour outlasts the text.
    """
    text = re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    text = _STEERING.sub(r"\1" if colour else "", text)
    if (last := text.rfind("\x1b")) < 0 or text.startswith((_RESET, "\x1b[m"), last):
        return text
    body = text.removesuffix("\n")
    return body + _RESET + text[len(body) :]


class _Guarded(io.TextIOWrapper):
    """A terminal's stream that makes all text `inert`."""

    def __init__(self, stream: io.TextIOWrapper) -> None:
        super().__init__(stream.buffer, stream.encoding, stream.errors, line_buffering=True)
        self.original, self._colour = stream, has_colour(stream)

    def write(self, text: str) -> int:
        if not isinstance(text, str):  # as any text stream does; click tells them from binary ones by it
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        super().write(inert(text, self._colour))
        return len(text)


def guarded(stream: io.TextIOWrapper) -> TextIO:
    """The stream itself for a pipe or a file. For a terminal, one that no text can steer it through."""
    return _Guarded(stream) if stream.isatty() and not isinstance(stream, _Guarded) else stream


def unguarded(stream: TextIO) -> TextIO:
    """The stream behind `guarded`, for what sgate draws itself. Others' text in that must be `inert`."""
    return cast(TextIO, stream.original) if isinstance(stream, _Guarded) else stream


def write_bytes(stream: TextIO, data: bytes) -> None:
    """Write whole lines: to a pipe or a file as they are, and to a terminal as text."""
    if stream.isatty():
        stream.write(data.decode(stream.encoding, "backslashreplace"))
    else:
        stream.buffer.write(data)
    stream.flush()
