"""Exponential back-off, for everything in sgate that tries again after a pause."""

from __future__ import annotations

import math

_MOST_STEPS = 64  # keeps the power from overflowing in a process that retries for months


def back_off_s(earlier_pauses: int, first_s: float, longest_s: float = math.inf, factor: float = 2) -> float:
    """The next pause: `first_s` at first, and `factor` times longer for each pause that came before."""
    return min(longest_s, first_s * factor ** min(earlier_pauses, _MOST_STEPS))
