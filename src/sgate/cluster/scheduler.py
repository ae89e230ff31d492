"""The interface between the engine and a scheduler, with the values that pass through it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from sgate.model.errors import SgateError
from sgate.model.job import Job, Resources
from sgate.model.scheduler import JobId, SchedulerState
from sgate.model.verdict import Category
from sgate.protocol.allocation import WHOLE, Size, Start
from sgate.protocol.layout import AllocationDir
from sgate.protocol.spec import Hardware
from sgate.protocol.work import Work

LONGEST_MARGIN_S = 600
_SIDES_SETUP_S = 600  # for a benchmark's two workspaces and their images
_UNTIMED_STEPS_S = 3600  # for its steps without a timeout, on both sides
SUBMIT_LIMIT = "submit-limit"  # a kind of refusal: the user has as many jobs as the scheduler allows


class SubmissionRefused(Exception):
    """The scheduler does not take a submission: never (category `config`), or not now."""

    def __init__(self, category: Category, kind: str, reason: str, fix: str | None = None) -> None:
        super().__init__(reason)
        self.category, self.kind, self.fix = category, kind, fix


class AccountingDown(SgateError):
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
    """What is asked of the scheduler for one allocation.

    Its `resources` are resolved: real numbers, one account, and a GPU type as the scheduler names it.
    """

    resources: Resources
    limit_s: float | None = None
    names_limit: bool = False  # whether to pass it on. Slurm may lower a partition's to fit the account
    gres: str | None = None
    exclude: tuple[str, ...] = ()
    nodelist: tuple[str, ...] = ()
    lock: str | None = None
    short_of_nodes: bool = False  # too few of the nodes that fit are in service
    hardware: dict[str, Hardware] = field(default_factory=dict, hash=False)  # by partition
    comment: str | None = None  # the site's; one among the job's own options takes its place
    job_prefix: str = ""


@dataclass(frozen=True)
class Enlarged:
    """Submissions with room for `width` attempts of one job side by side, each of `size`."""

    submissions: tuple[Submission, ...]
    width: int = 1
    size: Size = WHOLE


@dataclass(frozen=True)
class Seat:
    """What a job would take in an allocation that was asked for another."""

    size: Size = WHOLE
    gres: str | None = None  # the scheduler's name for its GPUs
    hardware: Hardware | None = None


@dataclass(frozen=True)
class Launch:
    """What a submitted job runs, under which name, and in which folder. Slurm keeps that as its WorkDir."""

    name: str
    folder: AllocationDir
    command: str  # lines of bash


@dataclass(frozen=True)
class Forecast:
    """When and where the scheduler expects that a submission would start."""

    starts_at: float | None = None
    partition: str | None = None


@dataclass(frozen=True)
class StepStatus:
    """What accounting says about one job step."""

    number: int
    name: str
    state: str
    meaning: SchedulerState
    memory_used_mb: int = 0


@dataclass(frozen=True)
class AllocationStatus:
    """What the scheduler's queue or its accounting says about one of its jobs."""

    id: str  # the text of a JobId
    token: str
    state: str  # as the scheduler spells it, for users
    meaning: SchedulerState  # what that means, for decisions
    partition: str | None = None
    nodes: tuple[str, ...] = ()
    reason: str = ""  # why it waits, in the scheduler's words
    exit_code: int | None = None
    memory_used_mb: int | None = None
    submitted_at: float | None = None
    steps: tuple[StepStatus, ...] = ()
    was_signalled: bool = False  # its script died of a signal, by the queue, which gives no exit code

    @property
    def ended(self) -> bool:
        return self.meaning.ended

    @property
    def number(self) -> str:
        return JobId.parse(self.id).number


class Scheduler(Protocol):
    """A batch scheduler, such as Slurm. Any method may raise NoAnswer."""

    query_gap_s: float  # the least time between two calls of `queue` or `accounting`
    has_steps: bool  # whether an allocation can run further attempts, as job steps
    keeps_accounts: bool  # whether `accounting` may know more than `queue`

    @property
    def identity(self) -> str:
        """A name of the real cluster. Hosts that share a home may mean different ones by one name."""

    def place(self, job: Job, constraints: NodeConstraints) -> tuple[Submission, ...]:
        """The competing submissions for an allocation of one attempt. Raises SubmissionRefused."""

    def can_share(self, job: Job) -> bool:
        """Whether the job's attempts can be job steps beside others, given what it asks for."""

    def enlarge(
        self, job: Job, submissions: tuple[Submission, ...], width: int, limit_s: float, at_once: bool
    ) -> Enlarged:
        """The submissions with room for up to `width` attempts and, within limits, with this much time.

        With `at_once`, they ask for no more than is idle, as long as one attempt could start.
        """

    def seat(self, job: Job, like: str | None, asked_for: Resources, start: Start) -> Seat | None:
        """The job's part of a running allocation, or None if that is not as good as its own would be."""

    def forecast(self, submission: Submission) -> Forecast:
        """Ask when a submission would start, without submitting it. Raises SubmissionRefused."""

    def script(self, submission: Submission, launch: Launch) -> str:
        """The batch script that `submit` would send."""

    def submit(self, submission: Submission, launch: Launch) -> str:
        """Submit, and return the job's id. Raises SubmissionRefused.

        After NoAnswer, the job may exist all the same.
        """

    def queue(self, known_ids: list[str]) -> list[AllocationStatus]:
        """This user's jobs, including those that ended a moment ago."""

    def accounting(self, ids: list[str]) -> list[AllocationStatus]:
        """The records of these jobs, which outlast the queue's. Raises AccountingDown."""

    def cancel(self, jobs: list[AllocationStatus]) -> None: ...

    def find_memory_kill(self, outputs: list[Path], job_id: str) -> str | None:
        """The state that accounting would give a job, if one of these files shows a memory kill."""

    def queue_depth(self, job: Job) -> dict[str, int]:
        """How many jobs wait in each partition that the job could use. Without partitions, the key is "".

        It is empty if the scheduler hides other users' jobs.
        """

    def explain_wait(self, job: Job) -> str:
        """Sentences for a user on why the job got no nodes, and where it would have started sooner."""

    def failed_nodes(self, nodes: tuple[str, ...], fresh_s: float = 0) -> tuple[str, ...]:
        """Those of the nodes that are out of service, or were at most `fresh_s` ago."""

    def partition_nodes(self) -> dict[str, tuple[str, ...]]:
        """The names of the nodes in each partition, as far as the scheduler shows them."""

    def enter_argv(self, job_id: str, node: str, terminal: bool) -> list[str]:
        """The prefix that makes a command run inside a job's allocation."""


def describe_queue_depth(depths: dict[str, int]) -> str:
    """The sentence for what `Scheduler.queue_depth` returns."""
    counts = (f"{depth} in {name}" if name else str(depth) for name, depth in depths.items())
    return f"Queue depth: {', '.join(counts) or 'hidden by the cluster'}."


def margin_s(limit_s: float) -> float:
    """How long before its time limit the runner stops a job, so that it can still collect and report."""
    return min(LONGEST_MARGIN_S, limit_s / 10)


def own_limit_s(job: Job) -> float | None:
    """The time limit that a job's definition gives, if any.

    That is its `time`, or else the sum of its steps' timeouts and its benchmark's budget with a margin, if
    they bound all that it does.
    """
    if job.time_s is not None:
        return job.time_s
    work = job.work
    timeouts = [step.timeout_s for step in work.steps if step.run is not None]
    if work.tests or not (timeouts or work.benchmark) or None in timeouts:
        return None
    return _with_margin_s(_bounded_s(work))


def limit_in_partition_s(job: Job, default_s: float | None, max_s: float | None) -> float | None:
    """The time limit to ask for in a partition with this default and maximum. None takes the partition's.

    A benchmark without `time` gets more than a default that is too short. It makes do with the maximum, if
    that holds its budget.
    """
    own_s, benchmark = own_limit_s(job), job.work.benchmark
    if job.time_s or not benchmark:
        return own_s
    wanted_s = own_s or _with_margin_s(_bounded_s(job.work) + _UNTIMED_STEPS_S)
    limit_s = max(benchmark.budget_s, min(wanted_s, max_s or math.inf))
    return limit_s if own_s or limit_s > (default_s or max_s or math.inf) else None


def request_of(job: Job) -> Hashable:
    """What a job asks of the scheduler. Jobs for which it is equal are placed alike."""
    benchmark = job.work.benchmark and (job.time_s, job.work.benchmark.budget_s, _bounded_s(job.work))
    return job.resources, own_limit_s(job), job.lock, benchmark


def _bounded_s(work: Work) -> float:
    """The sum of the timeouts of steps and services. A benchmark has them on both sides, and its budget."""
    timeouts = [step.timeout_s for step in work.all_steps if step.run is not None]
    starts = [service.name for service in work.services] + [step.restart for step in work.steps]
    waits = [each.ready.timeout_s * starts.count(each.name) for each in work.services if each.ready]
    total_s = sum(filter(None, timeouts)) + sum(waits)
    return 2 * total_s + work.benchmark.budget_s + _SIDES_SETUP_S if work.benchmark else total_s


def _with_margin_s(work_s: float) -> float:
    return math.ceil((work_s + min(LONGEST_MARGIN_S, work_s / 9)) / 60) * 60
