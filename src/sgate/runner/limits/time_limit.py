"""The allocation's time limit, and the signals that end the attempt early."""

from __future__ import annotations

import contextlib
import math
import signal
from collections.abc import Iterator

from sgate.protocol.durations import format_duration
from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.runner import clock
from sgate.runner.failure import Failed
from sgate.runner.grant import Grant
from sgate.runner.limits import preemption

GRACE_S = 5.0
TERMINATED_GRACE_S = 0.7  # Slurm may send SIGKILL two seconds after SIGTERM
DIAGNOSTICS_S = 60.0
_SHORT_MARGIN_S = 60.0  # for an attempt that has no limit of its own


class Termination:
    """Records a signal that ends the attempt. The event loop wakes on it; other work uses `interrupts`."""

    def __init__(self) -> None:
        self.signal: str | None = None
        self._received_at = float("inf")
        self._interrupted_tag: str | None = None
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._receive)
        clock.notice_suspensions()

    def ask_scheduler(self, is_suspicious: bool = False) -> None:
        """Takes a preemption for a signal. A command may have got that before the runner, or in its stead."""
        if not self.signal and (is_suspicious or preemption.is_possible()) and preemption.has_begun():
            self._receive(signal.SIGTERM, None)

    def age_s(self) -> float:
        """The seconds since the first signal; negative until one has come."""
        return clock.now() - self._received_at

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
        self._received_at = min(self._received_at, clock.now())
        tag, self._interrupted_tag = self._interrupted_tag, None
        if tag:
            self.check(tag)


class TimeLimit:
    """Divides the attempt's time. Steps stop a margin before its end, to leave time for the result.

    In a borrowed allocation that ends too soon for that, they are cut short instead.
    """

    def __init__(self, spec: Spec, termination: Termination, grant: Grant | None = None) -> None:
        self.termination = termination
        self.may_use_margin = False  # `always` steps may use three quarters; the rest is for artifacts
        self._limit_s = spec.limit_s or math.inf
        left_s = min(self._limit_s, grant.left_s() if grant else math.inf)
        lacking_s = self._limit_s - left_s if left_s < self._limit_s else 0
        self._is_short = bool(grant and grant.borrowed) and lacking_s > spec.margin_s / 2
        if self._is_short:
            self._margin_s = min(spec.margin_s or _SHORT_MARGIN_S, max(0, left_s) / 10)
        else:  # the margin makes up for a late start, so that the steps have their full time
            self._margin_s = max(spec.margin_s / 2, spec.margin_s - lacking_s)
        self._end = clock.now() + left_s

    def allocation_left_s(self) -> float:
        return self._end - clock.now()

    def left_s(self) -> float:
        """The seconds until steps are stopped."""
        return self.allocation_left_s() - self._margin_s / (4 if self.may_use_margin else 1)

    def has_room(self, duration_s: float) -> bool:
        """Whether the attempt's own limit leaves this much time. A borrowed allocation may end sooner."""
        return self._is_short or self.left_s() > duration_s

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
        if self.left_s() <= 0 and self._is_short:
            message = f"'{tag}' was stopped because the allocation that it had borrowed was about to end."
            raise Failed(Failure(Cause.CUT_SHORT, tag, message))
        if self.left_s() <= 0:
            limit = format_duration(self._limit_s)
            message = f"'{tag}' was stopped shortly before the job's time limit of {limit}."
            raise Failed(Failure(Cause.TIME_LIMIT, tag, message, limit_s=self._limit_s))
