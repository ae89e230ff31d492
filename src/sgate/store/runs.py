"""Runs, jobs and attempts."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sgate.model.errors import InputError
from sgate.model.run import Attempt, JobRun, Run, RunView, State
from sgate.protocol import codec
from sgate.store.database import Database

_KEPT, _COLLECTED, _DOOMED = range(3)  # the column `collected`


class AskedBefore(Exception):
    """The request has its run already."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.id)
        self.run = run


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: Run, jobs: Iterable[JobRun]) -> Run:
        request, pull = run.trigger.request, run.trigger.pull_request
        with self._database.transaction():
            if request is not None and (twin := self.asked_by(request)):
                raise AskedBefore(twin)
            self._database.execute(
                """INSERT INTO runs
                (pipeline, branch, state, created, repo, pull_request, request, outsider, record)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')""",
                *(run.pipeline, run.snapshot.branch, run.state.value, run.created),
                *(run.repo, pull, request, run.of_outsider),
            )
            [(run_id,)] = self._database.execute("SELECT last_insert_rowid()")
            run = replace(run, id=run_id, key=f"{run_id}-{os.urandom(4).hex()}")
            self.save(run, jobs, ())
        return run

    def save(self, run: Run, jobs: Iterable[JobRun], attempts: Iterable[Attempt]) -> None:
        with self._database.transaction():
            self._database.execute(
                "UPDATE runs SET state = ?, record = ? WHERE id = ?",
                run.state.value,
                codec.dumps(run),
                run.id,
            )
            self._database.execute_many(
                """INSERT INTO jobs (run, name, state, reuse_key, fingerprint, record)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                ON CONFLICT (run, name) DO UPDATE
                SET state = ?3, reuse_key = ?4, fingerprint = ?5, record = ?6""",
                (
                    (run.id, job.name, job.state.value, job.reuse_key, _fingerprint(job), codec.dumps(job))
                    for job in jobs
                ),
            )
            self._database.execute_many(
                "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)",
                ((run.id, attempt.job, attempt.number, codec.dumps(attempt)) for attempt in attempts),
            )

    def find(self, run_id: int | None) -> Run:
        """None is the latest."""
        [(latest,)] = self._database.execute("SELECT max(id) FROM runs")
        if latest is None:
            raise InputError("There is no run yet. Start one with `sgate run`.")
        if run_id is not None and not 1 <= run_id <= latest:
            raise InputError(f"There is no run {run_id}. The latest is {latest}.")
        [(record,)] = self._database.execute("SELECT record FROM runs WHERE id = ?", run_id or latest)
        return codec.loads(Run, record)

    def asked_by(self, request: str) -> Run | None:
        rows = self._database.execute("SELECT record FROM runs WHERE request = ?", request)
        return codec.loads(Run, rows[0][0]) if rows else None

    def unfinished_of_server(self) -> list[int]:
        sql = "SELECT id FROM runs WHERE repo IS NOT NULL AND state = ? ORDER BY id"
        return [run_id for (run_id,) in self._database.execute(sql, State.RUNNING.value)]

    def view(self, run_id: int | None) -> RunView:
        with self._database.transaction(write=False):
            run = self.find(run_id)
            job_rows = self._database.execute("SELECT record FROM jobs WHERE run = ? ORDER BY id", run.id)
            rows = self._database.execute(
                "SELECT job, record FROM attempts WHERE run = ? ORDER BY number", run.id
            )
        attempts = defaultdict(list)
        for job, record in rows:
            attempts[job].append(codec.loads(Attempt, record))
        jobs = tuple(codec.loads(JobRun, record) for (record,) in job_rows)
        return RunView(run, jobs, {job.name: tuple(attempts[job.name]) for job in jobs})

    def request_cancel(self, run_id: int) -> None:
        self._database.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)

    def cancel_requested(self, run_id: int) -> bool:
        return bool(self._database.execute("SELECT 1 FROM runs WHERE id = ? AND cancel_requested", run_id))

    def with_key(self, reuse_key: str, run: Run) -> dict[int, JobRun]:
        """The jobs with this key, by run and newest first, of the other runs that `run` may learn from."""
        rows = self._database.execute(
            """SELECT run, jobs.record FROM jobs JOIN runs ON runs.id = run
            WHERE reuse_key = ? AND run != ? AND repo IS ? AND NOT outsider ORDER BY run DESC""",
            *(reuse_key, run.id, run.repo),
        )
        return {run_id: codec.loads(JobRun, record) for run_id, record in rows}

    def last_of_source(self, run: Run) -> Run | None:
        """The pipeline's last run of the same files and commit before this one."""
        rows = self._database.execute(
            """SELECT record FROM runs WHERE content = ? AND pipeline = ? AND repo IS ?
            AND NOT outsider AND id < ? ORDER BY id DESC""",
            *(run.snapshot.content, run.pipeline, run.repo, run.id),
        )
        earlier = (codec.loads(Run, record) for (record,) in rows)
        return next((each for each in earlier if each.snapshot.commit == run.snapshot.commit), None)

    def same_job(self, run: Run, name: str) -> Iterator[tuple[Run, JobRun]]:
        """In other runs of the same files, newest first. Only outsiders are told of outsiders' runs."""
        rows = self._database.execute(
            """SELECT runs.record, jobs.record FROM runs JOIN jobs ON runs.id = run
            WHERE content = ? AND pipeline = ? AND repo IS ? AND outsider <= ? AND run != ? AND name = ?
            ORDER BY runs.id DESC""",
            *(run.snapshot.content, run.pipeline, run.repo, run.of_outsider, run.id, name),
        )
        return ((codec.loads(Run, other), codec.loads(JobRun, job)) for other, job in rows)

    def last_on_branch(self, run: Run, name: str) -> list[tuple[Run, JobRun]]:
        """The job in the last run before this one in which it passed or failed, if there is one."""
        rows = self._database.execute(
            """SELECT runs.record, jobs.record FROM runs JOIN jobs ON runs.id = run
            WHERE branch IS ? AND pipeline = ? AND repo IS ? AND outsider <= ? AND run < ? AND name = ?
            AND jobs.state IN ('passed', 'failed') ORDER BY runs.id DESC LIMIT 1""",
            *(run.branch, run.pipeline, run.repo, run.of_outsider, run.id, name),
        )
        return [(codec.loads(Run, other), codec.loads(JobRun, job)) for other, job in rows]

    def seen_with(self, fingerprint: str, other_than: int | None, most: int) -> list[tuple[Run, str]]:
        """The newest runs with a job whose verdict has this fingerprint, and that job.

        A repository's run is told only of that repository's, since its comments may be public.
        """
        rows = self._database.execute(
            """SELECT runs.record, min(name) FROM jobs JOIN runs ON runs.id = run
            WHERE fingerprint = ?1 AND run IS NOT ?2 AND NOT outsider
            AND repo IS coalesce((SELECT repo FROM runs WHERE id = ?2), repo)
            GROUP BY run ORDER BY run DESC LIMIT ?3""",
            *(fingerprint, other_than, most),
        )
        return [(codec.loads(Run, record), name) for record, name in rows]

    def uncollected(self) -> list[Run]:
        rows = self._database.execute("SELECT record FROM runs WHERE collected != ? ORDER BY id", _COLLECTED)
        return [codec.loads(Run, record) for (record,) in rows]

    def is_collected(self, run_id: int) -> bool:
        return bool(
            self._database.execute("SELECT 1 FROM runs WHERE id = ? AND collected = ?", run_id, _COLLECTED)
        )

    def is_kept(self, run_id: int) -> bool:
        """Whether gc has neither removed its files nor begun to."""
        return bool(self._database.execute("SELECT 1 FROM runs WHERE id = ? AND NOT collected", run_id))

    def mark_doomed(self, run_ids: Iterable[int]) -> None:
        """Nothing is reused from these any more, though their files are still there."""
        self._mark(run_ids, _DOOMED)

    def mark_spared(self, run_ids: Iterable[int]) -> None:
        self._mark(run_ids, _KEPT)

    def mark_collected(self, run_ids: Iterable[int]) -> None:
        self._mark(run_ids, _COLLECTED)

    def _mark(self, run_ids: Iterable[int], mark: int) -> None:
        sql = "UPDATE runs SET collected = ? WHERE id = ? AND collected != ?"
        self._database.execute_many(sql, ((mark, each, _COLLECTED) for each in run_ids))


def _fingerprint(job: JobRun) -> str | None:
    return job.verdict.fingerprint or None if job.verdict else None
