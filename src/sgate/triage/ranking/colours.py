"""Finds the lines that a program printed in red."""

from __future__ import annotations

from sgate.host.scan.excerpt import Excerpt
from sgate.host.scan.patterns import compiled

_RED = compiled(r"\x1b\[(?:\d{1,2};){0,3}(?:31|91|41|38;5;(?:1|9|160|196))(?:;\d{1,2}){0,3}m(?!\x1b\[0?m)")


def red_lines(excerpt: Excerpt) -> set[int]:
    """The numbers of the lines in which red text starts."""
    numbers = set()
    for passage in excerpt.passages:
        number, position = passage.line, 0
        for found in _RED.finditer(passage.text):
            number += passage.text.count("\n", position, found.start())
            position = found.start()
            numbers.add(number)
    return numbers
