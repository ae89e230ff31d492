"""What the formats that are tables of text share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, quoted

NUMBER = r"-?(?:\d{1,30}(?:\.\d{0,30})?(?:e[-+]?\d{1,3})?|nan|inf)"
is_number = re.compile(NUMBER, re.ASCII).fullmatch
Lines = Iterator[tuple[int, str]]
_LONGEST = 4000  # no row is longer, and patterns stay quick


def numbered(text: str) -> Lines:
    """The lines that are not blank, with their numbers."""
    return ((number, line[:_LONGEST]) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def whole_row(line: int, cells: list[str], width: int, following: Lines) -> list[str]:
    """A row's `width` cells. If a log broke the row, its rest is taken from the following lines."""
    row = list(cells)
    while len(row) < width:
        more = next(following, (0, ""))[1].split()
        if more and not is_number(more[0]) and more[0] != "N/A":
            continue
        row += more
        if not more or len(row) > width:
            raise Unreadable(f"the row {quoted(' '.join(cells))} is cut off", line, CUT_OFF)
    return row


def heading_word(heading: str) -> str:
    """`avg_lat` for the column `Avg Lat. (us)`."""
    return "_".join(re.findall(r"\w+", heading.partition("(")[0].lower()))


def value_of(cell: object) -> object:
    """A text's number. Anything else stays, for the row to refuse or leave out."""
    return float(cell) if isinstance(cell, str) and is_number(cell) else cell


def number(line: int, cell: str) -> float:
    if not is_number(cell):
        raise Unreadable(f"{quoted(cell)} stands where a number should", line, CUT_OFF)
    return float(cell)
