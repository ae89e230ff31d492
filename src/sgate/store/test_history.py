"""The history of each test: its results and how long it takes. `Run.history_name` ties runs together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sgate.model.page_rows import FlakeRate, PastResult, TestKey
from sgate.model.run import Run, TestRecord
from sgate.store.database import Tables

Rows = list[dict[str, Any]]
SOUND = "typeof(test) = 'text' AND typeof(seconds) IN ('real', 'null')"  # of a row of a test's results
RAN = ("passed", "failed", "flaky")  # a test that was reused, skipped or waived had no chance to flake
_PIPELINE = "coalesce(repo || ':', '') || pipeline"  # a run's `history_name`
_ADD_TOTALS = f"""INSERT INTO test_totals
    SELECT ?1, job, test, ?4, ?4 * (status = 'flaky'), ?4 * (status = 'failed'), run, run
    FROM test_results WHERE job = ?2 AND run = ?3 AND status IN {RAN} AND {SOUND}
    ON CONFLICT (pipeline, job, test) DO UPDATE SET runs = runs + excluded.runs,
    flakes = flakes + excluded.flakes, failures = failures + excluded.failures,
    first_run = min(first_run, ?3), last_run = max(last_run, ?3)"""
_MATCHES = "(instr(lower(test), lower(?1)) OR test GLOB ?1)"


class TestHistory(Tables):
    """Stores each test's result in each run, and answers `sgate tests` and the sharding from them.

    `test_totals` adds up each test's results, and `counted_tests` lists the jobs whose results are in it.
    """

    def record(self, run: Run, job: str, records: Sequence[TestRecord]) -> None:
        """Stores the results of a job's tests. Those of an outsider's run are dropped."""
        if run.of_outsider:
            return
        name = run.history_name
        with self._database.transaction():
            if self._is_counted(name, job, run.id):  # by a driver that died before it stored the job's end
                self._database.execute(_ADD_TOTALS, name, job, run.id, -1)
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
            self._count(name, job, run.id)

    def catch_up(self, run_id: int) -> None:
        """Adds a run's results to the totals, unless they are there. Call it in a transaction."""
        sql = f"""SELECT DISTINCT {_PIPELINE}, job FROM runs JOIN test_results ON run = runs.id
            WHERE runs.id = ? AND NOT outsider"""
        for pipeline, job in self._database.execute(sql, run_id):
            if not self._is_counted(pipeline, job, run_id):
                self._count(pipeline, job, run_id)

    def _is_counted(self, pipeline: str, job: str, run_id: int) -> bool:
        sql = "SELECT 1 FROM counted_tests WHERE pipeline = ? AND job = ? AND run = ?"
        return bool(self._database.execute(sql, pipeline, job, run_id))

    def _count(self, pipeline: str, job: str, run_id: int) -> None:
        self._database.execute("INSERT OR IGNORE INTO counted_tests VALUES (?, ?, ?)", pipeline, job, run_id)
        self._database.execute(_ADD_TOTALS, pipeline, job, run_id, 1)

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

    def rate(self, key: TestKey) -> FlakeRate:
        """A test's flake rate, over all stored runs."""
        sql = f"""SELECT {", ".join(FlakeRate._fields)} FROM test_totals
            WHERE pipeline = ? AND job = ? AND test = ? AND runs"""
        return FlakeRate(*next(iter(self._database.execute(sql, *key)), ()))

    def results(
        self, key: TestKey, most: int, before: int | None = None, statuses: Sequence[str] = ()
    ) -> list[PastResult]:
        """A test's results, the newest first: all, or those with one of these statuses."""
        # An index by test would have each job's end write a page of the file for each of its tests.
        rows = self._database.execute(
            f"""SELECT run, status, seconds FROM counted_tests CROSS JOIN test_results USING (run, job)
            WHERE pipeline = ? AND job = ? AND test = ? AND run < ? AND {SOUND}
            {f"AND status IN ({', '.join('?' * len(statuses))})" * bool(statuses)}
            ORDER BY counted_tests.run DESC LIMIT ?""",
            *(*key, before or 1 << 62, *statuses, most),
        )
        return [PastResult(*row) for row in rows]

    def names_from(self, start: str) -> list[str]:
        """The names of all tests that begin so."""
        sql = f"SELECT DISTINCT test FROM latest_tests WHERE instr(test, ?) = 1 AND {SOUND}"
        return [test for (test,) in self._database.execute(sql, start)]

    def flaky(self, most: int) -> Rows:
        """The tests that were found flaky most often, with the rate in each job in which they were."""
        rows = self._database.execute(
            f"""SELECT test, {_PIPELINE}, count(*), max(run), group_concat(DISTINCT job)
            FROM test_results JOIN runs ON runs.id = run WHERE status = 'flaky' AND typeof(test) = 'text'
            GROUP BY repo, pipeline, test ORDER BY count(*) DESC, max(run) DESC LIMIT ?""",
            most,
        )
        return [
            {
                "test": test,
                "pipeline": pipeline,
                "flakes": flakes,
                "last_run": run,
                "jobs": jobs.split(","),
                "rates": {job: self.rate(TestKey(pipeline, job, test))._asdict() for job in jobs.split(",")},
            }
            for test, pipeline, flakes, run, jobs in rows
        ]

    def slow(self, most: int) -> Rows:
        return self._latest("seconds IS NOT NULL ORDER BY seconds DESC LIMIT ?", most)

    def where(self, test: str) -> Rows:
        """The jobs that run a test: by its whole name if there is one, else by a part of it or a glob."""
        return self.named(test) or self.search(test, -1)

    def named(self, test: str) -> Rows:
        """The jobs that run the test with this very name."""
        return self._latest("test = ? ORDER BY pipeline, job", test)

    def search(self, text: str, most: int) -> Rows:
        """The tests whose names hold a text, whatever its ASCII case, or match it as a glob."""
        return self._latest(f"{_MATCHES} ORDER BY test != ?1, test, pipeline, job LIMIT ?2", text, most)

    def _latest(self, condition: str, *values: object) -> Rows:
        sql = f"""SELECT test, pipeline, job, seconds, status, run FROM latest_tests
            WHERE {SOUND} AND {condition}"""
        keys = ("test", "pipeline", "job", "seconds", "last_status", "last_run")
        with self._database.transaction(write=False):
            rows = [dict(zip(keys, row, strict=True)) for row in self._database.execute(sql, *values)]
            for row in rows:
                row["rate"] = self.rate(TestKey(row["pipeline"], row["job"], row["test"]))._asdict()
        return rows
