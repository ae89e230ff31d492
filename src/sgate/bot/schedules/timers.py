"""When a schedule is due. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.model.job import Schedule
from sgate.model.schedule import Timer
from sgate.pipeline.cron import next_time

_LONGEST_STEP_BACK_S = 2 * 86400


def timers_for(schedules: Sequence[Schedule], earlier: Sequence[Timer], now: float) -> tuple[Timer, ...]:
    """The schedules' timers. One that is new, or has other times than before, starts now."""
    since = {(timer.schedule, timer.cron): timer.since for timer in earlier}
    return tuple(Timer(each.name, each.cron, since.get((each.name, each.cron), now)) for each in schedules)


def due_at(timer: Timer) -> float:
    return next_time(timer.cron, timer.since)


def advanced(timer: Timer, now: float, is_running: bool) -> tuple[Timer, bool]:
    """The timer at `now`, and whether a run starts. That one run stands for all times that have passed.

    While the last run `is_running`, the next waits. After a step back of the clock no time comes twice,
    unless the step is so large that the clock must have been wrong: waiting it out could take years.
    """
    if timer.since > now + _LONGEST_STEP_BACK_S:
        return replace(timer, since=now), False
    if is_running or due_at(timer) > now:
        return timer, False
    return replace(timer, since=now), True
