"""Excerpts of a log, as the pages and reports show them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class LogLine:
    """One line of a log, with its time and step split off from its text."""

    number: int
    text: str
    time: str | None = None
    step: str | None = None
    cut_bytes: int = 0  # how much of a long line is left out


@dataclass(frozen=True)
class LogWindow:
    """Some lines of a log, with the size of the whole; or the reason why it cannot be read."""

    lines: tuple[LogLine, ...] = ()  # in order, perhaps with gaps
    total: int = 0  # the lines of the whole log
    size_bytes: int = 0
    resume_at: int | None = None  # the line at which a search stopped
    missing: str | None = None  # why the log cannot be read, as a sentence
    may_return: bool = False  # whether it may become readable again, as after an outage
