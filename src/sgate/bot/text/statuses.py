"""A run and its jobs in one line each, as plain text for statuses."""

from __future__ import annotations

from sgate.model.bot import PipelineResult
from sgate.model.run import JobRun, RunView, State
from sgate.report.formatting import listed, plain
from sgate.report.run.text import outcome_of, state_counts

_LONGEST_NAMES = 70  # characters; GitHub shows 140 in all


def run_summary(view: RunView, result: PipelineResult) -> str:
    """A run in one line. Paused jobs come before the details, since the forge may cut the end."""
    run, jobs = view.run, view.own_jobs
    sentences = [f"Run {run.id} {outcome_of(run.state)}."]
    if paused := [job.name for job in jobs if job.state is State.PAUSED]:
        sentences += [f"Paused: {_names(paused)}.", *dict.fromkeys(result.queues.values())]
    culprit = next((job for job in jobs if job.state is run.state and job.verdict), None)
    if run.state in (State.FAILED, State.ERROR) and culprit and culprit.verdict:
        sentences.append(f"{culprit.name}: {culprit.verdict.summary}")
    elif run.state is State.CANCELLED:
        sentences.append("Comment /bot run to test again.")
    elif run.state.ended:
        sentences.append(f"Jobs: {state_counts(job.state for job in jobs if job.state is not State.PAUSED)}.")
    return plain(" ".join(sentences))


def job_summary(view: RunView, job: JobRun) -> str:
    """A job in one line. It stays the same until the job ends, since each change costs a request."""
    if not job.state.ended:
        return f"Run {view.run.id}: queued or running."
    verdict = job.verdict
    if verdict and job.state is State.PASSED:
        return f"Run {view.run.id}: passed after a {verdict.category.value} failure."
    why = f"({verdict.category.value}) {verdict.summary}" if verdict else job.note and f"({job.note})"
    return plain(f"Run {view.run.id}: {job.state.value} {why}").strip()


def _names(names: list[str]) -> str:
    shown = next((n for n in range(len(names[:20]), 1, -1) if len(", ".join(names[:n])) <= _LONGEST_NAMES), 1)
    return listed(names, shown)
