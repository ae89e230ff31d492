"""Formats text for a terminal or Markdown: columns, lists, times, and others' words kept as plain text."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PROSE = re.compile(r"(?:[^\W_]|[ ,;'\"%?=/-]|[.:](?= |$)|(?<=\d)\.(?=\d)|[()])*")
_LIVE_PROSE = re.compile(r"^[-=/]|^\d+[.)](?!\d)|(?i:\bGH-\d)")  # lists, quick actions, links to issues
_SIZES = (("GB", 1e9), ("MB", 1e6), ("kB", 1e3))
T = TypeVar("T")


def plain(text: str) -> str:
    """The text as one line, without the control characters that could steer a terminal."""
    return _CONTROLS.sub(" ", text)


def shortened(text: str, most: int) -> str:
    """The text in at most so many characters. The middle goes, since names often differ at their ends."""
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def markdown_text(text: str) -> str:
    """Untrusted text as Markdown that holds no link, mention or markup.

    Anything but simple prose goes in a code span: forges find mentions and links even behind escapes.
    """
    text = plain(text).strip()
    return text if _PROSE.fullmatch(text) and not _LIVE_PROSE.search(text) else code_span(text)


def table_cell(text: str) -> str:
    """Untrusted text for a cell of a Markdown table, with a broken bar for each `|`.

    A table is split at bars before code spans are read, and renderers differ on escaping them.
    """
    return markdown_text(text.replace("|", "\N{BROKEN BAR}"))


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def code_span(line: str) -> str:
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(lines: list[str], language: str = "text") -> str:
    """A code block with a fence that its lines cannot close."""
    fence = _ticks("\n".join(lines), 3)
    return "\n".join([f"{fence}{language}", *lines, fence])


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows as lines, with their cells aligned."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def indented(text: str, margin: str = "  ") -> list[str]:
    return [margin + line if line else "" for line in text.splitlines()]


def first_lines(lines: Iterable[str], characters: int) -> tuple[list[str], bool]:
    """The first lines that fit in so many characters, with their breaks, and whether there were more."""
    kept: list[str] = []
    for line in lines:
        characters -= len(line) + 1
        if characters < 0:
            return kept, True
        kept.append(line)
    return kept, False


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def size_text(size_bytes: int) -> str:
    unit, size = next(((unit, size) for unit, size in _SIZES if size_bytes >= size), ("B", 1))
    return f"{size_bytes / size:.{int(size > 1)}f} {unit}"


def listed(items: Sequence[T], most: int, word: Callable[[T], str] = str) -> str:
    """The first `most` items and the number of the rest, such as `a, b and 3 more`."""
    shown, more = ", ".join(map(word, items[:most])), len(items) - most
    return f"{shown} and {more} more" if more > 0 else shown


def iso(moment: float | None) -> str | None:
    return None if moment is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def local(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
