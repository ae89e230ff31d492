"""The files through which the engine gives an allocation its work, and learns what became of it."""

from __future__ import annotations

from dataclasses import dataclass

from sgate.protocol.result import Progress, Result


@dataclass(frozen=True)
class AttemptFiles:
    """What an attempt's folder shows: whether a runner has claimed it, its progress and its result."""

    claimed: bool = False
    progress: Progress | None = None
    result: Result | None = None
