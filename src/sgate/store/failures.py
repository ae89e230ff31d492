"""What other runs say about a job's failure: where the job passed, and where a test failed before."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.model.experiments import Footprint, KnownFailure
from sgate.model.run import Run, State
from sgate.protocol import codec
from sgate.store.database import Tables


class Failures(Tables):
    """The tables of failures that came and went, and the queries on other runs that experiments need."""

    def add(self, run: Run, job: str, footprint: Footprint, failures: Sequence[KnownFailure]) -> None:
        """Remembers a job's failures, with the footprint of the change in which they happened."""
        with self._database.transaction():
            sql = "INSERT OR REPLACE INTO footprints VALUES (?, ?, ?)"
            self._database.execute(sql, run.id, job, codec.seal(footprint))
            self._database.execute_many(
                "INSERT OR IGNORE INTO known_failures VALUES (?, ?, ?, ?, ?)",
                ((job, failure.test, run.id, failure.symptom, failure.at_base) for failure in failures),
            )

    def forget_before(self, created: float) -> None:
        with self._database.transaction():
            for table in ("known_failures", "footprints"):
                sql = f"DELETE FROM {table} WHERE (SELECT created FROM runs WHERE id = run) < ?"
                self._database.execute(sql, created)

    def of_test(self, run: Run, job: str, test: str, since: float) -> list[tuple[int, KnownFailure]]:
        """A test's remembered failures in the pipeline's other runs, each with its run, newest first."""
        rows = self._database.execute(
            """SELECT run, manner, at_base FROM known_failures JOIN runs ON runs.id = run
            WHERE job = ? AND test = ? AND run != ? AND pipeline = ? AND repo IS ? AND created >= ?
            ORDER BY run DESC, manner, at_base""",
            *(job, test, run.id, run.pipeline, run.repo, since),
        )
        return [(run_id, KnownFailure(test, symptom, bool(at_base))) for run_id, symptom, at_base in rows]

    def footprint(self, run_id: int, job: str) -> Footprint | None:
        rows = self._database.execute("SELECT record FROM footprints WHERE run = ? AND job = ?", run_id, job)
        return self._database.decode(Footprint, rows[0][0], f"the change in run {run_id}") if rows else None

    def runs_that_passed(self, run: Run, job: str, most: int) -> list[Run]:
        """The pipeline's newest runs in which the job passed or was reused, without outsiders'."""
        return self.runs_with(run, job, (State.PASSED, State.REUSED), most)

    def runs_with(self, run: Run, job: str, states: tuple[State, State], most: int) -> list[Run]:
        """The pipeline's newest runs in which the job ended in one of two states, without outsiders'."""
        found = self._database.records(
            Run,
            """SELECT 'run', runs.id, runs.record FROM runs JOIN jobs ON run = runs.id AND name = ?
            WHERE pipeline = ? AND repo IS ? AND NOT outsider AND jobs.state IN (?, ?)
            ORDER BY runs.id DESC LIMIT ?""",
            *(job, run.pipeline, run.repo, states[0].value, states[1].value, most),
        )
        return [other for other in found if other.speaks_for(run)]

    def runs_that_failed(self, run: Run, job: str, since: float, most: int) -> list[int]:
        """The pipeline's newest other runs on the same branch in which the job failed."""
        rows = self._database.execute(
            """SELECT runs.id FROM runs JOIN jobs ON run = runs.id AND name = ?
            WHERE pipeline = ? AND repo IS ? AND branch IS ? AND created >= ?
            AND runs.id != ? AND jobs.state = ? ORDER BY runs.id DESC LIMIT ?""",
            *(job, run.pipeline, run.repo, run.branch, since, run.id, State.FAILED.value, most),
        )
        return [run_id for (run_id,) in rows]
