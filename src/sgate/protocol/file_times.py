"""Carries the order of files' modification times between machines, which is all that `make` asks of them.

The times themselves would not survive another host's clock, or a disk that keeps only whole seconds.
"""

from __future__ import annotations

import bisect
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from sgate.protocol.blobs import TreeEntry

BUILT = 10**9  # what a job made has at least this order, and the source less
_SECOND_NS = 10**9
_SPAN_NS = 10 * _SECOND_NS  # a short one keeps the source newer than a build outside the workspace
_LEAST_STEP_NS = 10**6


def ranked(entries: Sequence[TreeEntry]) -> list[TreeEntry]:
    """Turn the entries' `order` from a time into a rank: 1 for the oldest, and so on."""
    ranks = {mtime: rank for rank, mtime in enumerate(sorted({entry.order for entry in entries}), 1)}
    return [entry._replace(order=ranks[entry.order]) for entry in entries]


class FileTimes:
    """The time, in nanoseconds, that each order has in one workspace."""

    def __init__(self, orders: Sequence[float] = (), times: Sequence[int] = ()) -> None:
        self._orders, self._times = orders, times
        self.time_of = dict(zip(orders, times))

    @staticmethod
    def ending_now(orders: Iterable[float], folder: Path) -> FileTimes:
        """Choose times that the disk of `folder` tells apart, all before that of any file written later."""
        ascending = sorted(set(orders))
        tick, now = _clock_of(folder)
        wanted = max(_LEAST_STEP_NS, min(_SECOND_NS, _SPAN_NS // max(1, len(ascending))))
        step = -(-wanted // tick) * tick
        last = (now - _SECOND_NS) // tick * tick
        return FileTimes(ascending, [last - step * back for back in reversed(range(len(ascending)))])

    def placed(self, entries: Sequence[TreeEntry]) -> list[TreeEntry]:
        """Turn the entries' `order` from a time in this workspace into an order among its first files."""
        orders: dict[float, float] = dict(zip(self._times, self._orders))
        gaps: dict[int, list[float]] = defaultdict(list)
        for mtime in sorted({entry.order for entry in entries} - orders.keys()):
            gaps[bisect.bisect(self._times, mtime)].append(mtime)
        for index, times in gaps.items():
            low = self._orders[index - 1] if index else 0
            if index == len(self._orders):
                low, step = max(low, BUILT), 1.0
            else:
                step = min(1, self._orders[index] - low) / (len(times) + 1)
            orders.update((mtime, low + step * number) for number, mtime in enumerate(times, 1))
        return [entry._replace(order=orders[entry.order]) for entry in entries]


def _clock_of(folder: Path) -> tuple[int, int]:
    """The resolution of a folder's disk, and the earlier of its time and this host's, in nanoseconds."""
    probe = 1_000_000_002 * _SECOND_NS - 1
    os.utime(folder, ns=(probe, probe))
    lost = probe - folder.stat().st_mtime_ns
    os.utime(folder)
    tick = lost + 1 if 0 <= lost < 2 * _SECOND_NS else _SECOND_NS
    return tick, min(folder.stat().st_mtime_ns, time.time_ns())
