"""A cluster's `max_jobs`, divided among the runs of one process."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Mapping

_DEMAND_LASTS_S = 5  # so that no slot is kept free for a run that is stuck on another cluster


class JobSlots:
    """Shares one cluster's `max_jobs` fairly among runs. A slot is one job in the scheduler's queue."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[int, int] = {}  # by run
        self._demands: dict[int, tuple[int, float]] = {}  # by run: how many more it wants, and when it asked
        self._turns = itertools.count(1)
        self._last_turn: dict[int, int] = {}  # by run: when it was last granted a slot

    def grant(self, run_id: int, held: int, wanted: int, most: int, now: float) -> int:
        """How many more jobs a run may submit, if it holds `held` slots and the cluster allows `most`.

        They count as the run's own until it next reports.
        """
        with self._lock:
            self._held[run_id], self._demands[run_id] = held, (wanted, now)
            free = most - sum(self._held.values())
            granted = shares(free, self._held, self._current(now), self._last_turn)[run_id] if wanted else 0
            if granted:
                self._last_turn[run_id] = next(self._turns)
            self._held[run_id], self._demands[run_id] = held + granted, (wanted - granted, now)
            return granted

    def owed(self, run_id: int, most: int, now: float) -> int:
        """How many slots a run must give up, for runs that want more and hold fewer."""
        with self._lock:
            held, demands = dict(self._held), self._current(now)
            if not any(count for run, count in demands.items() if run != run_id):
                return 0
            for run, count in shares(most - sum(held.values()), held, demands, self._last_turn).items():
                held[run], demands[run] = held.get(run, 0) + count, demands[run] - count
            turns = dict(self._last_turn)
        before, served = held.get(run_id, 0), set[int]()
        while needy := [run for run, count in demands.items() if count]:
            poorest = min(needy, key=lambda run: (held[run], turns.get(run, 0)))
            richest = max(held, key=lambda run: (held[run], run not in served, -turns.get(run, 0)))
            # With fewer slots than runs they take turns.
            is_its_turn = not held[poorest] and richest not in served
            if held[richest] < held[poorest] + (1 if is_its_turn else 2):
                break
            held[richest], held[poorest], demands[poorest] = (
                held[richest] - 1,
                held[poorest] + 1,
                demands[poorest] - 1,
            )
            demands[richest] = 0
            served.add(poorest)
        return max(0, before - held.get(run_id, 0))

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
            self._last_turn.pop(run_id, None)

    def taken(self) -> int:
        """How many slots all runs hold."""
        with self._lock:
            return sum(self._held.values())

    def _current(self, now: float) -> dict[int, int]:
        return {run: count for run, (count, at) in self._demands.items() if now < at + _DEMAND_LASTS_S}


def shares(
    free: int, held: Mapping[int, int], demands: Mapping[int, int], last_turn: Mapping[int, int] | None = None
) -> dict[int, int]:
    """Divide free slots among runs: each goes to the run that has the fewest and has waited longest."""
    given, turns = dict.fromkeys(demands, 0), last_turn or {}
    heap = sorted((held.get(run, 0), turns.get(run, 0), run) for run, count in demands.items() if count)
    while heap and free > 0:
        count, turn, run = heapq.heappop(heap)
        given[run] += 1
        free -= 1
        if given[run] < demands[run]:
            heapq.heappush(heap, (count + 1, turn, run))
    return given
