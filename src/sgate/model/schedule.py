"""What the bot keeps of a pipeline's schedules, so that each of their times is run once."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Timer:
    """A schedule's cron expression, and how far its times have been dealt with."""

    schedule: str
    cron: str
    since: float  # by the wall clock: no time up to this one starts a run


@dataclass(frozen=True)
class Timetable:
    """The timers of one pipeline file, as the default branch has it."""

    path: str
    pipeline: str  # its name when it last loaded
    tip: str = ""  # the commit at which it was last read
    timers: tuple[Timer, ...] = ()
    error: str = ""  # why its schedules cannot run at that commit. The timers are then an earlier commit's
