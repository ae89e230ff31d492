"""A cluster's `max_jobs`, divided among the runs of one process."""

from __future__ import annotations

import heapq
import threading
from collections.abc import Iterable, Mapping

from sgate.model.run import Attempt, Phase

_DEMAND_LASTS_S = 5  # so that no slot is kept free for a run that is stuck on another cluster


class JobSlots:
    """Shares one cluster's `max_jobs` fairly among runs. A slot is one job in the scheduler's queue."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[int, int] = {}  # by run
        self._demands: dict[int, tuple[int, float]] = {}  # by run: how many more it wants, and when it asked

    def grant(self, run_id: int, held: int, wanted: int, most: int, now: float) -> int:
        """How many more jobs a run may submit, if it holds `held` slots and the cluster allows `most`.

        They count as the run's own until it next reports.
        """
        with self._lock:
            self._held[run_id], self._demands[run_id] = held, (wanted, now)
            demands = {run: count for run, (count, at) in self._demands.items() if now < at + _DEMAND_LASTS_S}
            granted = shares(most - sum(self._held.values()), self._held, demands)[run_id] if wanted else 0
            self._held[run_id], self._demands[run_id] = held + granted, (wanted - granted, now)
            return granted

    def report(self, run_id: int, held: int) -> None:
        """Record how many slots a run holds.

        If it left some of its grant unused, it waits for something else, and its demand is dropped.
        """
        with self._lock:
            if held < self._held.get(run_id, 0):
                self._demands.pop(run_id, None)
            self._held[run_id] = held

    def vacate(self, run_id: int) -> None:
        """Free a run's slots, and drop its demand."""
        with self._lock:
            self._held.pop(run_id, None)
            self._demands.pop(run_id, None)

    def taken(self) -> int:
        """How many slots all runs hold."""
        with self._lock:
            return sum(self._held.values())


def shares(free: int, held: Mapping[int, int], demands: Mapping[int, int]) -> dict[int, int]:
    """Divide free slots among runs: each goes to the run that has the fewest, the oldest first."""
    given = dict.fromkeys(demands, 0)
    heap = sorted((held.get(run, 0), run) for run, count in demands.items() if count)
    while heap and free > 0:
        count, run = heapq.heappop(heap)
        given[run] += 1
        free -= 1
        if given[run] < demands[run]:
            heapq.heappush(heap, (count + 1, run))
    return given


def jobs_in_queue(attempts: Iterable[Attempt]) -> int:
    """How many scheduler jobs these attempts have. Each competing submission counts until one wins."""
    sent = (attempt for attempt in attempts if attempt.live and attempt.phase is not Phase.UNSENT)
    return sum(1 if attempt.job_id else max(1, len(attempt.job_ids)) for attempt in sent)
