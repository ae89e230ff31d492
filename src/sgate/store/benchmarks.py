"""The tables of the default branch's benchmarks. Both their size and each reading are bounded."""

from __future__ import annotations

import contextlib
import zlib
from dataclasses import replace
from typing import NamedTuple

from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint, Drift
from sgate.protocol import codec
from sgate.store.database import Tables

# A history keeps and reads fewer points the more metrics they have.
_MOST_POINTS, _FEWEST_POINTS = 1000, 20
_VALUES_KEPT, _VALUES_READ = 500_000, 100_000
_MOST_DRIFTS = 10
_IDLE_S = 365 * 86400  # after which a history without new points is dropped
_OF_HISTORY = "key = ?1 AND hardware = ?2"


class MeasuredCommit(NamedTuple):
    """A point without its numbers."""

    commit: str
    position: int
    run: int
    passed: bool


class Benchmarks(Tables):
    """Stores each history's points by their position on the branch, and its drifts."""

    def histories(self, pipeline: str | None = None, job: str | None = None) -> list[BenchmarkHistory]:
        """The histories of one pipeline or job, or all of them."""
        return self._database.records(
            BenchmarkHistory,
            """SELECT 'the history of', job, record FROM benchmark_histories
            WHERE pipeline = coalesce(?, pipeline) AND job = coalesce(?, job)
            ORDER BY pipeline, job, key, hardware""",
            *(pipeline, job),
        )

    def commits(self, key: str, hardware: str | None = None) -> list[MeasuredCommit]:
        """The commits that have a point, on one type of hardware or on any, the newest first."""
        rows = self._database.execute(
            """SELECT hash, position, run, passed FROM benchmark_points
            WHERE key = ? AND hardware = coalesce(?, hardware) AND typeof(position + run) = 'integer'
            ORDER BY position DESC""",
            *(key, hardware),
        )
        return list(map(MeasuredCommit._make, rows))

    def points(self, history: BenchmarkHistory, most: int) -> list[BenchmarkPoint]:
        """A history's latest points, the oldest first. Of thousands of metrics it gives fewer than `most`."""
        points: list[BenchmarkPoint] = []
        values = 0
        for each in self.commits(history.key, history.hardware)[:most]:
            if values >= _VALUES_READ and len(points) >= _FEWEST_POINTS:
                break
            if point := self._point(history, each.position):
                points.append(point)
                values += len(point.report.metrics)
        return points[::-1]

    def add(self, history: BenchmarkHistory, point: BenchmarkPoint, now: float) -> None:
        """Stores a point. One that was compared and has passed stays, or reruns would try their luck."""
        name = history.key, history.hardware
        kept = min(_MOST_POINTS, max(_FEWEST_POINTS, _VALUES_KEPT // len(point.report.metrics)))
        with self._database.transaction():
            self._save(replace(history, drifts=self.drifts(history)), now)
            if (earlier := self._point(history, point.position)) and earlier.passed and earlier.base:
                return
            self._database.execute(
                "INSERT OR REPLACE INTO benchmark_points VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(*name, point.position, point.commit, point.run, point.passed),
                zlib.compress(codec.seal(point).encode()),
            )
            self._database.execute(
                f"""DELETE FROM benchmark_points WHERE {_OF_HISTORY} AND position <= (SELECT position
                FROM benchmark_points WHERE {_OF_HISTORY} ORDER BY position DESC LIMIT 1 OFFSET ?3)""",
                *(*name, kept),
            )
            sql = "SELECT key, hardware FROM benchmark_histories WHERE updated < ?"
            idle = self._database.execute(sql, now - _IDLE_S)
            for table in ("benchmark_points", "benchmark_histories"):
                self._database.execute_many(f"DELETE FROM {table} WHERE {_OF_HISTORY}", idle)

    def drifts(self, history: BenchmarkHistory) -> tuple[Drift, ...]:
        """A history's drifts as they are stored now."""
        sql = f"SELECT 'the history of', job, record FROM benchmark_histories WHERE {_OF_HISTORY}"
        stored = self._database.records(BenchmarkHistory, sql, history.key, history.hardware)
        return stored[0].drifts if stored else ()

    def add_drift(self, history: BenchmarkHistory, drift: Drift, now: float) -> None:
        """Stores a drift, unless another run has meanwhile found one among the same commits."""
        with self._database.transaction():
            drifts = self.drifts(history)
            if all(each.bad_position <= drift.good_position for each in drifts):
                self._save(replace(history, drifts=(*drifts, drift)[-_MOST_DRIFTS:]), now)

    def forget_from(self, history: BenchmarkHistory, position: int, now: float) -> None:
        """Drops a job's points and drifts from a position on, for all hardware, as after a force-push."""
        with self._database.transaction():
            sql = "DELETE FROM benchmark_points WHERE key = ? AND position >= ?"
            self._database.execute(sql, history.key, position)
            for each in self.histories(job=history.job):
                drifts = tuple(drift for drift in each.drifts if drift.bad_position < position)
                if each.key == history.key and drifts != each.drifts:
                    self._save(replace(each, drifts=drifts), now)

    def _save(self, history: BenchmarkHistory, now: float) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO benchmark_histories VALUES (?, ?, ?, ?, ?, ?)",
            *(history.key, history.hardware, history.pipeline, history.job, now, codec.seal(history)),
        )

    def _point(self, history: BenchmarkHistory, position: int) -> BenchmarkPoint | None:
        sql = f"SELECT run, record FROM benchmark_points WHERE {_OF_HISTORY} AND position = ?3"
        for run, record in self._database.execute(sql, history.key, history.hardware, position):
            with contextlib.suppress(zlib.error, TypeError):  # then it is no text, and so is damaged
                record = zlib.decompress(record).decode()
            return self._database.decode(BenchmarkPoint, record, f"the benchmark {history.job} in run {run}")
        return None
