"""The tables of runs, jobs and attempts."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sgate.model.errors import InputError, StoreFull
from sgate.model.run import Attempt, JobRun, Run, RunView, State
from sgate.protocol import codec
from sgate.store.allocations import Allocations
from sgate.store.database import Database, Tables
from sgate.store.records import JOB, RUN, Records, is_lost, lost_job, lost_run
from sgate.store.savings import count_savings
from sgate.store.summaries import count_attempt
from sgate.store.test_history import TestHistory

# The column `collected`: gc has left the run's files alone, has removed them, or is about to.
_KEPT, _COLLECTED, _DOOMED = range(3)
# The column `summarised`: the summaries hold the run as it once stood, or in full. Release 0.1.0 leaves it 0.
_PARTLY, _WHOLLY = 1, 2
_MOST_PASSED_OVER = 20  # runs with other parameters, on the way to a branch's last one


class AskedBefore(Exception):
    """Raised for a second run of one run request and pipeline. `run` is the first."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.id)
        self.run = run


class Runs(Tables):
    """Saves and loads runs with their jobs and attempts, and finds earlier ones to compare with or reuse."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._records = Records(database)

    def add(self, run: Run, jobs: Iterable[JobRun]) -> Run:
        """Stores a new run, and returns it with its id and key. Raises AskedBefore if its request has one."""
        jobs = list(jobs)
        request, pull = run.trigger.request, run.trigger.pull_request
        with self._database.transaction():
            if request is not None and (earlier := self.asked_by(request)):
                raise AskedBefore(earlier)
            self._database.execute(
                """INSERT INTO runs
                (pipeline, branch, state, created, repo, pull_request, request, outsider, content,
                summarised, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '')""",
                *(run.pipeline, run.snapshot.branch, run.state.value, run.created),
                *(run.repo, pull, request, run.of_outsider, run.snapshot.content, _WHOLLY),
            )
            [(run_id,)] = self._database.execute("SELECT last_insert_rowid()")
            run = replace(run, id=run_id, key=f"{run_id}-{os.urandom(4).hex()}", job_count=len(jobs))
            self.save(run, jobs, ())
        return run

    def save(self, run: Run, jobs: Iterable[JobRun], attempts: Iterable[Attempt]) -> None:
        """Writes a run with its changed jobs and attempts, and their summaries, in one transaction."""
        changed, attempts = {job.name: job for job in jobs}, list(attempts)
        text_of = self._records.text_of
        with self._database.transaction():
            sql = "UPDATE runs SET state = ?, record = ? WHERE id = ?"
            self._database.execute(sql, run.state.value, codec.seal(run), run.id)
            self._database.execute_many(
                """INSERT INTO jobs
                (run, name, cluster, for_base, has_trials, state, reuse_key, fingerprint, record)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (run, name) DO UPDATE
                SET cluster = ?3, for_base = ?4, has_trials = ?5,
                state = ?6, reuse_key = ?7, fingerprint = ?8, record = ?9""",
                (
                    (
                        *_columns(run, job),
                        job.state.value,
                        job.reuse_key,
                        _fingerprint(job),
                        text_of(run.id, job),
                    )
                    for job in changed.values()
                ),
            )
            self._database.execute_many(
                "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)",
                ((run.id, attempt.job, attempt.number, text_of(run.id, attempt)) for attempt in attempts),
            )
            # The conclusion of a job's experiments changes how its earlier attempts count.
            concluded = [job.name for job in changed.values() if job.trials]
            due = [attempt for attempt in attempts if attempt.ended and attempt.job not in concluded]
            due += [attempt for name in concluded for attempt in self.attempts(run.id, name)]
            for attempt in due:
                if job := changed.get(attempt.job) or self.job(run.id, attempt.job):
                    count_attempt(self._database, run, job, attempt)

    def catch_up(self) -> None:
        """Fills in the summaries and the columns beside the records, for runs from before a migration.

        A process of 0.1.0 may outlive the migration and go on writing records. So a run of its is read when
        it is first seen, and again once it has ended.
        """
        sql = "SELECT id, state FROM runs WHERE summarised < 2 AND (NOT summarised OR state != 'running')"
        if not self._database.execute(sql):
            return
        with contextlib.suppress(StoreFull), self._database.transaction():  # gc must get through
            for run_id, state in sorted(self._database.execute(sql)):  # savings rest on earlier runs
                TestHistory(self._database).catch_up(run_id)
                if not (view := self.view(run_id)).run.damaged:
                    self._summarise(view)
                mark = _PARTLY if state == State.RUNNING else _WHOLLY
                self._database.execute("UPDATE runs SET summarised = ? WHERE id = ?", mark, run_id)

    def _summarise(self, view: RunView) -> None:
        run = view.run
        self._database.execute("UPDATE runs SET content = ? WHERE id = ?", run.snapshot.content, run.id)
        self._database.execute_many(
            "UPDATE jobs SET cluster = ?3, for_base = ?4, has_trials = ?5 WHERE run = ?1 AND name = ?2",
            (_columns(run, job) for job in view.jobs),
        )
        for job in view.jobs:
            for attempt in () if is_lost(job) else view.attempts[job.name]:
                count_attempt(self._database, run, job, attempt)
        if run.state.ended:
            count_savings(self._database, view, Allocations(self._database).of_run(run.id))

    def job(self, run_id: int, name: str) -> JobRun | None:
        rows = self._database.execute(f"SELECT {JOB} FROM jobs WHERE run = ? AND name = ?", run_id, name)
        return self._records.job(*rows[0]) if rows else None

    def attempts(self, run_id: int, job: str) -> tuple[Attempt, ...]:
        """A job's attempts, without any that are damaged."""
        return tuple(filter(None, self._attempts(run_id, job)))

    def is_sound(self, run_id: int, job: str) -> bool:
        """Whether the records of a run and of this job's attempts in it are undamaged."""
        return not self.find(run_id).damaged and None not in self._attempts(run_id, job)

    def _attempts(self, run_id: int, job: str) -> list[Attempt | None]:
        sql = "SELECT run, job, number, record FROM attempts WHERE run = ? AND job = ? ORDER BY number"
        return [self._records.attempt(*row) for row in self._database.execute(sql, run_id, job)]

    def find(self, run_id: int | None) -> Run:
        """The run with this id, or the latest for None. Raises InputError if there is no such run."""
        [(latest,)] = self._database.execute("SELECT max(id) FROM runs")
        if latest is None:
            raise InputError("There is no run yet. Start one with `sgate run`.")
        if run_id is not None and not 1 <= run_id <= latest:
            raise InputError(f"There is no run {run_id}. The latest is {latest}.")
        rows = self._database.execute(f"SELECT {RUN} FROM runs WHERE id = ?", run_id or latest)
        return self._records.run(*(rows[0] if rows else (run_id or latest, "", None)))

    def asked_by(self, request: str) -> Run | None:
        """The run whose `Trigger.request` this is."""
        rows = self._database.execute(f"SELECT {RUN} FROM runs WHERE request = ?", request)
        return self._records.run(*rows[0]) if rows else None

    def unfinished_of_server(self) -> list[int]:
        """The ids of the runs that `sgate serve` started and that have not ended."""
        sql = "SELECT id FROM runs WHERE repo IS NOT NULL AND state = ? ORDER BY id"
        return [run_id for (run_id,) in self._database.execute(sql, State.RUNNING.value)]

    def view(self, run_id: int | None) -> RunView:
        """A run with all its jobs and attempts, read at one moment. None is the latest run.

        What is damaged has a stand-in from `store.records`, and a run with any such has not passed.
        """
        with self._database.transaction(write=False):
            run = self.find(run_id)
            job_rows = self._database.execute(f"SELECT {JOB} FROM jobs WHERE run = ? ORDER BY id", run.id)
            sql = "SELECT job, number, record FROM attempts WHERE run = ? ORDER BY number"
            rows = self._database.execute(sql, run.id)
        stored = [self._records.job(*row) for row in job_rows]
        if sum(not job.for_base for job in stored) < run.job_count:  # a base's jobs are added later
            self._database.note_damage(f"a job of run {run.id}")
            run = lost_run(run)
        found = defaultdict(list)
        for name, number, record in rows:
            found[name].append(self._records.attempt(run.id, name, number, record))
        jobs, attempts = [], {}
        for job in stored:
            own = tuple(filter(None, found[job.name]))
            if is_lost(job) or len(own) < len(found[job.name]) or (run.damaged and not job.state.ended):
                job, own = lost_job(job), tuple(each for each in own if not each.live)
                run = replace(run, state=State.ERROR) if run.state is State.PASSED else run
            jobs.append(job)
            attempts[job.name] = own
        return RunView(run, tuple(jobs), attempts, self.is_collected(run.id))

    def request_cancel(self, run_id: int) -> None:
        """Leaves word for whichever process drives the run that it is to be cancelled."""
        self._database.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)

    def cancel_requested(self, run_id: int) -> bool:
        return bool(self._database.execute("SELECT 1 FROM runs WHERE id = ? AND cancel_requested", run_id))

    def with_key(self, reuse_key: str, repo: str | None) -> list[tuple[int, JobRun]]:
        """The jobs with this reuse key in the repository's runs, each with its run, newest first.

        Outsiders' runs are left out, since nothing is learnt from them. The list ends before a damaged
        record, which may be a failure that outweighs the older ones.
        """
        rows = self._database.execute(
            f"""SELECT {JOB} FROM jobs JOIN runs ON runs.id = run
            WHERE reuse_key = ? AND repo IS ? AND NOT outsider ORDER BY run DESC, jobs.id DESC""",
            *(reuse_key, repo),
        )
        jobs = ((row[0], self._records.job(*row)) for row in rows)
        return list(itertools.takewhile(lambda each: not is_lost(each[1]), jobs))

    def ran_otherwise_since(self, run_id: int, name: str, reuse_key: str) -> bool:
        """Whether the job or its build of another commit has run with another key, in that run or since."""
        rows = self._database.execute(
            """SELECT 1 FROM runs JOIN jobs ON jobs.run = runs.id
            JOIN attempts ON attempts.run = runs.id AND job = name
            WHERE runs.id >= ?1 AND pipeline = (SELECT pipeline FROM runs WHERE id = ?1)
            AND (name = ?2 OR instr(name, ?3) = 1) AND reuse_key IS NOT ?4 LIMIT 1""",
            *(run_id, name, f"{name}@", reuse_key),
        )
        return bool(rows)

    def was_bisected_since(self, run_id: int, name: str) -> bool:
        """Whether a bisection has run the job at some commit after that run."""
        rows = self._database.execute(
            """SELECT 1 FROM runs JOIN attempts ON attempts.run = runs.id
            WHERE runs.id > ?1 AND pipeline = (SELECT pipeline FROM runs WHERE id = ?1) AND content = ''
            AND instr(job, ?2) = 1 LIMIT 1""",
            *(run_id, f"{name}@"),
        )
        return bool(rows)

    def last_of_source(self, run: Run) -> Run | None:
        """The pipeline's last run of the same files and commit before this one."""
        rows = self._database.execute(
            f"""SELECT {RUN} FROM runs WHERE content = ? AND pipeline = ? AND repo IS ?
            AND NOT outsider AND id < ? ORDER BY id DESC""",
            *(run.snapshot.content, run.pipeline, run.repo, run.id),
        )
        earlier = (self._records.run(*row) for row in rows)
        return next(
            (each for each in earlier if each.damaged or each.snapshot.commit == run.snapshot.commit), None
        )

    def same_job(self, run: Run, name: str) -> Iterator[tuple[Run, JobRun]]:
        """The job in the other runs of the same files, newest first. Only outsiders see outsiders' runs."""
        rows = self._database.execute(
            f"""SELECT {RUN}, {JOB} FROM runs JOIN jobs ON runs.id = run
            WHERE content = ? AND pipeline = ? AND repo IS ? AND outsider <= ? AND run != ? AND name = ?
            ORDER BY runs.id DESC""",
            *(run.snapshot.content, run.pipeline, run.repo, run.of_outsider, run.id, name),
        )
        return self._pairs(rows)

    def last_on_branch(self, run: Run, name: str) -> list[tuple[Run, JobRun]]:
        """The job in the branch's last earlier run in which it passed or failed: one pair, or none.

        Runs whose parameters say nothing of this one are passed over.
        """
        rows = self._database.execute(
            f"""SELECT {RUN}, {JOB} FROM runs JOIN jobs ON runs.id = run
            WHERE branch IS ? AND pipeline = ? AND repo IS ? AND outsider <= ? AND run < ? AND name = ?
            AND jobs.state IN ('passed', 'failed') ORDER BY runs.id DESC LIMIT ?""",
            *(run.branch, run.pipeline, run.repo, run.of_outsider, run.id, name, _MOST_PASSED_OVER),
        )
        return list(itertools.islice((pair for pair in self._pairs(rows) if pair[0].speaks_for(run)), 1))

    def _pairs(self, rows: list[Any]) -> Iterator[tuple[Run, JobRun]]:
        pairs = ((self._records.run(*row[:3]), self._records.job(*row[3:])) for row in rows)
        return ((run, job) for run, job in pairs if not run.damaged and not is_lost(job))

    def seen_with(self, fingerprint: str, other_than: int | None, most: int) -> list[tuple[Run, str]]:
        """The newest runs with a job whose verdict has this fingerprint, and that job.

        A repository's run is told only of that repository's, since its comments may be public.
        """
        rows = self._database.execute(
            f"""SELECT {RUN}, min(name) FROM jobs JOIN runs ON runs.id = run
            WHERE fingerprint = ?1 AND run IS NOT ?2 AND NOT outsider
            AND repo IS coalesce((SELECT repo FROM runs WHERE id = ?2), repo)
            GROUP BY run ORDER BY run DESC LIMIT ?3""",
            *(fingerprint, other_than, most),
        )
        return [(self._records.run(*row), name) for *row, name in rows]

    def uncollected(self) -> list[Run]:
        """The runs whose files gc has not finished removing, oldest first."""
        sql = f"SELECT {RUN} FROM runs WHERE collected != ? ORDER BY id"
        return [self._records.run(*row) for row in self._database.execute(sql, _COLLECTED)]

    def latest(self, most: int) -> list[Run]:
        """The newest runs, without any that are damaged."""
        sql = "SELECT 'run', id, record FROM runs ORDER BY id DESC LIMIT ?"
        return self._database.records(Run, sql, most)

    def is_collected(self, run_id: int) -> bool:
        sql = "SELECT 1 FROM runs WHERE id = ? AND collected = ?"
        return bool(self._database.execute(sql, run_id, _COLLECTED))

    def is_kept(self, run_id: int) -> bool:
        """Whether gc has neither removed the run's files nor begun to."""
        return bool(self._database.execute("SELECT 1 FROM runs WHERE id = ? AND NOT collected", run_id))

    def mark_doomed(self, run_ids: Iterable[int]) -> None:
        """Notes that gc is about to remove these runs' files, so that nothing more is reused from them."""
        self._mark(run_ids, _DOOMED)

    def mark_spared(self, run_ids: Iterable[int]) -> None:
        """Takes `mark_doomed` back."""
        self._mark(run_ids, _KEPT)

    def mark_collected(self, run_ids: Iterable[int]) -> None:
        self._mark(run_ids, _COLLECTED)

    def _mark(self, run_ids: Iterable[int], mark: int) -> None:
        sql = "UPDATE runs SET collected = ? WHERE id = ? AND collected != ?"
        self._database.execute_many(sql, ((mark, run_id, _COLLECTED) for run_id in run_ids))


def _columns(run: Run, job: JobRun) -> tuple[object, ...]:
    return run.id, job.name, job.cluster, job.for_base, bool(job.trials)


def _fingerprint(job: JobRun) -> str | None:
    return job.verdict.fingerprint or None if job.verdict else None
