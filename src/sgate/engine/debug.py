"""The allocation that `--debug` keeps after a failure."""

from __future__ import annotations

import time

from sgate.cluster.scheduler import AllocationStatus
from sgate.engine.clusters import Clusters
from sgate.model.errors import InputError
from sgate.model.run import Attempt, JobRun, RunView


def kept_attempt(view: RunView, job: JobRun) -> Attempt | None:
    now = time.time()
    return next(
        (each for each in view.attempts[job.name] if each.held_until > now),
        None,
    )


def shell_argv(
    clusters: Clusters, view: RunView, job: JobRun, command: list[str], terminal: bool
) -> list[str]:
    cluster, attempt, held = clusters[job.cluster], kept_attempt(view, job), _held_jobs(clusters, view, job)
    if not attempt or not held:
        raise InputError(
            f"Run {view.run.id} keeps no allocation of {job.name}. One is kept for a while "
            f"when the job fails under `sgate run --debug --stage-list {job.name}`."
        )
    enter = cluster.scheduler.enter_argv(held[0].id, attempt.nodes[0], terminal)
    start = cluster.runner_command(cluster.runner, "shell", attempt.folder, *command)
    return cluster.transport.interactive_argv([*enter, "bash", "-c", start], terminal)


def release(clusters: Clusters, view: RunView) -> bool:
    """Give back what a run keeps. Returns whether it kept anything."""
    released = False
    for job in view.jobs:
        if held := _held_jobs(clusters, view, job):
            clusters[job.cluster].scheduler.cancel(held)
            released = True
    return released


def _held_jobs(clusters: Clusters, view: RunView, job: JobRun) -> list[AllocationStatus]:
    attempts = [each for each in view.attempts[job.name] if each.held_until]
    if not attempts:
        return []
    queue = clusters[job.cluster].scheduler.queue([each for attempt in attempts for each in attempt.job_ids])
    tokens = set(map(view.run.token, attempts))
    return [each for each in queue if each.token in tokens and each.state == "RUNNING"]
