"""The time for which the scheduler has suspended a run's allocations. It counts toward no timeout."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from sgate.model.allocation import Allocation


def noted(allocation: Allocation, is_suspended: bool, now: float) -> Allocation:
    """The allocation with the start or the end of a suspension, if that is news."""
    if is_suspended == bool(len(allocation.suspensions) % 2):
        return allocation
    return replace(allocation, suspensions=(*allocation.suspensions, now))


def suspended_s(allocations: Iterable[Allocation], since: float, now: float) -> float:
    """For how long, between these times, any of the allocations was seen to be suspended."""
    spans: list[tuple[float, float]] = []
    for allocation in allocations:
        times = (*allocation.suspensions, allocation.ended or math.inf)
        spans += zip(times[::2], times[1::2], strict=False)
    total_s = 0.0
    for start, end in sorted(spans):
        total_s += max(0, min(end, now) - max(start, since))
        since = max(since, end)
    return total_s
