"""Parts of a log, as they are shown."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class LogLine:
    number: int
    text: str
    time: str | None = None
    step: str | None = None
    cut_bytes: int = 0


@dataclass(frozen=True)
class LogWindow:
    lines: tuple[LogLine, ...] = ()  # in order, perhaps with gaps
    total: int = 0
    size_bytes: int = 0
    resume_at: int | None = None  # the line at which a search stopped
    missing: str | None = None  # why the log cannot be read, as a sentence
    may_return: bool = False  # whether that may pass by itself
