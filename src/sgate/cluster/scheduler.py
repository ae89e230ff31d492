"""What the engine needs of a scheduler."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Protocol

from sgate.cluster.transport.interface import NoAnswer
from sgate.model.job import Job, Resources
from sgate.model.job_id import JobId
from sgate.model.verdict import Category
from sgate.protocol.layout import AttemptDir
from sgate.protocol.spec import Hardware

LONGEST_MARGIN_S = 600
ENDED_STATES = frozenset(
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT".split()  # noqa: SIM905
)


class SubmissionRefused(Exception):
    """The scheduler cannot take a request: never (`config`), or not now."""

    def __init__(self, category: Category, kind: str, reason: str, fix: str | None = None) -> None:
        super().__init__(reason)
        self.category, self.kind, self.fix = category, kind, fix


class AccountingDown(NoAnswer):
    """The login node answered, and accounting did not."""


@dataclass(frozen=True)
class NodeConstraints:
    """Where an attempt should run, beyond what its job asks for."""

    never: tuple[str, ...] = ()
    rather_not: tuple[str, ...] = ()  # used only if no other node would do
    exactly: tuple[str, ...] = ()
    like: str | None = None  # a node whose hardware the nodes must have


@dataclass(frozen=True)
class Submission:
    """One submission. `resources` holds real numbers, one account, and a GPU type as Slurm names it."""

    resources: Resources
    limit_s: float | None = None
    names_limit: bool = False  # else it is the partition's, which Slurm may lower to fit the account
    gres: str | None = None
    exclude: tuple[str, ...] = ()
    nodelist: tuple[str, ...] = ()
    lock: str | None = None
    short_of_nodes: bool = False  # too few of the nodes that fit are in service
    hardware: dict[str, Hardware] = field(default_factory=dict, hash=False)  # by partition


@dataclass(frozen=True)
class Launch:
    name: str
    token: str  # the end of the folder's path, which Slurm keeps as the job's WorkDir
    folder: AttemptDir
    command: str  # lines of bash


@dataclass(frozen=True)
class Forecast:
    starts_at: float | None = None
    partition: str | None = None


@dataclass(frozen=True)
class AllocationStatus:
    id: str  # the text of a JobId
    token: str
    state: str  # as Slurm names it. One that sgate does not know counts as not ended
    partition: str | None = None
    nodes: tuple[str, ...] = ()
    reason: str = ""
    exit_code: int | None = None
    memory_used_mb: int | None = None
    submitted_at: float | None = None

    @property
    def ended(self) -> bool:
        return self.state in ENDED_STATES

    @property
    def number(self) -> str:
        return JobId.parse(self.id).number


class Scheduler(Protocol):
    """Any method may raise NoAnswer."""

    query_gap_s: float  # the least time between two calls of `queue` or `accounting`
    keeps_accounts: bool  # whether `accounting` may know more than `queue`

    @property
    def identity(self) -> str:
        """Tells apart the clusters that one name stands for on hosts that share a home."""

    def place(self, job: Job, wishes: NodeConstraints) -> tuple[Submission, ...]:
        """The submissions that compete to run an attempt. Raises Refused."""

    def forecast(self, request: Submission) -> Forecast:
        """Ask without submitting. Raises Refused."""

    def script(self, request: Submission, launch: Launch) -> str: ...

    def submit(self, request: Submission, launch: Launch) -> str:
        """The job's id. Raises Refused. After NoAnswer, the job may exist all the same."""

    def queue(self, known_ids: list[str]) -> list[AllocationStatus]:
        """This user's jobs, including those that ended a moment ago."""

    def accounting(self, ids: list[str]) -> list[AllocationStatus]:
        """Raises AccountingDown."""

    def cancel(self, jobs: list[AllocationStatus]) -> None: ...

    def explain_wait(self, job: Job) -> str:
        """Sentences on how deep the queue is, and where the job would have started sooner."""

    def failed_nodes(self, nodes: tuple[str, ...]) -> tuple[str, ...]: ...

    def partition_nodes(self) -> dict[str, tuple[str, ...]]: ...

    def enter_argv(self, job_id: str, node: str, terminal: bool) -> list[str]:
        """A prefix that runs a command inside a job's allocation."""


def margin_s(limit_s: float) -> float:
    return min(LONGEST_MARGIN_S, limit_s / 10)


def own_limit_s(job: Job) -> float | None:
    """The job's `time`, else what its steps' timeouts add up to, if they bound all that it does."""
    if job.time_s is not None:
        return job.time_s
    timeouts = [step.timeout_s for step in job.work.steps if step.run is not None]
    if job.work.tests or not timeouts or None in timeouts:
        return None
    starts = [service.name for service in job.work.services] + [step.restart for step in job.work.steps]
    waits = [each.ready.timeout_s * starts.count(each.name) for each in job.work.services if each.ready]
    total_s = sum(filter(None, timeouts)) + sum(waits)
    return math.ceil((total_s + min(LONGEST_MARGIN_S, total_s / 9)) / 60) * 60
