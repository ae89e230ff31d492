"""The stored state of a run, its jobs and their attempts."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any

from sgate.model import kinds
from sgate.model.bisection import Bisection
from sgate.model.experiments import ExperimentRequest, TrialRow
from sgate.model.job import Job
from sgate.model.probing import ProbeEnd, ProbeOrder
from sgate.model.revision import Base, Revision, Snapshot
from sgate.model.scheduler import SchedulerState
from sgate.model.site import ClusterSettings
from sgate.model.trigger import Trigger, TriggerKind
from sgate.model.verdict import Category, Verdict
from sgate.protocol.allocation import Claim, End
from sgate.protocol.artifacts import EMPTY_TREE, ArtifactSummary
from sgate.protocol.benchmarks.records import BenchmarkReport, MetricOutcome, MetricResult
from sgate.protocol.codec import stored_as
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Cause, Failure, Result

UNSTORED_ALLOCATION = 0  # `Attempt.allocation` in format 4, until a driver stores one


class State(str, Enum):
    """The state of a run, a job or an attempt. Only a job can be skipped, reused or paused."""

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
    """Why an attempt is made."""

    FIRST = "first"
    RETRY = "retry"
    EXPERIMENT = "experiment"


class Phase(str, Enum):
    """How far an attempt's spec and inputs have come on their way to the cluster."""

    UNSENT = "unsent"
    IN_DOUBT = "in-doubt"  # stored before they are written, whose answer may never come
    SENT = "sent"


@dataclass(frozen=True)
class Attempt:
    """One try of a job, of one of its shards, or of an experiment on it. It runs in one allocation."""

    # Intent: what the engine wants.
    job: str
    number: int  # from 1 within its job
    created: float
    purpose: Purpose = Purpose.FIRST
    shard: int | None = 1  # None for an experiment
    not_before: float = 0  # it is not submitted before this time
    experiment: ExperimentRequest | None = None
    borrows: bool = True  # whether it may run in an allocation that was not asked for it alone
    without_cache: bool = False  # it restores no `cache`
    stopping: bool = False  # it is to be cancelled; `verdict`, if set, says why

    # Submission: how it gets its nodes.
    phase: Phase = Phase.UNSENT
    folder: str = ""  # on its cluster
    waiting_since: float | None = None  # for nodes, as `queue_timeout` counts it
    unanswered_since: float | None = field(default=None, metadata=stored_as("troubled_since"))
    sent_at: float = 0
    limit_s: float | None = None  # its time limit
    group: str = ""  # equal for attempts that one allocation can be asked for
    allocation: int | None = None  # the one that it waits for, until one claims it
    job_ids: tuple[str, ...] = ()  # that one's scheduler jobs

    # Observation: what the scheduler, the worker and the runner have said.
    claim: Claim | None = None
    job_id: str | None = None  # the scheduler job in which its runner began
    scheduler_state: str | None = None  # as the scheduler spells it, for users and for triage
    allocation_state: SchedulerState | None = None  # what that means, for decisions
    reason: str = ""  # why it waits, for users
    partition: str | None = None
    nodes: tuple[str, ...] = ()
    step: str | None = None
    started: float | None = None
    gone_at: float | None = None  # when its step or its allocation was first seen to have ended
    has_failed: bool = False  # by itself, as its progress tells before any result
    end: End | None = None
    result: Result | None = None

    # Outcome: what the engine has decided.
    state: State = State.PENDING
    ended: float | None = None
    exit_code: int | None = None
    verdict: Verdict | None = None
    submit_error: str | None = field(default=None, metadata=stored_as("obstacle"))  # why it never ran
    cut_short: str | None = None  # why it is run again with no verdict, as a phrase. Its state is CANCELLED

    @staticmethod
    def upgrade(record: dict[str, Any]) -> dict[str, Any]:
        """Complete a record of format 4, which lacks `allocation_state`, and is its own allocation."""
        if name := record.get("scheduler_state"):
            record = {"allocation_state": SchedulerState.in_format_4(name), **record}
        if "allocation" not in record and record.get("sent_at"):
            record = {**record, "allocation": UNSTORED_ALLOCATION}
        return record

    @property
    def key(self) -> str:
        """Its name within the run."""
        return f"{self.job}/{self.number}"

    @property
    def live(self) -> bool:
        return not self.state.ended

    @property
    def queued_at(self) -> float | None:
        """When it was first submitted. Waiting for a pause or the base's build comes before that."""
        return min(filter(None, (self.waiting_since, self.sent_at)), default=None)

    @property
    def paths(self) -> AttemptDir:
        """The paths in its folder, such as that of its log."""
        return AttemptDir(Path(self.folder))

    @property
    def blames_cluster(self) -> bool:
        """Whether it failed through the cluster's fault, so that a retry is fair."""
        return self.state is State.FAILED and bool(self.verdict and self.verdict.category.blames_cluster)

    @property
    def decided_nothing(self) -> bool:
        """Whether its benchmark neither showed a loss nor ruled one out, which is an error, not a failure."""
        is_unknown = self.verdict and self.verdict.category is Category.UNKNOWN
        return bool(is_unknown and self.failure and self.failure.cause in (Cause.UNDECIDED, Cause.BASE))

    def conclusion(self, job: JobRun) -> Verdict | None:
        """Its verdict or, if its job had experiments, theirs. A verdict that blames the cluster stands."""
        return job.verdict if job.trials and self.verdict and not self.blames_cluster else self.verdict

    @property
    def needs_base(self) -> bool:
        """Whether it is an experiment with trials of the base."""
        return bool(self.experiment and self.experiment.needs_base)

    @property
    def was_killed(self) -> bool:
        """Whether the scheduler ended it for a reason of its own, such as memory, time or a lost node."""
        return bool(self.allocation_state and self.allocation_state.killed)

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
    """What a job gives to the jobs that need it: its artifacts and outputs."""

    cluster: str
    artifacts: str | None = None  # a tree in the cluster's blob store
    outputs: dict[str, str] = field(default_factory=dict)
    workspace: str = ""


@dataclass(frozen=True)
class JobInput:
    """Another job's product, as a job that needs it gets it: unpacked into the folder `into`."""

    job: str
    into: str
    product: Product


@dataclass(frozen=True)
class Setup:
    """All that a job starts from at one revision: its definition, its source and its inputs."""

    definition: Job = field(metadata=stored_as("job"))
    source: str  # the tree of the revision's files
    commit: str
    inputs: tuple[JobInput, ...] = field(default=(), metadata=stored_as("supplies"))
    variables: dict[str, str] = field(default_factory=dict)

    def placed_as(self, job: Job) -> Setup:
        """A base's set-up, to run in the allocation that the change's job asks for."""
        return replace(
            self, definition=replace(self.definition, resources=job.resources, cluster=job.cluster)
        )


@dataclass(frozen=True)
class TestRecord:
    """One test's final result in one job, as the history of tests keeps it."""

    test: str
    status: str  # a value of `TestStatus`, or "flaky"
    seconds: float
    reusable: bool


@dataclass(frozen=True)
class TestSummary:
    """The counts and names of a job's test results, over all its shards."""

    passed: int = 0  # with the reused ones
    skipped: int = 0
    reused: int = 0
    unrun: int = 0
    failed: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    junit: str | None = None  # a path on the job's cluster
    # These failed before on the same source, and have not run since.
    not_rerun: tuple[str, ...] = field(default=(), metadata=stored_as("unmended"))
    symptoms: dict[str, str] = field(default_factory=dict)  # of the first failed tests


@dataclass(frozen=True)
class JobRun:
    """A job within one run: its definition, its state and what came of it."""

    definition: Job = field(metadata=stored_as("job"))
    cluster: str
    state: State = State.PENDING
    note: str = ""  # why it was skipped, paused, reused or cancelled
    for_base: bool = False  # it runs a base, or a commit of a bisection, and has no say in the run's state
    may_fail: bool = False  # it has `allow_failure`, and no required job of the pipeline needs it
    setup: Setup | None = None
    base_setup: Setup | None = None  # the job as its base defines it, for a benchmark or experiments
    no_base: str = ""  # why its benchmark has no `base_setup`, as a phrase
    accepted_by: str | None = None  # the commit whose message accepts a loss, if that chose the base
    base_may_fail: str = ""  # why it is no error if its benchmark fails at the base, as a phrase
    base_commit: str | None = None  # the base that it is compared with, or that it builds
    reuse_key: str | None = None  # a digest of all that its result depends on
    image_digests: dict[str, str] = field(default_factory=dict)  # those in the key
    reuses: int | None = None  # the run whose pass it takes, of the job or of some tests
    oldest_pass: float | None = None  # when the run began that earned the oldest of those
    stopping: bool = False
    product: Product | None = None  # may be set a moment before the scheduler confirms the pass
    artifacts: ArtifactSummary | None = None  # set as the job ends, be it green or not
    verdict: Verdict | None = None
    tests: TestSummary | None = None
    benchmark: BenchmarkReport | None = None  # set as the job ends, be it green or not
    trials: tuple[TrialRow, ...] = ()
    warnings: tuple[str, ...] = ()
    probe: ProbeOrder | None = None  # it is a probe of a bisection, whose attempts are all experiments
    probe_end: ProbeEnd | None = None  # None also if a job that it needs did not pass

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def is_required(self) -> bool:
        """Whether it has a say in the run's state."""
        return not (self.for_base or self.may_fail)

    @property
    def is_allowed_failure(self) -> bool:
        """Whether it has failed or ended in error, and the run may pass all the same."""
        return self.may_fail and self.state in (State.FAILED, State.ERROR)

    @property
    def state_words(self) -> str:
        """Its state for people, such as `passed` or `failed (allowed)`."""
        return f"{self.state.value}{' (allowed)' * self.is_allowed_failure}"

    @property
    def slower(self) -> list[MetricResult]:
        """The metrics for which it has failed, the worst first."""
        is_slower = self.verdict and self.verdict.kind == kinds.SLOWER
        return self.benchmark.gating(MetricOutcome.SLOWER) if self.benchmark and is_slower else []

    @property
    def is_compared(self) -> bool:
        """Whether its attempts measure a benchmark on the base too."""
        return bool(self.definition.work.benchmark and self.base_setup)


def last_artifacts(attempts: Iterable[Attempt]) -> dict[int, str]:
    """The tree of artifacts that each shard kept last."""
    results = ((each.shard, each.result) for each in attempts)
    return {shard: result.artifacts for shard, result in results if shard and result and result.artifacts}


def is_all_paused(jobs: Iterable[JobRun]) -> bool:
    """Whether pauses leave a run no required job, or only the builds for its paused tests."""
    selected = [job for job in jobs if not job.for_base and job.state is not State.SKIPPED]
    selected = [job for job in selected if job.is_required] or selected
    paused = {job.definition.kind for job in selected if job.state is State.PAUSED}
    left = {job.definition.kind for job in selected if job.state is not State.PAUSED}
    return "test" not in left if "test" in paused else bool(paused) and not left


def is_waiting(attempts: Collection[Attempt]) -> bool:
    """Whether an unfinished job waits for nodes: for its first, for a retry, or for its other shards.

    One with a failure of its own does not, since there is something to see while its experiments wait.
    """
    live = [each for each in attempts if each.live]
    has_failed = any(each.state is State.FAILED and not each.blames_cluster for each in attempts)
    return not any(each.started for each in (live if live and not has_failed else attempts))


def is_all_waiting(shown_states: Collection[str]) -> bool:
    """Whether some of a run's jobs wait, and none runs."""
    return State.PENDING in shown_states and State.RUNNING not in shown_states


def rests_on_allowance(jobs: Collection[JobRun]) -> bool:
    """Whether no required job has passed, while one that may fail has not either. That earns no gate."""
    if any(job.is_required and job.state in (State.PASSED, State.REUSED) for job in jobs):
        return False
    return any(job.is_allowed_failure or (job.may_fail and job.state is State.CANCELLED) for job in jobs)


def history_name(repo: str | None, pipeline: str) -> str:
    return f"{repo}:{pipeline}" if repo else pipeline


@dataclass(frozen=True)
class Run:
    """One execution of a pipeline: what it tests, with which options, and its state."""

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
    params: dict[str, str] = field(default_factory=dict)  # those given on the command line or by its schedule
    cluster_flag: str | None = None
    base: Base | None = None
    reuse: bool = True
    reuse_from: int | None = None
    reuse_any: bool = False  # --reuse-test was given without a run
    post_merge: bool = False
    schedule: str | None = None  # whose jobs it runs
    debug_job: str | None = None
    host: str = ""  # where it was started
    clusters: dict[str, ClusterSettings] = field(default_factory=dict)  # as they were then
    trigger: Trigger = field(default_factory=Trigger, metadata=stored_as("origin"))
    head: str | None = None  # the commit that was asked about; None if that is the snapshot's
    job_count: int = 0  # how many jobs it began with, so that a lost record shows
    damaged: bool = False  # this only stands in for a record that cannot be read
    bisection: Bisection | None = None  # it searches for a culprit, and its state says nothing of any commit

    @staticmethod
    def upgrade(record: dict[str, Any]) -> dict[str, Any]:
        """Complete the trigger of a record of format 4, which has none for a manual run, and no kinds."""
        trigger = record.get("origin") or {}
        if trigger and "kind" not in trigger:
            trigger = {**trigger, "kind": TriggerKind.in_format_4(trigger.get("pull_request"))}
        return {**record, "origin": trigger}

    @property
    def revision(self) -> Revision:
        """What the run tests. Its base is the one given by `--base`."""
        tested = self.snapshot.commit
        return Revision(self.head or tested, tested, self.base.commit if self.base else None, self.snapshot)

    def revision_of(self, job: JobRun) -> Revision:
        """What a job tests: the run's revision with the job's own base, or that base if the job builds it."""
        base = job.base_commit or self.revision.base
        return self.revision.at(base or "") if job.for_base else replace(self.revision, base=base)

    @property
    def is_bisecting(self) -> bool:
        """Whether it is a bisection without a result yet, which may add jobs though all have ended."""
        return bool(self.bisection and not self.bisection.result)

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
        """The name under which a pipeline's runs share a history. Two repositories never share one."""
        return history_name(self.repo, self.pipeline)

    def speaks_for(self, other: Run) -> bool:
        """Whether its results say anything of another run. Other parameters may test something else.

        Only manual runs without a schedule speak for each other whatever their parameters are.
        """
        is_strict = any(each.schedule or each.trigger.by_server for each in (self, other))
        return self.params == other.params or not is_strict

    def token(self, attempt: Attempt) -> str:
        """The end of the attempt's folder."""
        return f"{self.key}/{attempt.key}"

    def owns(self, token: str) -> bool:
        """Whether the scheduler job with this token is one of this run's."""
        return token.startswith(f"{self.key}/")


@dataclass(frozen=True)
class RunView:
    """A run with its jobs and their attempts, at one moment."""

    run: Run
    jobs: tuple[JobRun, ...]
    attempts: dict[str, tuple[Attempt, ...]]  # for every job
    collected: bool = False  # gc has removed its logs and artifacts

    @property
    def own_jobs(self) -> list[JobRun]:
        """The pipeline's jobs, without those that build a base."""
        return [job for job in self.jobs if not job.for_base]

    @property
    def required_jobs(self) -> list[JobRun]:
        """The jobs that decide the run's state."""
        return [job for job in self.jobs if job.is_required]

    @property
    def passed_on_allowance(self) -> bool:
        """Whether it has passed only because all that ran was allowed to fail."""
        return self.run.state is State.PASSED and rests_on_allowance(self.jobs)

    @property
    def shown_run_state(self) -> State:
        """The run's state as users see it: pending while all its unfinished jobs are."""
        waits = not self.run.state.ended and is_all_waiting({self.shown_state(job) for job in self.jobs})
        return State.PENDING if waits else self.run.state

    @property
    def ended_paused(self) -> bool:
        """Whether pauses are all that kept it from passing."""
        broken = any(job.state in (State.ERROR, State.CANCELLED) for job in self.required_jobs)
        return self.run.state is State.ERROR and not broken and is_all_paused(self.jobs)

    def real_attempts(self, job: JobRun) -> tuple[Attempt, ...]:
        """A job's attempts, without those that were cancelled before they were submitted."""
        attempts = self.attempts[job.name]
        return tuple(each for each in attempts if each.job_ids or each.state is not State.CANCELLED)

    def artifact_trees(self, job: JobRun, attempt: int | None = None) -> dict[str, str]:
        """The trees with what a job, or one attempt of it, has kept, by the folder in which each is shown.

        That is one tree, in no folder, unless shards' trees were never joined, as in a cancelled job.
        """
        attempts = self.attempts[job.name]
        if attempt is not None:
            result = next((each.result for each in attempts if each.number == attempt), None)
            tree = result.artifacts if result else None
            return {"": tree} if tree and tree != EMPTY_TREE else {}
        if job.artifacts:
            return {"": job.artifacts.tree} if job.artifacts.count else {}
        if job.product and job.product.artifacts:
            return {"": job.product.artifacts}
        trees = last_artifacts(attempts) if job.state.ended else {}
        return {f"shard-{shard}" if len(trees) > 1 else "": tree for shard, tree in trees.items()}

    def shown_state(self, job: JobRun) -> State:
        """A job's state as users see it: pending while it waits for nodes."""
        waits = job.state is State.RUNNING and is_waiting(self.attempts[job.name])
        return State.PENDING if waits else job.state

    def shown_words(self, job: JobRun) -> str:
        """`shown_state` for people, which tells an allowed failure from another."""
        return job.state_words if job.state.ended else self.shown_state(job).value
