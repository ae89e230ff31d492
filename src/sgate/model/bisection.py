"""A bisection: the search for the commit that broke a job. What is asked, what is tried, and what that shows.

A bisection is a run. `Options.bisect` starts one, and `Run.bisection` holds how far it is, and in the end its
result. A probe is the trials of one commit on one node.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from sgate.model.verdict import Verdict
from sgate.protocol.benchmarks.records import MetricResult


@dataclass(frozen=True)
class BrokenJob:
    """A job that fails at the bad commit, with what is known of that failure."""

    job: str  # as the pipeline file names it
    tests: tuple[str, ...] = ()  # its failed tests or metrics. Without any, they are learned first
    nodes: tuple[str, ...] = ()  # where it failed. The probes run there, if those nodes can still be used


@dataclass(frozen=True)
class BisectRequest:
    """What a bisection is asked to find: the first commit after `good`, up to `bad`, at which a job fails.

    The jobs are searched in turn, until one has a culprit. If `broken` names none, they are those that the
    run's selection takes and that fail at `bad`.
    """

    good: str  # any name of a commit. Once it is stored, both are full hashes
    bad: str
    broken: tuple[BrokenJob, ...] = ()
    tests: tuple[str, ...] = ()  # `--test`: names, parts of names or globs. Other tests are not looked at
    budget_s: float | None = None  # time on nodes, builds included. None leaves the end to the search
    steady: bool = False  # experiments have proven that `good` passes, and that `bad` fails every time
    commits: tuple[str, ...] = ()  # the range from `good` to `bad`, if it is not that along first parents


class BisectOutcome(str, Enum):
    """What a bisection has found."""

    CULPRIT = "culprit"  # one commit fails, or fails clearly more often, and its parent does not
    FLAKY = "flaky"  # the failure comes and goes at the good commit too, or does not come back at all
    NODE = "node"  # it fails on one node whatever the commit, and not on a peer
    ENVIRONMENT = "environment"  # the good commit now fails too, on every node that was tried
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class CommitProbe:
    """The trials of one job at one commit, on one node or on its peer."""

    commit: str
    job: str
    nodes: tuple[str, ...] = ()
    on_peer: bool = False
    passed: int = 0
    failed: int = 0  # as at the bad commit
    passed_over: str = ""  # why it tells nothing, as a phrase such as "does not build"
    note: str = ""  # why it counts as passed with no trial, such as "has no such test yet"
    seconds: float = 0  # on its nodes, without builds
    build_s: float = 0  # its checkout and builds
    words_lacked: int = 0  # by the commit's failure, of the bad commit's. With any, it may be another failure
    base: str = ""  # for a benchmark: the commit that it was compared with. It has no trials then
    metrics: tuple[MetricResult, ...] = ()  # the few that the comparison was about, the worst first


@dataclass(frozen=True)
class BisectResult:
    """The end of a bisection."""

    outcome: BisectOutcome
    summary: str  # one line. It may hold users' text, such as a test's name
    culprit: str | None = None  # a full hash
    range: tuple[str, ...] = ()  # the commits that are still suspected, oldest first: the culprit, if known
    job: str | None = None  # the one that this is about
    tests: tuple[str, ...] = ()  # those that the culprit breaks, else those that were tried. None for a step
    nodes: tuple[str, ...] = ()  # where the probes ran; for `node`, the nodes to blame
    evidence: tuple[str, ...] = ()  # sentences, such as "1a2b3c4d5e failed 6 of 6 trials on n1."
    verdict: Verdict | None = None  # of the failure, with its words as the summary
    bad_nodes: tuple[str, ...] = ()  # where it fails whatever the commit. There may be a culprit as well
    metrics: tuple[MetricResult, ...] = ()  # those that the culprit slows, or else the whole range


@dataclass(frozen=True)
class Bisection:
    """The stored state of a run that bisects."""

    request: BisectRequest
    commits: tuple[str, ...]  # along first parents, from the good one to the bad one
    subjects: tuple[str, ...] = ()  # the first line of each one's message
    probes: tuple[CommitProbe, ...] = ()  # those that have ended in the latest search, oldest first
    authors: tuple[str, ...] = ()
    merges: tuple[str, ...] = ()  # the commits that have several parents
    unexamined: tuple[str, ...] = ()  # the selected jobs of which it is not known whether they fail
    range: tuple[str, ...] = ()  # the commits that are suspected by now
    purpose: str = ""  # of the probes under way, as a phrase such as "checking both ends"
    result: BisectResult | None = None  # set once the run has ended, however it ended

    def subject_of(self, commit: str) -> str:
        return self.subjects[self.commits.index(commit)]
