"""Counts what an outsider's submodules and Git LFS files add to those of the base branch."""

from __future__ import annotations

from collections.abc import Collection

from sgate.bot.linked.clones import Clone
from sgate.bot.requests import size_limits
from sgate.source.linked.pointers import Pointer


class OverAllowance(Exception):
    """More is added than the allowance has left."""


class Allowance:
    """The bytes that the linked content of one commit may still add. Charging raises OverAllowance."""

    def __init__(self, limit_bytes: int) -> None:
        self._left = limit_bytes

    def most_download(self, before: Clone | None) -> int:
        """The bound for a submodule's download. A shallow one comes whole again at each new commit."""
        return self._left + (_files_bytes(before) if before and _is_shallow(before) else 0)

    def charge_submodule(self, clone: Clone, before: Clone | None) -> None:
        """Charge the most of three: its download, that unpacked, and the growth of its files.

        `before` is what the base branch has at that path, from the same repository.
        """
        had = _files_bytes(before) if before else 0
        repository, resent = clone.repository, had if _is_shallow(clone) else 0
        stored = sum(each.stat().st_size for each in repository.git_dir.rglob("*.pack"))
        # The branches of a repository that the base branch names are not the outsider's doing.
        known = ("--alternate-refs",) if before and not _is_shallow(clone) else ()
        unpacked = size_limits.objects_bytes(repository, clone.commit, *known)
        files = size_limits.files_bytes(repository, clone.commit, had + self._left)
        self._charge(max(stored - resent, unpacked - resent, files - had))

    def charge_lfs(self, pointers: Collection[Pointer], before: Collection[Pointer]) -> None:
        """Charge the more of two: the new files, and the growth of all files, of which some may be copies."""
        new = sum(each.size for each in set(pointers).difference(before))
        self._charge(max(new, sum(each.size for each in pointers) - sum(each.size for each in before)))

    def _charge(self, size: int) -> None:
        self._left -= max(size, 0)
        if self._left < 0:
            raise OverAllowance


def _files_bytes(clone: Clone) -> int:
    return size_limits.files_bytes(clone.repository, clone.commit)


def _is_shallow(clone: Clone) -> bool:
    return (clone.repository.git_dir / "shallow").exists()
