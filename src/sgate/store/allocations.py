"""The table of allocations, and the measured waits and durations by which they are shared."""

from __future__ import annotations

from collections.abc import Iterable

from sgate.model.allocation import Allocation
from sgate.model.job import Resources
from sgate.protocol import codec
from sgate.store.database import Tables

_WAITS_COUNTED = 5
_WAITS_KEPT_S = 7 * 86400


class Allocations(Tables):
    """Saves and loads a run's allocations, and tells how long others waited and jobs took."""

    def save(self, run_id: int, allocations: Iterable[Allocation]) -> None:
        rows = (
            (
                run_id,
                each.number,
                queue_of(each.cluster, each.resources),
                each.started,
                each.wait_s,
                codec.seal(each),
            )
            for each in allocations
        )
        self._database.execute_many("INSERT OR REPLACE INTO allocations VALUES (?, ?, ?, ?, ?, ?)", rows)

    def of_run(self, run_id: int) -> list[Allocation]:
        sql = """SELECT 'allocation', number, 'of run', run, record FROM allocations
            WHERE run = ? ORDER BY number"""
        return self._database.records(Allocation, sql, run_id)

    def count(self, run_id: int) -> int:
        """How many allocations a run has had, with those whose records are damaged."""
        sql = "SELECT max(number) FROM allocations WHERE run = ? AND number < 1e6"
        return int(self._database.execute(sql, run_id)[0][0] or 0)

    def usual_wait_s(self, cluster: str, resources: Resources, now: float) -> float | None:
        """The median wait of the last few allocations in the queue that these resources lead to."""
        rows = self._database.execute(
            """SELECT wait_s FROM allocations WHERE queue = ? AND started BETWEEN ? AND ?
            AND wait_s IS NOT NULL AND typeof(wait_s) = 'real'
            ORDER BY started DESC LIMIT ?""",
            *(queue_of(cluster, resources), now - _WAITS_KEPT_S, now, _WAITS_COUNTED),
        )
        return float(sorted(rows)[len(rows) // 2][0]) if rows else None

    def note_durations(self, pipeline: str, durations: dict[str, float]) -> None:
        rows = ((pipeline, job, seconds) for job, seconds in durations.items())
        self._database.execute_many("INSERT OR REPLACE INTO job_durations VALUES (?, ?, ?)", rows)

    def durations(self, pipeline: str) -> dict[str, float]:
        """How long the last passing attempt of each job took."""
        sql = "SELECT job, seconds FROM job_durations WHERE pipeline = ? AND typeof(seconds) = 'real'"
        return dict(self._database.execute(sql, pipeline))


def queue_of(cluster: str, resources: Resources) -> str:
    """A name that is equal for requests that wait about equally long."""
    wants = (*resources.partitions, resources.gpu_type or "", resources.qos or "")
    return " ".join([cluster, *wants, "gpus" if resources.gpus else "cpus", "nodes" * (resources.nodes > 1)])
