"""Merges pull requests' heads onto a branch's tip, one after the other."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.bot.requests import size_limits
from sgate.model.merge import Conflict, Member, Merge
from sgate.source.git import Repository
from sgate.source.merge import Unmergeable, merge, paths_between, tree_of


def merge_in_order(
    repository: Repository, tip: str, members: Sequence[Member], limit_mb: int | None
) -> tuple[tuple[Merge, ...], tuple[Conflict, ...]]:
    """The merges and the conflicts. A member with a conflict is passed over.

    Raises TooLarge if an outsider's merge adds more than `limit_mb`, which its head alone may not have shown.
    """
    merges: list[Merge] = []
    conflicts: list[Conflict] = []
    for member in members:
        base = merges[-1].commit if merges else tip
        commit = merge(repository, base, member.head)
        if isinstance(commit, Unmergeable):
            conflicts.append(_conflict(repository, tip, merges, member, commit.files))
            continue
        own_mb = limit_mb if member.outsider and commit != member.head else None
        if own_mb and not size_limits.unpacks_within(repository, commit, base, own_mb << 20):
            raise size_limits.TooLarge(member.head, own_mb)
        merges.append(Merge(member, base, commit, tree_of(repository, commit)))
    return tuple(merges), tuple(conflicts)


def _conflict(
    repository: Repository, tip: str, ahead: Sequence[Merge], member: Member, files: tuple[str, ...]
) -> Conflict:
    """Tell a conflict with the branch from one with the members ahead."""
    if not ahead:
        return Conflict(member, files)
    if isinstance(alone := merge(repository, tip, member.head), Unmergeable):
        return Conflict(member, alone.files)
    touching = [each for each in ahead if set(files) & set(paths_between(repository, each.base, each.commit))]
    return Conflict(member, files, tuple(each.member for each in touching or ahead))
