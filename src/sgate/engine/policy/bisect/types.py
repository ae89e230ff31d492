"""The question of a search, and the probes that it asks for."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Search:
    """The question: which of these commits made a job fail?"""

    commits: tuple[str, ...]  # each the parent of the next, from the good end to the bad end
    # Already proven: the good end passes, and the bad end fails every time, through no fault of a node.
    steady: bool = False
    budget_s: float | None = None  # for the probes' builds and trials
    subjects: tuple[str, ...] = ()  # of the commits, by which a revert is known


@dataclass(frozen=True)
class ProbeRequest:
    """The trials to run of one commit. All probes share their nodes, and so do all those on a peer."""

    commit: str
    trials: int
    on_peer: bool = False


@dataclass(frozen=True)
class ProbeRound:
    """The probes to run next, in this order."""

    probes: tuple[ProbeRequest, ...]
    range: tuple[str, ...]  # the commits that are still suspected, oldest first
    purpose: str  # a phrase for progress, such as "checking both ends"
