"""The clock by which the runner measures intervals and enforces timeouts."""

from __future__ import annotations

import time


def now() -> float:
    """Seconds since some moment in the past. Setting the wall clock does not move it."""
    return time.monotonic()
