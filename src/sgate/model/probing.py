"""A probe of a bisection as the engine runs it: what it is to do, and how it has ended."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from sgate.protocol.testing.records import ProbeSpec, Trial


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


class ProbeEnd(str, Enum):
    """How a probe has ended."""

    TRIED = "tried"
    UNTESTABLE = "untestable"  # by the commit's own doing, as when it does not build
    NO_JOB = "no-job"  # the commit's pipeline does not have the job yet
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
