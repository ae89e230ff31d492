"""The stored state of a run, its jobs and their attempts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from sgate.model.experiments import ExperimentRequest, TrialRow
from sgate.model.job import Job
from sgate.model.revision import Base, Revision, Snapshot
from sgate.model.site import ClusterSettings
from sgate.model.trigger import Trigger, TriggerKind
from sgate.model.verdict import Verdict
from sgate.protocol.codec import stored_as
from sgate.protocol.result import Failure, Result


class State(str, Enum):
    PENDING = "pending"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    REUSED = "reused"
    PAUSED = "paused"

    @property
    def ended(self) -> bool:
        return self not in (State.PENDING, State.RUNNING)


class Purpose(str, Enum):
    FIRST = "first"
    RETRY = "retry"
    EXPERIMENT = "experiment"


class Phase(str, Enum):
    """What the scheduler knows of an attempt."""

    UNSENT = "unsent"
    IN_DOUBT = "in-doubt"  # stored before each submission, whose answer may never come
    SENT = "sent"


@dataclass(frozen=True)
class Attempt:
    job: str
    number: int
    created: float
    purpose: Purpose = Purpose.FIRST
    shard: int | None = 1
    not_before: float = 0
    experiment: ExperimentRequest | None = None
    state: State = State.PENDING
    phase: Phase = Phase.UNSENT
    stopping: bool = False  # it is to be cancelled; `verdict`, if set, says why
    folder: str = ""  # on its cluster
    waiting_since: float | None = None  # for nodes, as `queue_timeout` counts it
    troubled_since: float | None = None  # when submitting first got no answer
    sent_at: float = 0
    limit_s: float | None = None  # its allocation's
    job_ids: tuple[str, ...] = ()  # every scheduler job that holds its token
    job_id: str | None = None  # the one that ran it
    reason: str = ""  # why it waits
    partition: str | None = None
    nodes: tuple[str, ...] = ()
    step: str | None = None
    started: float | None = None
    gone_at: float | None = None  # when the scheduler was first seen to be done with it
    scheduler_state: str | None = None
    ended: float | None = None
    exit_code: int | None = None
    result: Result | None = None
    verdict: Verdict | None = None
    obstacle: str | None = None  # why it could not be submitted at all

    @property
    def live(self) -> bool:
        return not self.state.ended

    @property
    def blames_cluster(self) -> bool:
        return (
            self.state is State.FAILED and self.verdict is not None and self.verdict.category.blames_cluster
        )

    @property
    def held_until(self) -> float:
        """When the allocation that --debug keeps ends; 0 if none was kept."""
        return (self.result.held_until or 0) if self.result else 0

    @property
    def failure(self) -> Failure | None:
        """What the runner says went wrong."""
        return self.result.failure if self.result else None


@dataclass(frozen=True)
class Product:
    """What a job hands to those that need it."""

    cluster: str
    artifacts: str | None = None  # a tree
    outputs: dict[str, str] = field(default_factory=dict)
    workspace: str = ""


@dataclass(frozen=True)
class JobInput:
    job: str
    into: str
    product: Product


@dataclass(frozen=True)
class Setup:
    """A job with all that it needs at hand."""

    definition: Job = field(metadata=stored_as("job"))
    source: str  # a tree
    commit: str
    supplies: tuple[JobInput, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TestSummary:
    passed: int = 0  # with the reused ones
    skipped: int = 0
    reused: int = 0
    unrun: int = 0
    failed: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    junit: str | None = None  # a path on the job's cluster
    unmended: tuple[str, ...] = ()  # these failed before on the same source, and have not run since


@dataclass(frozen=True)
class JobRun:
    """A job within one run: its definition, its state and what came of it."""

    definition: Job = field(metadata=stored_as("job"))
    cluster: str
    state: State = State.PENDING
    note: str = ""  # why it was skipped, paused, reused or cancelled
    for_base: bool = False  # builds the merge base for an experiment, and has no say in the run's state
    setup: Setup | None = None
    base_setup: Setup | None = None
    base_commit: str | None = None  # the one that its experiments try, or that it builds
    reuse_key: str | None = None
    image_digests: dict[str, str] = field(default_factory=dict)  # those in the key
    reuses: int | None = None  # the run whose pass it takes, of the job or of some tests
    oldest_pass: float | None = None  # when the run began that earned the oldest of those
    stopping: bool = False
    product: Product | None = None  # may be set a moment before the scheduler confirms the pass
    verdict: Verdict | None = None
    tests: TestSummary | None = None
    trials: tuple[TrialRow, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.definition.name


def is_all_paused(jobs: Iterable[JobRun]) -> bool:
    """Whether pauses leave a run no job, or only the builds for its paused tests."""
    selected = [job for job in jobs if not job.for_base and job.state is not State.SKIPPED]
    paused = {job.definition.kind for job in selected if job.state is State.PAUSED}
    left = {job.definition.kind for job in selected if job.state is not State.PAUSED}
    return "test" not in left if "test" in paused else bool(paused) and not left


@dataclass(frozen=True)
class Run:
    pipeline: str
    path: str  # of the pipeline file
    snapshot: Snapshot
    created: float
    id: int = 0
    key: str = ""  # names its folders; unique even where several state folders share a work directory
    state: State = State.RUNNING
    partial: bool = False
    ended: float | None = None
    fail_fast: bool = True
    timeout_s: float | None = None
    params: dict[str, str] = field(default_factory=dict)  # those given on the command line
    cluster_flag: str | None = None
    base: Base | None = None
    reuse: bool = True
    reuse_from: int | None = None
    reuse_any: bool = False  # --reuse-test was given without a run
    post_merge: bool = False
    debug_job: str | None = None
    host: str = ""  # where it was started
    clusters: dict[str, ClusterSettings] = field(default_factory=dict)  # as they were then
    trigger: Trigger = field(default_factory=Trigger, metadata=stored_as("origin"))
    head: str | None = None  # the commit that was asked about; None if that is the snapshot's

    @staticmethod
    def upgrade(record: dict[str, Any]) -> dict[str, Any]:
        """Format 4 has no trigger for a manual run, and no kind for the others."""
        trigger = record.get("origin") or {}
        if trigger and "kind" not in trigger:
            trigger = {**trigger, "kind": TriggerKind.in_format_4(trigger.get("pull_request"))}
        return {**record, "origin": trigger}

    @property
    def revision(self) -> Revision:
        """What the run tests. Its base is the one given by `--base`."""
        tested = self.snapshot.commit
        return Revision(
            self.head or tested, tested, self.base.commit if self.base else None, self.snapshot.dirty
        )

    def revision_of(self, job: JobRun) -> Revision:
        """What a job tests: the run's revision with the job's own base, or that base if the job builds it."""
        revision = replace(self.revision, base=job.base_commit or self.revision.base)
        return (revision.at_base() or revision) if job.for_base else revision

    @property
    def of_outsider(self) -> bool:
        return self.trigger.outsider

    @property
    def repo(self) -> str | None:
        return self.trigger.repo

    @property
    def branch(self) -> str | None:
        return self.trigger.branch if self.trigger.by_server else self.snapshot.branch

    @property
    def history_name(self) -> str:
        """Ties runs together. Two repositories may name their pipelines alike."""
        return f"{self.repo}:{self.pipeline}" if self.repo else self.pipeline

    def token(self, attempt: Attempt) -> str:
        """The end of the attempt's folder, by which its jobs are known in the scheduler."""
        return f"{self.key}/{attempt.job}/{attempt.number}"


@dataclass(frozen=True)
class RunView:
    """A whole run at one moment."""

    run: Run
    jobs: tuple[JobRun, ...]
    attempts: dict[str, tuple[Attempt, ...]]  # for every job

    @property
    def own_jobs(self) -> list[JobRun]:
        """Without those that build the base."""
        return [job for job in self.jobs if not job.for_base]

    @property
    def ended_paused(self) -> bool:
        """Whether pauses are all that kept it from passing."""
        troubled = any(job.state in (State.ERROR, State.CANCELLED) for job in self.own_jobs)
        return self.run.state is State.ERROR and not troubled and is_all_paused(self.jobs)

    def real_attempts(self, job: JobRun) -> tuple[Attempt, ...]:
        """Without those that were given up before they were submitted."""
        return tuple(
            each for each in self.attempts[job.name] if each.job_ids or each.state is not State.CANCELLED
        )

    def shown_state(self, job: JobRun) -> State:
        """To users, a job is pending until it has had nodes."""
        began = any(attempt.started for attempt in self.attempts[job.name])
        return State.PENDING if job.state is State.RUNNING and not began else job.state
