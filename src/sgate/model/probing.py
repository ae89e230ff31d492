"""A probe of a bisection as the engine runs it: what it is to do, and how it has ended."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from sgate.protocol.benchmarks.records import BenchmarkReport
from sgate.protocol.testing.records import ProbeSpec, Trial


@dataclass(frozen=True)
class Pairing:
    """Makes a probe a comparison: the job's benchmark in pairs, with another commit as its base."""

    base: str
    metrics: tuple[str, ...] = ()  # globs of those that gate. Without any, the commit's own `metrics`
    threshold: float | None = None  # None is the lower of the two commits', since raising it may hide a loss
    budget_s: float | None = None  # if it needs less than the bad commit's `budget`


@dataclass(frozen=True)
class ProbeOrder:
    """The trials to run of one job at one commit, and where."""

    job: str  # as the bad commit's pipeline file names it
    commit: str
    spec: ProbeSpec
    nodes: tuple[str, ...] = ()  # those that it must run on, if they are chosen by now
    avoid: tuple[str, ...] = ()
    peer_of: tuple[str, ...] = ()  # it is to run on other nodes with the hardware of these
    turn: int = 0  # the probes of one turn are asked for together, and no others run beside them
    pairing: Pairing | None = None  # then it has no trials


class ProbeEnd(str, Enum):
    """How a probe has ended."""

    TRIED = "tried"
    UNTESTABLE = "untestable"  # by the commit's own doing, as when it does not build
    NO_JOB = "no-job"  # the commit's pipeline does not have the job yet
    NO_BASE = "no-base"  # the commit that it was to be compared with cannot be measured
    REFUSED = "refused"  # a comparison that cannot work, as when both sides would run the same code
    NO_NODES = "no-nodes"  # the nodes that it asked for cannot be had, or are broken
    FAULT = "fault"  # it could not run, and another commit would fare no better


@dataclass(frozen=True)
class EndedProbe:
    """A probe that has ended, with all that `engine.policy.probing` reads from it."""

    order: ProbeOrder
    end: ProbeEnd
    why: str = ""  # a phrase, unless it was tried
    trials: tuple[Trial, ...] = ()
    nodes: tuple[str, ...] = ()
    displaced: bool = False  # the commit asks for other hardware than the bad one, so it ran elsewhere
    failed_need: str = ""  # the needed job that failed
    seconds: float = 0  # of its trials
    build_s: float = 0  # the rest of its time on nodes, with the builds that it was the first to need
    report: BenchmarkReport | None = None  # of a comparison, even if that failed
    is_redefined: bool = False  # a comparison's two commits have different commands
