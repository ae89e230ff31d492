"""A pipeline with its matrices expanded, and which of its jobs a run takes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sgate.model.errors import InputError
from sgate.model.suggestions import suggest
from sgate.protocol.work import Work

ALL_GPUS = -1
PIPELINE_FILE = "sgate.yml"
BASE_SUFFIX = "@base"  # and the commit's start, if a run builds more than one base
OCCASIONS = PRE_MERGE, POST_MERGE, MANUAL = "pre-merge", "post-merge", "manual"  # of `when`, with schedules


def name_in_file(job: str) -> str:
    """A job's name as its pipeline file gives it, without the suffix of one that runs another commit."""
    return re.sub(rf"({BASE_SUFFIX}|@[0-9a-f]{{10}})(-\w+)?$", "", job)


def name_at(job: str, commit: str) -> str:
    """The name of a job that a bisection runs at this commit."""
    return f"{job}@{commit[:10]}"


@dataclass(frozen=True)
class Need:
    """A job's dependency on another job, whose artifacts it gets in the folder `into`."""

    job: str  # a job's name, never a stage's
    into: str = ""


@dataclass(frozen=True)
class Resources:
    """What a job asks the scheduler for."""

    partitions: tuple[str, ...] = ()
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    exclusive: bool = False
    nodes: int = 1
    cpus: int | None = None  # this and the next two are per node
    memory_mb: int | None = None
    gpus: int = 0  # or ALL_GPUS
    gpu_type: str | None = None
    sbatch: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """A job's definition: one cell of a stage's matrix, as the pipeline file states it."""

    name: str  # safe as a file name and in a Slurm job name
    stage: str
    work: Work  # images may still hold `${{ needs.STAGE.KEY }}`
    line: int = 0  # of its stage in the pipeline file
    matrix: dict[str, str] = field(default_factory=dict)
    needs: tuple[Need, ...] = ()
    cluster: str | None = None
    resources: Resources = Resources()
    secrets: tuple[str, ...] = ()
    lock: str | None = None
    share: bool = True  # whether it may run in another job's allocation, and lend its own
    time_s: float | None = None  # only if the file gives `time`
    queue_timeout_s: float | None = None
    retries: int = 2
    experiments: bool = False
    experiment_budget_s: float | None = None  # None is the job's time
    flaky_passes: bool = True
    allow_failure: bool = False  # as the file says; see `Pipeline.jobs_that_may_fail`
    reuse: bool = True
    kind: str = "test"  # or "build"
    when: str = PRE_MERGE  # of OCCASIONS and the names of schedules; several are joined by ", "
    backend: str | None = None
    paths: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # globs of the only source files that it gets; empty for all, with .git

    @property
    def occasions(self) -> list[str]:
        return self.when.split(", ")


def all_needs(jobs: Iterable[Job], definition_of: Callable[[str], Job]) -> list[str]:
    """The names of all that these jobs need, at any depth, the nearest first."""
    waiting, names = list(jobs), dict[str, None]()
    for job in waiting:  # grows
        for name in (need.job for need in job.needs if need.job not in names):
            names[name] = None
            waiting.append(definition_of(name))
    return list(names)


@dataclass(frozen=True)
class Schedule:
    """An entry of a pipeline's `schedules`: a run of the default branch at set times."""

    name: str
    cron: str  # five fields, in UTC
    params: dict[str, str] = field(default_factory=dict)
    stages: tuple[str, ...] = ()  # globs that replace the pre-merge and post-merge jobs


@dataclass(frozen=True)
class Pipeline:
    """A pipeline file that has been loaded and checked, with its stages expanded into jobs."""

    name: str
    path: str
    jobs: tuple[Job, ...]  # each after those that it needs
    description: str = ""
    params: dict[str, str] = field(default_factory=dict)  # already in each job's env
    timeout_s: float | None = None
    fail_fast: bool = True
    schedules: tuple[Schedule, ...] = ()

    @property
    def param_names(self) -> list[str]:
        """The parameters that a run may set: those of `params` or, without that key, of the schedules."""
        return list(self.params or dict.fromkeys(name for each in self.schedules for name in each.params))

    def jobs_that_may_fail(self) -> set[str]:
        """The jobs with `allow_failure`, less those whose failure would keep a required job from running.

        It does not depend on what a run selects, or a narrower run could excuse what a whole one does not.
        """
        defined = {job.name: job for job in self.jobs}
        needed = all_needs((job for job in self.jobs if not job.allow_failure), defined.__getitem__)
        return {job.name for job in self.jobs if job.allow_failure}.difference(needed)

    def schedule(self, name: str) -> Schedule:
        """The schedule of this name. Raises InputError if there is none."""
        known = {each.name: each for each in self.schedules}
        if name not in known:
            fix = suggest(name, known) if known else "Declare it under 'schedules', with a 'cron'."
            raise InputError(f"{self.path}: no schedule is named {name!r}. {fix}")
        return known[name]


@dataclass(frozen=True)
class Selection:
    """The flags of `sgate run` or `/bot run` that choose which jobs run."""

    skip_test: bool = False
    stage_list: tuple[str, ...] = ()
    gpu_types: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    add_multi_gpu: bool = False
    only_multi_gpu: bool = False
    disable_multi_gpu: bool = False
    post_merge: bool = False
    extra_stages: tuple[str, ...] = ()
    debug: bool = False
    schedule: str | None = None  # takes its jobs, with its parameters

    @property
    def narrows(self) -> bool:
        """Whether these flags make a run partial, whatever its pipeline."""
        lists = self.stage_list or self.gpu_types or self.backends
        return bool(lists or self.skip_test or self.only_multi_gpu or self.disable_multi_gpu or self.debug)


@dataclass(frozen=True)
class Pause:
    """An entry of `sgate pause`: the jobs and stages that match `glob` do not run until it ends."""

    glob: str
    reason: str
    owner: str
    until: float
    pipeline: str | None = None  # as `engine.plan.plan.identity` names it. None is every pipeline


@dataclass(frozen=True)
class Selected:
    """The jobs that a selection chose from a pipeline, and why the others are left out."""

    names: tuple[str, ...]  # in the pipeline's order, with all that they need
    left_out: dict[str, str]  # job to the reason, as a short phrase
    partial: bool
    debug_job: str | None = None
