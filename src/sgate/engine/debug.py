"""Enters and releases the allocation that `sgate run --debug` keeps after a failure."""

from __future__ import annotations

import time

from sgate.cluster.scheduler import AllocationStatus
from sgate.engine.clusters import Clusters
from sgate.model.errors import InputError
from sgate.model.run import Attempt, JobRun, RunView
from sgate.model.scheduler import SchedulerState


def kept_attempt(view: RunView, job: JobRun) -> Attempt | None:
    """The job's attempt whose allocation is still kept, according to the store."""
    now = time.time()
    return next((attempt for attempt in view.attempts[job.name] if attempt.held_until > now), None)


def shell_argv(
    clusters: Clusters, view: RunView, job: JobRun, command: list[str], terminal: bool
) -> list[str]:
    """A command for this machine that opens a shell, or runs `command`, in a job's kept allocation."""
    cluster, attempt = clusters[job.cluster], kept_attempt(view, job)
    held = _held_allocations(clusters, view, job)
    if not attempt or not held:
        raise InputError(
            f"Run {view.run.id} keeps no allocation of {job.name}. One is kept for a while "
            f"when the job fails under `sgate run --debug --stage-list {job.name}`."
        )
    enter = cluster.scheduler.enter_argv(held[0].id, attempt.nodes[0], terminal)
    start = cluster.runner_command(cluster.runner, "shell", attempt.folder, *command)
    return cluster.transport.interactive_argv([*enter, "bash", "-c", start], terminal)


def release(clusters: Clusters, view: RunView) -> bool:
    """Cancel the allocations that a run keeps. Returns whether there were any."""
    released = False
    for job in view.jobs:
        if held := _held_allocations(clusters, view, job):
            clusters[job.cluster].scheduler.cancel(held)
            released = True
    return released


def _held_allocations(clusters: Clusters, view: RunView, job: JobRun) -> list[AllocationStatus]:
    attempts = [attempt for attempt in view.attempts[job.name] if attempt.held_until]
    if not attempts:
        return []
    queue = clusters[job.cluster].scheduler.queue([each for attempt in attempts for each in attempt.job_ids])
    own = (each for each in queue if view.run.owns(each.token) and each.meaning is SchedulerState.RUNNING)
    return [each for each in own if any(each.number == attempt.job_id for attempt in attempts)]
