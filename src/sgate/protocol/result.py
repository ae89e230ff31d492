"""What the runner tells the engine about one attempt: the files `progress.json` and `result.json`."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from sgate.protocol.benchmarks.records import BenchmarkReport
from sgate.protocol.caches import CacheReport
from sgate.protocol.codec import stored_as
from sgate.protocol.full_disk import FullDisk
from sgate.protocol.testing.records import TestReport


class Cause(str, Enum):
    """Why the runner failed an attempt. Whose fault that is, the engine decides."""

    EXIT = "exit"  # a step exited with an error, or died of a signal
    STEP_TIMEOUT = "step-timeout"
    SILENCE = "silence"
    TIME_LIMIT = "time-limit"  # the margin before the allocation's limit was reached
    CUT_SHORT = "cut-short"  # a borrowed allocation was about to end, before the attempt's own limit
    TERMINATED = "terminated"  # the runner was told to stop: a cancel, preemption or a failed node
    TESTS = "tests"  # tests failed, were not found or were left unrun, whatever the exit code
    SLOWER = "slower"  # a metric that gates is `slower`
    UNDECIDED = "undecided"  # none is, but the benchmark's budget ended before all were decided
    METRICS = "metrics"  # the change's benchmark printed a wrong result or nothing readable, or lost a metric
    BASE = "base"  # the base failed beside a benchmark of the change that works, so nothing was compared
    SERVICE = "service"  # a service died or never got ready
    PREFLIGHT = "preflight"  # a check found the node bad or dirty
    CONTAINER = "container"  # an image could not be fetched or started
    SETUP = "setup"  # the site's or the stage's `setup` failed, so a command did not start
    CONFIG = "config"  # the pipeline asks for what cannot be; a retry cannot help
    WORKDIR = "workdir"  # the work directory is full, unreadable or damaged
    INTERNAL = "internal"  # an error in the runner itself; the log has the traceback


@dataclass(frozen=True)
class Failure:
    """The first thing that went wrong in an attempt."""

    cause: Cause
    step: str  # its tag in the log
    message: str  # one sentence, also written to the log
    exit_code: int | None = None  # 128 + N for signal N
    limit_s: float | None = None
    nodes: tuple[str, ...] = ()  # where it happened
    fix: str | None = None
    # For a job without `tests`: the text by which trials recognise this failure.
    symptom: str = field(default="", metadata=stored_as("manner"))


@dataclass(frozen=True)
class StepRecord:
    """When one step ran, and how it ended."""

    name: str
    started: float
    ended: float
    passed: bool
    exit_code: int | None = None


@dataclass(frozen=True)
class Progress:
    """Where a running attempt is.

    It is written once the attempt is claimed, and again as each step starts.
    """

    job_id: str
    started: float
    nodes: tuple[str, ...] = ()
    partition: str | None = None
    step: str | None = None
    pid: int = 0  # the runner's, for the worker to stop it by
    has_failed: bool = False  # by itself. That stands even if the runner gets no further


@dataclass(frozen=True)
class Result:
    """How an attempt ended and what it produced. It is written last, after the log's last line."""

    token: str
    failure: Failure | None = None
    steps: tuple[StepRecord, ...] = ()
    outputs: dict[str, str] = field(default_factory=dict)
    artifacts: str | None = None  # the digest of a tree of blobs
    workspace: str = ""  # as the steps saw it
    installed: str | None = None  # a file of the job's own code that it put outside its workspace
    tests: TestReport | None = None
    benchmark: BenchmarkReport | None = None
    caches: CacheReport | None = None
    node_facts: dict[str, dict[str, str]] = field(default_factory=dict)
    image_digests: dict[str, str] = field(default_factory=dict)
    memory_used_mb: int | None = None
    far_below_limit: bool = False  # its job step never came near its own limit of memory
    held_until: float | None = None  # the allocation is kept for `sgate shell`
    log_bytes: int = 0
    full_scratch: FullDisk | None = None  # the node's disk, after a failure
