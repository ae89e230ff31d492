"""The search of a bisection: its question, the probes that it asks for and gets, and its result.

A probe runs the failed tests of one commit, several times. `engine.policy.bisect` decides from these types alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class Search:
    """The question: which of these commits made the tests fail?"""

    commits: tuple[str, ...]  # oldest first, each the parent of the next: from the good end to the bad end
    # Already proven: the good end passes, and the bad end fails every time, through no fault of a node.
    steady: bool = False
    budget_s: float | None = None  # for the sum of the probes' `seconds`


@dataclass(frozen=True)
class ProbeRequest:
    """The trials to run of one commit, and where.

    All probes run on the nodes of the first one. Those for a peer all run on one other set of nodes.
    """

    commit: str
    trials: int
    peer: bool = False


@dataclass(frozen=True)
class CommitProbe:
    """A probe that has ended. A trial has failed if any of the tests failed in it.

    One that was cut short may have fewer trials than were asked for. Without any, one of `error`, `absent` and
    `no_peer` says why.
    """

    request: ProbeRequest
    nodes: tuple[str, ...] = ()
    passed: int = 0
    failed: int = 0
    symptom: str = ""  # of its first failure
    error: str | None = None  # why the commit cannot be tested, as a phrase: "it does not build"
    absent: bool = False  # the commit has none of the tests, or not the job, so it cannot fail them
    no_peer: bool = False  # it was for a peer, and none is to be had
    seconds: float = 0  # all that it took on its nodes, with checkout and build
    trials_s: float = 0  # the part of that which the trials took


class BisectOutcome(str, Enum):
    """What a bisection has shown."""

    CULPRIT = "culprit"  # one commit made the tests fail, or fail clearly more often
    FLAKY = "flaky"  # they fail now and then at both ends alike, or could not be made to fail again
    NODE = "node"  # both ends fail on one node and pass on its peer
    ENVIRONMENT = "environment"  # the good end fails too, and no node is to blame
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Tally:
    """The trials of one commit on one set of nodes, summed over its probes."""

    commit: str
    nodes: tuple[str, ...] = ()
    passed: int = 0
    failed: int = 0
    note: str = ""  # why there is no trial


@dataclass(frozen=True)
class SearchResult:
    """The end of a search."""

    outcome: BisectOutcome
    reason: str  # plain sentences that say what the trials showed
    culprit: str | None = None
    range: tuple[str, ...] = ()  # the commits still suspected, oldest first: the culprit alone, or none
    tallies: tuple[Tally, ...] = ()  # what it rests on: the culprit and its parent, or the two ends
    bad_nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProbeRound:
    """The probes to run next. They may run in any order, or at once."""

    probes: tuple[ProbeRequest, ...]
    range: tuple[str, ...]  # the commits still suspected, oldest first
    purpose: str  # a phrase for progress, such as "checking both ends"
