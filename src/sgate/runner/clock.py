"""The clock by which the runner measures intervals and enforces timeouts.

It stands still while the job is suspended. Slurm stops all of a job's processes for that time, and does not
count it toward the time limit either.
"""

from __future__ import annotations

import signal
import time

_LEAST_SUSPENSION_S = 0.5  # SIGCONT also comes before every SIGTERM

_reading = time.monotonic()
_suspended_s = 0.0
_epoch = time.time() - _reading


def now() -> float:
    """Seconds since some moment in the past. Setting the wall clock does not move it."""
    global _reading
    _reading = max(_reading, time.monotonic() - _suspended_s)
    return _reading


def date() -> float:
    """`now` as a Unix time, for records whose differences are durations."""
    return _epoch + now()


def suspended_s() -> float:
    """How long this process has been suspended in all."""
    return _suspended_s


def notice_suspensions() -> None:
    """From here on, leaves out the time between the last reading and each SIGCONT.

    A process cannot see when it is stopped, so a slow call that it was in is left out with the suspension.
    """
    signal.signal(signal.SIGCONT, _resume)


def _resume(*_: object) -> None:
    global _suspended_s
    if (gap_s := time.monotonic() - _suspended_s - _reading) > _LEAST_SUSPENSION_S:
        _suspended_s += gap_s
