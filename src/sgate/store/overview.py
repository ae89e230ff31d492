"""The queries behind the pages and metrics that span many runs.

Each must be short, since a reader keeps writers waiting. `store.summaries` writes the tables of totals.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import astuple
from typing import Any

from sgate.model.page_rows import FailureGroup, NodeResult, RunFilter, RunSummary, Usage
from sgate.model.run import JobRun, Run, State, TestRecord
from sgate.store.database import Tables
from sgate.store.records import JOB, RUN, Records
from sgate.store.summaries import DAY_S
from sgate.store.test_history import SOUND

Node = tuple[str, str]  # a cluster and a name
_CONDITIONS = (  # for the fields of RunFilter
    "repo = ? COLLATE NOCASE",
    "pull_request = ?",
    "branch = ?",
    "state = ?",
    "id IN (SELECT run FROM jobs WHERE fingerprint = ?)",
    "id < ?",
)


class Overview(Tables):
    """Reads totals over all runs: the use of the clusters, and what happened on each node."""

    def usage(self, since: float) -> list[Usage]:
        """The totals for each cluster, partition and outcome, from the start of that day in UTC."""
        rows = self._database.execute(
            """SELECT cluster, partition, outcome, sum(attempts), sum(gpu_s), sum(node_s), sum(wait_s)
            FROM usage WHERE day >= ? GROUP BY cluster, partition, outcome HAVING sum(attempts)""",
            since // DAY_S,
        )
        return [Usage(*row) for row in rows]

    def node_faults(self) -> dict[Node, int]:
        """For every node that has run something: how many of its recent results blame it."""
        sql = """SELECT cluster, node, sum(outcome = 'node') FROM node_results
            WHERE typeof(node) = 'text' GROUP BY cluster, node"""
        return {(cluster, node): faults for cluster, node, faults in self._database.execute(sql)}

    def node_results(self, nodes: list[Node]) -> dict[Node, list[NodeResult]]:
        """The latest outcomes on each of these nodes, newest first."""
        sql = """SELECT run, job, number, ended, outcome FROM node_results
            WHERE cluster = ? AND node = ? AND typeof(ended) = 'real' ORDER BY ended DESC"""
        with self._database.transaction(write=False):
            rows = {node: self._database.execute(sql, *node) for node in nodes}
        return {node: [NodeResult(*row) for row in own] for node, own in rows.items()}

    def runs_by_state(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT state, count(*) FROM runs GROUP BY state"))

    def live_attempts(self) -> dict[tuple[str, str], int]:
        """How many attempts are `pending` and `running`, by cluster and state."""
        rows = self._database.execute(
            """SELECT cluster, runs.id, job, number, attempts.record
            FROM runs CROSS JOIN jobs ON jobs.run = runs.id
            CROSS JOIN attempts ON attempts.run = runs.id AND job = name
            WHERE runs.state = 'running' AND jobs.state = 'running' AND cluster IS NOT NULL"""
        )
        return Counter(
            (cluster, "pending" if attempt.started is None else "running")
            for cluster, *row in rows
            if (attempt := Records(self._database).attempt(*row)) and attempt.live
        )


class Listings(Tables):
    """Reads the lists that the pages show: of runs, failures, experiments and tests."""

    def runs(self, wanted: RunFilter, most: int) -> list[RunSummary]:
        """The newest runs that match the filter."""
        conditions = zip(_CONDITIONS, astuple(wanted), strict=True)
        given = {sql: value for sql, value in conditions if value is not None}
        query = f"SELECT {RUN} FROM runs WHERE {' AND '.join(given) or 1} ORDER BY id DESC LIMIT ?"
        rows = self._database.execute(query, *given.values(), most)
        return [self._summary(Records(self._database).run(*row)) for row in rows]

    def failures(self, since: float, most: int) -> list[FailureGroup]:
        """Failed jobs grouped by fingerprint, the group in the most runs first.

        An outsider's log can say anything, so their runs do not count.
        """
        rows = self._database.execute(
            """SELECT fingerprint, count(*), count(DISTINCT run), min(run), max(run)
            FROM jobs INDEXED BY jobs_by_fingerprint WHERE fingerprint IS NOT NULL
            AND +run IN (SELECT id FROM runs INDEXED BY runs_by_time WHERE created >= ? AND NOT outsider)
            GROUP BY fingerprint ORDER BY 3 DESC, 5 DESC LIMIT ?""",
            *(since, most),
        )
        sql = f"SELECT {JOB} FROM jobs WHERE fingerprint = ? AND run = ? LIMIT 1"
        return [
            FailureGroup(
                self._job(self._database.execute(sql, fingerprint, last)[0]),
                *(jobs, runs, last, self._created(first), self._created(last)),
            )
            for fingerprint, jobs, runs, first, last in rows
        ]

    def with_trials(self, before: int | None, most_runs: int) -> list[tuple[int, float, JobRun]]:
        """The jobs that had experiments, each with its run's number and start."""
        rows = self._database.execute(
            f"""SELECT {JOB} FROM jobs WHERE has_trials AND run IN (
                SELECT DISTINCT run FROM jobs WHERE has_trials AND run < ? ORDER BY run DESC LIMIT ?)
            ORDER BY run DESC, id""",
            *(before or 1 << 62, most_runs),
        )
        return [(row[0], self._created(row[0]), job) for row in rows if (job := self._job(row)).trials]

    def tests(self, run_id: int, job: str) -> list[TestRecord]:
        sql = (
            f"SELECT test, status, seconds, reusable FROM test_results WHERE run = ? AND job = ? AND {SOUND}"
        )
        return [TestRecord(*row) for row in self._database.execute(sql, run_id, job)]

    def _summary(self, run: Run) -> RunSummary:
        states = self._database.execute(
            "SELECT state || '', count(*) FROM jobs WHERE run = ? AND NOT for_base GROUP BY state", run.id
        )
        failed = self._database.execute(
            f"""SELECT {JOB} FROM jobs
            WHERE run = ? AND (fingerprint IS NOT NULL OR state IN ('failed', 'error'))
            AND NOT for_base ORDER BY state != 'failed', state != 'error', id""",
            run.id,
        )
        required = (
            job
            for job in map(self._job, failed)
            if job.state is not State.PASSED and not job.is_allowed_failure
        )
        gravest = next(required, None) or (self._job(failed[0]) if failed else None)
        return RunSummary(run, dict(states), gravest)

    def _job(self, row: Any) -> JobRun:
        return Records(self._database).job(*row)

    def _created(self, run_id: int) -> float:
        rows = self._database.execute(
            "SELECT created FROM runs WHERE id = ? AND typeof(created) = 'real'", run_id
        )
        return float(rows[0][0]) if rows else 0
