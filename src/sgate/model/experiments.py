"""Experiments on a failure: what is asked for, what came of it, what that shows, and what is remembered.

An experiment is one attempt that reruns failed tests, and a trial is one such rerun. The symptom of a
failure is its message without what differs from run to run, such as addresses and temporary paths.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from sgate.model.verdict import Verdict
from sgate.protocol.codec import stored_as
from sgate.protocol.testing.merge import RunOrder
from sgate.protocol.testing.records import Comparison, ProbeSpec, Series, TestReport, TestResult


@dataclass(frozen=True)
class KnownFailure:
    """A failure that came and went. It is stored, since it may show a later one to be an old flake."""

    test: str
    symptom: str  # its message, without what differs from run to run
    at_base: bool  # seen in a trial of the base commit, not of the run's own source


@dataclass(frozen=True)
class Footprint:
    """The commits and changed lines that a run's source has on top of its base.

    They show two runs to be of the same change even after a rebase, so that it cannot vouch for itself.
    """

    base: str
    commits: tuple[str, ...] | None = None  # None if they are not known
    lines: tuple[str, ...] | None = None  # hashes of the changed lines; None if they are not known


@dataclass(frozen=True)
class OutsideFailure:
    """A known failure of a test that happened outside the change, with where it was seen."""

    symptom: str
    run: int
    where: str  # a phrase, such as "on main"


class Arm(str, Enum):
    """Which source an experiment runs, and on which nodes."""

    SAME = "same"  # the change, on the nodes where it failed
    PEER = "peer"  # the change, on other nodes of the same hardware
    BASE = "base"  # the base. An experiment for it alone is on the nodes where the change failed


@dataclass(frozen=True)
class ExperimentRequest:
    """The trials that one experiment is to run, and where."""

    arm: Arm = field(metadata=stored_as("place"))
    # The number of the attempt whose failure it is about.
    failed_attempt: int = field(metadata=stored_as("origin"))
    nodes: tuple[str, ...]  # that attempt's. SAME and BASE must run on them, PEER on the same hardware
    avoid: tuple[str, ...] = ()  # nodes that a PEER must not use
    budget_s: float | None = None  # its share of what is left of the job's budget
    series: tuple[Series, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    probe: ProbeSpec | None = None  # in a bisection. Without `nodes` it takes any that it need not avoid
    other_source: str | None = None  # for a probe: the tree of a commit whose code it must not run

    @property
    def needs_base(self) -> bool:
        compares = any(comparison.with_base for comparison in self.comparisons)
        return self.arm is Arm.BASE or compares or any(series.at_base for series in self.series)

    @property
    def lane(self) -> tuple[int, bool]:
        """Its failed attempt, and whether it runs on a peer. A lane has one experiment at a time."""
        return self.failed_attempt, self.arm is Arm.PEER


@dataclass(frozen=True)
class Experiment:
    """An experiment that has ended: its request, and the trials that it ran or why it ran none."""

    request: ExperimentRequest
    nodes: tuple[str, ...] = ()  # where it ran
    report: TestReport | None = None
    verdict: Verdict | None = None  # if its attempt itself failed, as by a memory kill
    trial_error: str | None = None  # why it could not run, as a phrase: "the base does not build"
    cut_short: bool = False  # a borrowed allocation could not finish it
    dropped: bool = False  # the engine cancelled it, as it was no longer needed
    crowded: bool = False  # a shard of the job ran on its nodes at the same time
    started: float = 0
    ended: float = 0

    @property
    def unfinished(self) -> bool:
        """Whether it was stopped for a reason that says nothing about the trials that it lacks."""
        return self.cut_short or self.dropped


@dataclass(frozen=True)
class LiveExperiment:
    """An experiment that waits or runs."""

    request: ExperimentRequest
    started: bool = False


@dataclass(frozen=True)
class Investigation:
    """All that is known about a job's failure. `engine.policy.experiments` decides from this alone."""

    first: Verdict  # what the log said, before any experiment
    attempt: int  # the one that `first` is about
    nodes: tuple[str, ...]  # that attempt's
    failed: tuple[TestResult, ...] = ()  # from `tests`; empty when a plain step failed
    run_orders: tuple[RunOrder, ...] = ()  # the tests that each attempt ran, in order
    seconds: dict[str, float] = field(default_factory=dict)  # what each test took
    symptom: str = ""  # of a plain step's failure
    named: tuple[str, ...] = ()  # the failed tests in a plain step's JUnit files
    experiments: tuple[Experiment, ...] = ()  # those that have ended, in the order that they were asked for
    live: tuple[LiveExperiment, ...] = ()
    open_shards: tuple[tuple[str, ...], ...] = ()  # the nodes, if any yet, of each shard that has not ended
    has_base: bool = False
    base_has_passed: bool = False  # this job, in an earlier run
    base_error: str | None = None  # why the base cannot be tried, though there is one
    unpaired: str | None = None  # why the base cannot take turns with the change in one allocation
    edited: frozenset[str] = frozenset()  # the failed tests, or the step, that the change adds or edits
    known: dict[str, tuple[OutsideFailure, ...]] = field(default_factory=dict)  # failures outside the change
    used_nodes: frozenset[str] = frozenset()  # where the change has run, apart from `experiments`
    one_at_a_time: bool = False  # its steps may install into a place that all trials share
    only_blame: bool = False  # once one test is the change's fault, nobody needs to know about the others
    budget_left_s: float = float("inf")


@dataclass(frozen=True)
class Round:
    """What to do next about a failure that has no conclusion yet. An empty one means to wait."""

    start: tuple[ExperimentRequest, ...] = ()
    drop: tuple[ExperimentRequest, ...] = ()  # live experiments that have not started


@dataclass(frozen=True)
class TrialRow:
    """One line of the table of trials: how often a test passed and failed in one arm and setting."""

    test: str
    arm: Arm = field(metadata=stored_as("place"))
    nodes: tuple[str, ...]
    setting: str  # "alone", or how much of what ran before it was replayed
    passed: int = 0
    failed: int = 0
    note: str = ""  # why there is no trial


@dataclass(frozen=True)
class Conclusion:
    """What the experiments on a job's failure have shown, once no more are to run."""

    verdict: Verdict  # `flaky` or `node` only if that accounts for every failed test
    rows: tuple[TrialRow, ...] = ()
    flaky: tuple[str, ...] = ()  # these three are filled in even when the job stays red
    bad_nodes: tuple[str, ...] = ()
    excused: dict[str, str] = field(default_factory=dict)  # why, by flaky test or test on a bad node
    independent: bool = False  # trials showed that no failure depends on a test that passed
    to_remember: tuple[KnownFailure, ...] = ()  # the failures that came and went
