"""A run as `sgate plan` foresees it, and how its pipeline differs from the base's."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sgate.model.job import Pipeline, Schedule
from sgate.model.run import JobRun
from sgate.model.verdict import Verdict


@dataclass(frozen=True)
class GpuHours:
    """The most GPU hours that jobs can take. Both figures are infinite where nothing bounds them."""

    once: float = 0  # every shard runs to its limit, as do the base's builds for a benchmark
    worst: float = 0  # so does every retry, and experiments spend their budget

    @staticmethod
    def total(parts: Iterable[GpuHours]) -> GpuHours:
        listed = list(parts)
        return GpuHours(math.fsum(part.once for part in listed), math.fsum(part.worst for part in listed))


@dataclass(frozen=True)
class SharingForecast:
    """Whether a job would run in other jobs' allocations, and the measurements that decide it."""

    obstacle: str | None = None  # the stage key that keeps it in an allocation of its own
    duration_s: float | None = None  # of its last pass
    wait_s: float | None = None  # for an allocation of its own, lately
    larger: str | None = None  # a job whose allocation has GPUs or nodes that this one would leave idle
    loan_s: float = 0  # for how long it may hold those; infinite for as long as it takes


@dataclass(frozen=True)
class JobPreview:
    """What one job would submit, what the scheduler says of that, and what it could cost."""

    job: JobRun
    scripts: tuple[str, ...] = ()  # one for each submission that competes to run it
    limit_s: float | None = None
    starts_at: float | None = None  # were it submitted now
    partition: str | None = None
    objection: Verdict | None = None  # why the cluster did not accept it
    refusals: tuple[str, ...] = ()  # of some submissions, where another was accepted
    gpu_hours: GpuHours = GpuHours()
    sharing: SharingForecast | None = None  # None on a cluster without a queue to wait in
    at_base: bool = False  # whether a benchmark has it run at the base too: its own, or one that needs it


@dataclass(frozen=True)
class SchedulePreview:
    """When a schedule is next due, and the jobs that it runs."""

    schedule: Schedule
    due: float
    jobs: tuple[str, ...]


@dataclass(frozen=True)
class ChangedValue:
    """One key of the pipeline file that differs from the base's. None stands for an absent key."""

    key: str  # as the pipeline file names it, such as `env.CC` or `steps.make.timeout`
    before: str | None
    after: str | None


@dataclass(frozen=True)
class ChangedJob:
    """A job whose definition differs from the base's."""

    name: str
    differences: tuple[ChangedValue, ...]


@dataclass(frozen=True)
class PipelineDiff:
    """How a pipeline differs from the one at the base, in jobs, settings and GPU hours."""

    ref: str
    commit: str  # the merge base
    note: str | None  # why the base has no pipeline to compare with
    settings: tuple[ChangedValue, ...]  # of the top level
    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[ChangedJob, ...]
    pre_merge_hours: tuple[GpuHours, GpuHours]  # before and after
    all_hours: tuple[GpuHours, GpuHours]

    @property
    def differs(self) -> bool:
        return bool(self.settings or self.added or self.removed or self.changed)


@dataclass(frozen=True)
class Preview:
    """What a run would do, with nothing submitted: the result of `sgate plan`."""

    pipeline: Pipeline
    jobs: tuple[JobPreview, ...]  # those that would run
    left_out: tuple[JobRun, ...]
    partial: bool
    comparison: PipelineDiff | None = None
    schedules: tuple[SchedulePreview, ...] = ()

    @property
    def gpu_hours(self) -> GpuHours:
        return GpuHours.total(job.gpu_hours for job in self.jobs)
