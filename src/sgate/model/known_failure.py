"""Failures that came and went, kept so that a later one can be matched with them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class KnownFailure:
    test: str
    manner: str  # its words, without what differs from run to run
    at_base: bool  # seen in a trial of the base commit, not of the run's own source


@dataclass(frozen=True)
class Footprint:
    """What a run's source holds beyond a commit, by which the same change is known in another form."""

    base: str
    commits: tuple[str, ...] | None = None  # None if they are not known
    lines: tuple[str, ...] | None = None  # hashes of the changed lines; None if they are not known


@dataclass(frozen=True)
class Recalled:
    manner: str
    run: int
    where: str  # a phrase, such as "on main"
