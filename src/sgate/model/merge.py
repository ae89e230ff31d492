"""Merges that sgate makes in order to test them: of one pull request, or of several in a chain."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    """A pull request that is to be merged, at one head."""

    pull: int
    head: str
    outsider: bool = False


@dataclass(frozen=True)
class Merge:
    """A member merged onto a base branch's tip, or onto the merge before it."""

    member: Member
    base: str  # the commit that it was merged onto
    commit: str  # the head itself, if that holds `base`
    tree: str


@dataclass(frozen=True)
class Conflict:
    """Why a member cannot be merged."""

    member: Member
    files: tuple[str, ...]  # none if it has no commit in common with the base
    against: tuple[Member, ...] = ()  # those ahead that it conflicts with; none if it is the base branch
