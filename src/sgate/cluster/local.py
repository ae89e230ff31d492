"""The `local` scheduler, which runs jobs as plain processes on one host, within its CPUs, memory and GPUs."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from sgate.cluster.scheduler import (
    AllocationStatus,
    Enlarged,
    Forecast,
    Launch,
    NodeConstraints,
    Seat,
    Submission,
    SubmissionRefused,
    own_limit_s,
)
from sgate.cluster.slurm.states import meaning_of
from sgate.cluster.transport.interface import Transport
from sgate.host import local_queue
from sgate.host.workdir import HostInfo
from sgate.model.job import ALL_GPUS, Job, Resources
from sgate.model.site import ClusterSettings
from sgate.model.verdict import Category
from sgate.protocol.allocation import Start


class Local:
    """The `Scheduler` for a host without a batch system. Its queue is in `sgate.host.local_queue`."""

    query_gap_s = 0.05
    keeps_accounts = has_steps = False

    def __init__(self, transport: Transport, host: HostInfo) -> None:
        self._transport, self._host = transport, host
        self._machine = transport.call(local_queue.measure, with_gpus=False)
        self._looked_for_gpus = False
        self.identity = f"{host.name} {host.architecture}"

    def place(self, job: Job, constraints: NodeConstraints) -> tuple[Submission, ...]:
        wanted = job.resources
        if wanted.gpus:
            self._look_for_gpus()
        have = self._machine
        gpus = (len(have.gpus) or 1) if wanted.gpus == ALL_GPUS else wanted.gpus
        for key, asked, there in (
            ("nodes", wanted.nodes, 1),
            ("cpus", wanted.cpus or 1, have.cpus),
            ("memory", wanted.memory_mb or 0, have.memory_mb),
            ("gpus", gpus, len(have.gpus)),
        ):
            if asked > there:
                unit = " MB" if key == "memory" else ""
                reason = f"The job asks for `{key}: {asked}{unit}`, but {self._host.name} has {there}{unit}."
                fix = "Ask for less, or choose another --cluster."
                raise SubmissionRefused(Category.CONFIG, "too-large", reason, fix)
        if constraints.never:
            raise SubmissionRefused(Category.NODE, "no-other-node", "This cluster has no other node.")
        cpus = wanted.cpus or (have.cpus if wanted.exclusive else 1)
        resources = replace(wanted, cpus=cpus, gpus=gpus, partitions=())
        return (Submission(resources, own_limit_s(job), lock=job.lock),)

    def can_share(self, job: Job) -> bool:
        return False  # a new process waits for nothing but room

    def enlarge(
        self, job: Job, submissions: tuple[Submission, ...], width: int, limit_s: float, at_once: bool
    ) -> Enlarged:
        return Enlarged(submissions)

    def seat(self, job: Job, like: str | None, asked_for: Resources, start: Start) -> Seat | None:
        return None

    def forecast(self, submission: Submission) -> Forecast:
        return Forecast()

    def script(self, submission: Submission, launch: Launch) -> str:
        return f"#!/bin/bash\n{launch.command}\n"

    def submit(self, submission: Submission, launch: Launch) -> str:
        wanted = submission.resources
        job = local_queue.LocalJob(
            launch.folder.token,
            str(launch.folder.root),
            self.script(submission, launch),
            cpus=self._machine.cpus if wanted.exclusive else wanted.cpus or 1,
            memory_mb=wanted.memory_mb or 0,
            gpus=wanted.gpus,
            lock=submission.lock,
        )
        return self._transport.call(local_queue.submit, self._host.workdir, job)

    def queue(self, known_ids: list[str]) -> list[AllocationStatus]:
        jobs = self._transport.call(local_queue.advance, self._host.workdir, self._machine)
        if any(job.gpus and job.state == "PENDING" for job in jobs):
            self._look_for_gpus()
        return [_status(job) for job in jobs]

    def accounting(self, ids: list[str]) -> list[AllocationStatus]:
        return []

    def cancel(self, jobs: list[AllocationStatus]) -> None:
        self._transport.call(local_queue.cancel, self._host.workdir, {job.id: job.token for job in jobs})

    def find_memory_kill(self, outputs: list[Path], job_id: str) -> str | None:
        return None

    def queue_depth(self, job: Job) -> dict[str, int]:
        return {"": sum(status.meaning.waiting for status in self.queue([]))}

    def explain_wait(self, job: Job) -> str:
        return f"Other jobs fill the {self._machine.cpus} CPUs of {self._host.name}."

    def failed_nodes(self, nodes: tuple[str, ...], fresh_s: float = 0) -> tuple[str, ...]:
        return ()

    def partition_nodes(self) -> dict[str, tuple[str, ...]]:
        return {}

    def enter_argv(self, job_id: str, node: str, terminal: bool) -> list[str]:
        return []

    def _look_for_gpus(self) -> None:
        """List the host's GPUs. It is put off until a job wants one, since nvidia-smi takes seconds."""
        if not self._looked_for_gpus:
            self._machine = self._transport.call(local_queue.measure, with_gpus=True)
            self._looked_for_gpus = True


def runs_on_this_host(settings: ClusterSettings) -> bool:
    """Whether a cluster's jobs are processes on the very host where sgate runs."""
    return settings.scheduler == "local" and not settings.remote


def _status(job: local_queue.LocalJob) -> AllocationStatus:
    meaning = meaning_of(job.state, job.reason)  # the local queue uses Slurm's words
    return AllocationStatus(job.id, job.token, job.state, meaning, reason=job.reason, exit_code=job.exit_code)
