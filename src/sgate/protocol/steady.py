"""Clocks that setting the system's time does not move, for intervals outside the runner."""

from __future__ import annotations

import time

_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # a laptop's sleep counts: its jobs go on


def uptime() -> float:
    """Seconds since this host started. All its processes agree on them."""
    return time.clock_gettime(_CLOCK)


_BOOTED = time.time() - uptime()


def now() -> float:
    """The Unix time when this process started, plus the time that has passed since."""
    return _BOOTED + uptime()
