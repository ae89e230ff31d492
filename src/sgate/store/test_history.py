"""The history of each test: its results and how long it takes. `Run.history_name` ties runs together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sgate.model.run import Run, TestRecord
from sgate.store.database import Tables

Rows = list[dict[str, Any]]
SOUND = "typeof(test) = 'text' AND typeof(seconds) IN ('real', 'null')"  # of a row of a test's results


class TestHistory(Tables):
    """Stores each test's result in each run, and answers `sgate tests` and the sharding from them."""

    def record(self, run: Run, job: str, records: Sequence[TestRecord]) -> None:
        """Stores the results of a job's tests. Those of an outsider's run are dropped."""
        if run.of_outsider:
            return
        name = run.history_name
        with self._database.transaction():
            self._database.execute_many(
                "INSERT OR REPLACE INTO test_results VALUES (?, ?, ?, ?, ?, ?)",
                ((run.id, job, each.test, each.status, each.seconds, each.reusable) for each in records),
            )
            # Only a pass tells how long a test takes: a failure may stop early, or hang.
            self._database.execute_many(
                """INSERT INTO latest_tests VALUES (?1, ?2, ?3, ?4, ?5, CASE ?5 WHEN 'passed' THEN ?6 END)
                ON CONFLICT (pipeline, job, test) DO UPDATE
                SET run = ?4, status = ?5, seconds = coalesce(excluded.seconds, seconds)""",
                ((name, job, record.test, run.id, record.status, record.seconds) for record in records),
            )

    def reusable(self, run_id: int, job: str) -> list[str]:
        """The tests of a job whose passes a later run may reuse."""
        sql = """SELECT test FROM test_results WHERE run = ? AND job = ? AND reusable = 1
            AND status IN ('passed', 'reused') AND typeof(test) = 'text'"""
        return [test for (test,) in self._database.execute(sql, run_id, job)]

    def statuses(self, run_id: int, job: str) -> dict[str, str]:
        """The status of each of a job's tests in one run."""
        sql = f"SELECT test, status FROM test_results WHERE run = ? AND job = ? AND {SOUND}"
        return dict(self._database.execute(sql, run_id, job))

    def durations(self, pipeline: str, job: str) -> dict[str, float]:
        """The seconds that each test of a job took when it last passed."""
        sql = f"""SELECT test, seconds FROM latest_tests
            WHERE pipeline = ? AND job = ? AND seconds IS NOT NULL AND {SOUND}"""
        return dict(self._database.execute(sql, pipeline, job))

    def flaky(self, most: int) -> Rows:
        """The tests that were found flaky most often."""
        rows = self._database.execute(
            """SELECT test, coalesce(repo || ':', '') || pipeline, count(*), max(run),
            group_concat(DISTINCT job)
            FROM test_results JOIN runs ON runs.id = run WHERE status = 'flaky' AND typeof(test) = 'text'
            GROUP BY repo, pipeline, test ORDER BY count(*) DESC, max(run) DESC LIMIT ?""",
            most,
        )
        return [
            {"test": test, "pipeline": pipeline, "flakes": flakes, "last_run": run, "jobs": jobs.split(",")}
            for test, pipeline, flakes, run, jobs in rows
        ]

    def slow(self, most: int) -> Rows:
        return self._latest("seconds IS NOT NULL ORDER BY seconds DESC LIMIT ?", most)

    def where(self, test: str) -> Rows:
        """The jobs that run a test: by its whole name if there is one, else by a part of it or a glob."""
        order = "ORDER BY test, pipeline, job"
        exact = self._latest(f"test = ? {order}", test)
        return exact or self._latest(f"(instr(test, ?1) OR test GLOB ?1) {order}", test)

    def _latest(self, condition: str, value: object) -> Rows:
        sql = f"""SELECT test, pipeline, job, seconds, status, run FROM latest_tests
            WHERE {SOUND} AND {condition}"""
        keys = ("test", "pipeline", "job", "seconds", "last_status", "last_run")
        return [dict(zip(keys, row, strict=True)) for row in self._database.execute(sql, value)]
