"""The allocation's time limit, and the signals that end the attempt early."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Iterator

from sgate.protocol.durations import format_duration
from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.runner.failure import Failed

GRACE_S = 5.0
TERMINATED_GRACE_S = 0.7  # Slurm may send SIGKILL two seconds after SIGTERM
DIAGNOSTICS_S = 60.0


class Termination:
    """Records SIGTERM, SIGINT or SIGHUP. The event loop wakes on them; other work uses `interrupts`."""

    def __init__(self) -> None:
        self.signal: str | None = None
        self._received_at = float("inf")
        self._interrupted_tag: str | None = None
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._receive)

    def age_s(self) -> float:
        """The seconds since the first signal; negative until one has come."""
        return time.monotonic() - self._received_at

    def check(self, tag: str) -> None:
        if self.signal:
            raise Failed(Failure(Cause.TERMINATED, tag, f"The job got {self.signal} during '{tag}'."))

    @contextlib.contextmanager
    def interrupts(self, tag: str) -> Iterator[None]:
        """Within this context, a signal raises `Failed` at once."""
        self._interrupted_tag = tag
        try:
            self.check(tag)
            yield
        finally:
            self._interrupted_tag = None

    def _receive(self, number: int, _: object) -> None:
        self.signal = signal.Signals(number).name
        self._received_at = min(self._received_at, time.monotonic())
        tag, self._interrupted_tag = self._interrupted_tag, None
        if tag:
            self.check(tag)


class TimeLimit:
    """Divides the allocation's time. Steps stop a margin before its end, to leave time for the result."""

    def __init__(self, spec: Spec, termination: Termination) -> None:
        self.termination = termination
        self.may_use_margin = False  # `always` steps may use three quarters; the rest is for artifacts
        self._limit_s = spec.limit_s or float("inf")
        self._margin_s = spec.margin_s
        self._end = time.monotonic() + self._limit_s

    def allocation_left_s(self) -> float:
        return self._end - time.monotonic()

    def left_s(self) -> float:
        """The seconds until steps are stopped."""
        return self.allocation_left_s() - self._margin_s / (4 if self.may_use_margin else 1)

    def grace_s(self) -> float:
        """The seconds that a process gets between SIGTERM and SIGKILL."""
        if self.termination.signal:
            return TERMINATED_GRACE_S
        return max(0.2, min(GRACE_S, self.allocation_left_s() / 5))

    def diagnostics_s(self) -> float:
        return min(DIAGNOSTICS_S, self.allocation_left_s() / 3)

    def check(self, tag: str) -> None:
        """Raises `Failed` if a signal has come, or the steps' time is up."""
        self.termination.check(tag)
        if self.left_s() <= 0:
            limit = format_duration(self._limit_s)
            message = f"'{tag}' was stopped shortly before the job's time limit of {limit}."
            raise Failed(Failure(Cause.TIME_LIMIT, tag, message, limit_s=self._limit_s))
