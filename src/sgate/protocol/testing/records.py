"""A job's tests: what the pipeline asks for, what an attempt is told, and what it reports."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum

from sgate.protocol.codec import stored_as
from sgate.protocol.testing.timeline import TestSpan

BUDGET_SPENT = "the budget for experiments ended"
MOST_PROBED_TESTS = 50  # of one job, in a bisection
STEP_FAILURE = "step"  # the `kind` of a probe's failure in a step, before any test


@dataclass(frozen=True)
class TestSettings:
    """A job's `tests` key, as the pipeline file gives it."""

    runner: str  # "pytest", "gtest", "ctest", "meson" or "automake"
    args: str  # shell words, as written
    shards: int = 1
    list_file: str | None = None
    list_run: str | None = None
    waives: str | None = None
    durations: str | None = None
    timeout_s: float | None = None
    launcher: str | None = None
    ranks: str | None = None
    mpi: str | None = None


class TestStatus(str, Enum):
    """Whether a test passed or failed, or why it did not run."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # by the test itself
    WAIVED = "waived"
    REUSED = "reused"  # an earlier run passed it
    UNRUN = "unrun"  # it has no result, which is never a pass
    ABSENT = "absent"  # in a trial: this source has no such test


@dataclass(frozen=True)
class CaseCounts:
    """How many tests a framework counts within something that only runs whole, such as a TAP script."""

    passed: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class TestResult:
    """The result of one test, with where it ran and, for a failure, how it failed."""

    test: str
    status: TestStatus
    seconds: float = 0
    message: str = ""  # why it failed or was left out
    kind: str = ""  # of failure: "test", "crash" or "hang"
    signature: str = ""  # one line of the failure, without what differs from run to run
    location: str | None = None  # "path:line"
    attempt: int = 0
    process: int = 0  # counts the attempt's test processes
    nodes: tuple[str, ...] = ()
    statement: str = ""  # the test's line of code that failed
    worker: int = 0  # which of its process's workers ran it, from 1; 0 if there are none
    start_s: float = 0  # in a worker: when it started, by a clock that the process's tests share
    cases: CaseCounts | None = None  # None if it counts as one test

    @property
    def counts(self) -> CaseCounts:
        """What it adds to the job's passed and skipped tests."""
        passed, skipped = self.status is TestStatus.PASSED, self.status is TestStatus.SKIPPED
        return self.cases or CaseCounts(int(passed), int(skipped))

    @property
    def is_test(self) -> bool:
        """False for a hook that has neither failed nor reported a test, such as one that runs a linter."""
        return self.cases != CaseCounts() or self.status is TestStatus.FAILED

    @property
    def symptom(self) -> str:
        """The text by which two failures of one test are compared. A step's has a line for each test."""
        return f"{self.signature} {self.statement}".rstrip()


@dataclass(frozen=True)
class Series:
    """A request for trials of one kind.

    Each runs `processes` in order, in the workspace as the steps left it. For a job without `tests`, a trial
    runs the steps: `judged` names the step, and `processes` holds the failed tests that its JUnit files
    named.
    """

    setting: str  # a label, which comes back in each trial
    judged: tuple[str, ...]  # the tests whose results matter; the others only prepare their state
    processes: tuple[tuple[str, ...], ...]
    times: int = 1
    enough_passes: int | None = None  # a test is judged no more after this many
    enough_failures: int | None = None
    unless_failed: bool = False  # leave out the tests that have failed in an earlier series of this source
    unless_passed: bool = False
    at_base: bool = False
    whole: bool = False  # run to the end, in a new workspace, and report all of `failed` and any failure
    failed: tuple[str, ...] = ()  # the tests in `processes` that are known to have failed
    until_clean: bool = False  # go on until a whole trial has no failure at all, or a new one
    timelines: tuple[tuple[TestSpan, ...], ...] = ()  # if any ran tests side by side: one for each process

    def up_to(self, tests: Collection[str]) -> tuple[tuple[str, ...], ...]:
        """The processes as far as they matter to these tests. One that starts later may still run beside."""
        cut = up_to(self.processes, tests)
        return self.processes[: len(cut)] if cut and self.timelines and self.timelines[len(cut) - 1] else cut


@dataclass(frozen=True)
class Comparison:
    """A request for trials of the change and the base in turn, until their failure rates differ or agree."""

    series: Series  # what a trial runs
    first: dict[str, str]  # by test, the text of the failure by which it failed the job
    own: dict[str, tuple[str, ...]] = field(default_factory=dict)  # its other failures with the change
    outside: dict[str, tuple[str, ...]] = field(default_factory=dict)  # its failures outside the change
    with_base: bool = True


@dataclass(frozen=True)
class ProbeSpec:
    """A request for the trials of one commit in a bisection. Without `tests` or `patterns`, all tests run."""

    times: int = 1
    tests: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()  # as users give them
    known: tuple[str, ...] = ()  # of all tests, those to leave out: their failure is explained
    part: int = 0  # of all tests, which `parts` probes share
    parts: int = 1
    in_suite: bool = False  # the tests that come before `tests` run too
    steps_only: bool = False  # no test runs
    until_failure: bool = False
    most_s: float | None = None  # after this, no further trial starts
    metrics: tuple[str, ...] = ()  # a trial fails unless the job's benchmark prints these


@dataclass(frozen=True)
class Trial:
    """The result of one test in one rerun of an experiment."""

    setting: str
    outcome: TestResult
    at_base: bool = False
    number: int = 0  # within its experiment; the results of one run of the tests share it
    compared: bool = False  # part of a Comparison
    left_behind: str = ""  # a path outside the workspace that it met, and that the change may have left


@dataclass(frozen=True)
class TestSpec:
    """What one attempt is to do about the tests: work the job's queue, or run an experiment."""

    durations: str | None = None  # a blob: a JSON object from test to seconds
    reused: str | None = None  # a blob: a JSON list of the tests to leave out
    # A blob: a JSON list of the tests of each process that failed on this source.
    failed_processes: str | None = field(default=None, metadata=stored_as("scenes"))
    failed_timeline: str | None = None  # a blob: a JSON list of the `TestSpan` fields of those side by side
    waives_at_tip: str | None = None  # the file's text on the base branch; None without a base
    waives_at_merge_base: str | None = None
    experiment: bool = False  # its results are not the job's
    series: tuple[Series, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    budget_s: float | None = None  # for the trials
    change_since: float | None = None  # from when the change may have written outside its workspace
    base_since: float | None = None  # the same for the base; None if it has not run
    rebuilds: tuple[tuple[float, ...], ...] = ()  # from and until when a benchmark's needs ran again
    probe: ProbeSpec | None = None  # in place of `series` and `comparisons`


@dataclass(frozen=True)
class TestReport:
    """What one attempt found, from `tests` or from `junit` files."""

    passed: int = 0
    skipped: int = 0
    failed: tuple[str, ...] = ()
    hung: tuple[str, ...] = ()  # those of `failed` that were stopped for time or silence
    fault: str | None = None  # what went wrong besides failed tests, such as a crash after the last
    trials: tuple[Trial, ...] = ()
    # Why an experiment's trials of the change stopped short, as a phrase.
    trial_error: str | None = field(default=None, metadata=stored_as("obstacle"))
    base_error: str | None = field(default=None, metadata=stored_as("base_obstacle"))
    has_enough: bool = False  # a probe needs no further trials, though it may have fewer than were asked for


def up_to(processes: tuple[tuple[str, ...], ...], tests: Collection[str]) -> tuple[tuple[str, ...], ...]:
    """Cut the processes off after the last of `tests`: what runs later cannot matter to them."""
    for index in reversed(range(len(processes))):
        if ends := [end for end, test in enumerate(processes[index], 1) if test in tests]:
            return (*processes[:index], processes[index][: ends[-1]])
    return ()
