"""Takes a terminal's colours out of what a program printed."""

from __future__ import annotations

import re

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")  # and what comes with them, such as grep's erasing of a line


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)
