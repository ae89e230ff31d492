"""Reads the records of runs, jobs and attempts, and makes stand-ins for those that are damaged.

A stand-in has ended in error, has no product, and says why. So whatever shows or drives a run goes on with
its other jobs, and nothing that was lost can count as a pass.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from sgate.model.job import PIPELINE_FILE, Job
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, JobRun, Run, State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol import codec
from sgate.protocol.work import Work
from sgate.store.database import Database
from sgate.store.large_outputs import LargeOutputs

DAMAGED = "damaged-record"  # the kind of a stand-in's verdict
RUN = "runs.id, runs.state, runs.record"  # the columns that `Records.run` takes
JOB = "jobs.run, jobs.name, jobs.state, jobs.record"


class Records:
    """Turns rows into runs, jobs and attempts. It tells the user of each one that is damaged."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.outputs = LargeOutputs(database)

    def run(self, run_id: int, state: str, record: object) -> Run:
        run = self._database.decode(Run, record, f"run {run_id}")
        if run and (run.id, run.state.value) == (run_id, state):
            return run
        self._database.note_damage(f"run {run_id}")
        sql = "SELECT pipeline, branch, created, repo, pull_request, outsider FROM runs WHERE id = ?"
        row: Any = next(iter(self._database.execute(sql, run_id)), ("", None, 0, None, None, 1))
        pipeline, branch, created, repo, pull, outsider = row
        created = created if isinstance(created, float) and 0 < created < 1e11 else 1
        kind = TriggerKind(TriggerKind.in_format_4(pull)) if repo else TriggerKind.MANUAL
        trigger = Trigger(kind, repo, branch=branch, pull_request=pull, outsider=bool(outsider))
        key = re.search(rf'"key": ?"({run_id}-[0-9a-f]{{8}})"', str(record))
        run = Run(
            str(pipeline),
            PIPELINE_FILE,
            Snapshot("", "", "", branch=branch),
            created,
            run_id,
            trigger=trigger,
        )
        return lost_run(replace(run, key=key[1] if key else ""))

    def job(self, run_id: int, name: str, state: str, record: object) -> JobRun:
        what = f"job {name} of run {run_id}"
        job = self._database.decode(JobRun, record, what)
        if job and (job.name, job.state.value) == (name, state) and (job := self.outputs.fill(run_id, job)):
            return job
        self._database.note_damage(what)
        sql = "SELECT cluster, for_base FROM jobs WHERE run = ? AND name = ?"
        cluster, for_base = next(iter(self._database.execute(sql, run_id, name)), ("", 0))
        was = State.FAILED if state == State.FAILED.value else State.ERROR
        return lost_job(JobRun(Job(str(name), str(name), Work()), str(cluster), was, for_base=for_base == 1))

    def attempt(self, run_id: int, job: str, number: int, record: object) -> Attempt | None:
        what = f"attempt {number} of job {job} of run {run_id}"
        attempt = self._database.decode(Attempt, record, what)
        if attempt and attempt.number == number and (attempt := self.outputs.fill(run_id, attempt)):
            return attempt
        self._database.note_damage(what)
        return None

    def text_of(self, run_id: int, value: JobRun | Attempt) -> str:
        """The record to store."""
        return codec.seal(self.outputs.set_aside(run_id, value))


def lost_run(run: Run) -> Run:
    """The stand-in for a run whose own record is damaged, or that has lost jobs."""
    return replace(run, state=State.ERROR, ended=run.ended or run.created, damaged=True)


def lost_job(job: JobRun) -> JobRun:
    """The stand-in for a job that a damaged record belongs to. One that had failed stays failed."""
    summary = "A record of this job is damaged, so how it ended is not known."
    verdict = Verdict(Category.UNKNOWN, DAMAGED, Confidence.PROVEN, summary, fix="Run it again.")
    if job.state is State.FAILED:
        return replace(job, verdict=job.verdict or verdict, product=None, reuse_key=None)
    return replace(job, state=State.ERROR, verdict=verdict, product=None, reuse_key=None, tests=None)


def is_lost(job: JobRun) -> bool:
    return bool(job.verdict and job.verdict.kind == DAMAGED)
