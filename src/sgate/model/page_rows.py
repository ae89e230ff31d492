"""The rows of the pages that span many runs: lists of runs and failures, nodes' and tests' results, usage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sgate.model.run import JobRun, Run


@dataclass(frozen=True)
class RunFilter:
    """What the list of runs is narrowed to. A field that is None matches every run."""

    repo: str | None = None
    pull_request: int | None = None
    branch: str | None = None
    state: str | None = None
    fingerprint: str | None = None
    before: int | None = None  # only runs with lower ids


@dataclass(frozen=True)
class RunSummary:
    """A run as one row of a list: how many of its jobs are in each state, and its worst failure."""

    run: Run
    job_states: dict[str, int]
    gravest: JobRun | None  # the job whose failure matters most


@dataclass(frozen=True)
class FailureGroup:
    """The jobs that failed with one fingerprint: how many, in how many runs, and the latest of them."""

    latest: JobRun
    jobs: int
    runs: int
    last_run: int
    first_seen: float
    last_seen: float


class NodeResult(NamedTuple):
    """How one attempt ended on one node."""

    run: int
    job: str
    attempt: int
    ended: float
    outcome: str  # as in Usage, or "bystander" if another node of the attempt is to blame


class Usage(NamedTuple):
    """The totals of the attempts in one partition that had one outcome."""

    cluster: str
    partition: str
    outcome: str  # "passed", "cancelled", "experiment" or a verdict's category
    attempts: int
    gpu_s: float
    node_s: float
    wait_s: float


@dataclass(frozen=True)
class UsageFilter:
    """What the GPU hours are narrowed to. A field that is None matches every attempt."""

    since: float  # from the start of that day in UTC
    pipeline: str | None = None  # a `Run.history_name`
    job: str | None = None  # as its pipeline file names it
    run: int | None = None


class Spent(NamedTuple):
    """The totals of one part of a group's attempts, such as the flakes of one job."""

    group: tuple[str, str | int]
    part: str
    attempts: int
    gpu_s: float
    node_s: float
    wait_s: float


class Savings(NamedTuple):
    """What reuse and shared allocations saved and cost. The fields are columns of the table `savings`."""

    reused_jobs: int = 0
    reused_tests: int = 0  # in jobs that ran
    reused_gpu_s: float = 0
    reused_node_s: float = 0
    spared_waits: int = 0  # the attempts that needed no allocation of their own
    spared_wait_s: float = 0  # less than 0 if they waited longer than their queues usually take
    idle_gpu_s: float = 0
    idle_node_s: float = 0
    cut_short_gpu_s: float = 0
    cut_short_node_s: float = 0


class TestKey(NamedTuple):
    """What has one history: a test in one job of one pipeline."""

    pipeline: str  # a `Run.history_name`
    job: str
    test: str


class FlakeRate(NamedTuple):
    """In how many runs a job ran a test, and in how many of those it flaked or failed otherwise."""

    runs: int = 0
    flakes: int = 0
    failures: int = 0
    first_run: int | None = None
    last_run: int | None = None


class PastResult(NamedTuple):
    """A test's result in one run."""

    run: int
    status: str  # as in `TestRecord`
    seconds: float
