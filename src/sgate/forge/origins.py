"""Finds the pull request that brought a commit to a branch.

A forge has that on record only for its own merges, and Gitea only for their last commit. The rest is found
among the latest pull requests: by ancestry, by the copies that a rebase makes, and by what a squash changes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from sgate.forge import payloads
from sgate.forge.payloads import listed, text, whole
from sgate.model.forge import Pull

_MOST_OPENED = 60  # pull requests whose commits are read


@dataclass(frozen=True)
class Commit:
    """A commit, with what a rebase keeps of it."""

    id: str
    parents: tuple[str, ...] = ()
    message: str = ""
    author: str = ""
    authored: float = 0

    def is_like(self, other: Commit) -> bool:
        """Whether one may be a copy of the other. Of a commit known only by its id, there are no copies."""
        kept = self.author, self.authored, self.message
        return self.id == other.id or (any(kept) and kept == (other.author, other.authored, other.message))


@dataclass(frozen=True)
class DiffStat:
    """The outline of a diff."""

    files: frozenset[str]
    added: int
    removed: int


class History(Protocol):
    """What the search asks a forge."""

    def latest_pulls(self) -> list[Pull]:
        """Some 100 pull requests, open or not, the last one updated first."""

    def latest_commits(self, branch: str) -> list[Commit]: ...

    def recorded_pulls(self, commit: str) -> list[Pull]:
        """The pull requests that the forge links with a commit."""

    def commit(self, commit: str) -> tuple[Commit, DiffStat]: ...

    def pull_commits(self, pull: Pull) -> list[Commit]:
        """A pull request's own commits, also if they are in its base branch by now."""

    def pull_change(self, pull: Pull) -> DiffStat: ...


def read_commit(data: Any) -> Commit:
    return Commit(
        id=payloads.commit(data, "sha"),
        parents=tuple(payloads.commit(parent, "sha") for parent in listed(data, "parents")),
        message=text(data, "commit.message").strip(),
        author=text(data, "commit.author.email"),
        authored=payloads.moment(data, "commit.author.date"),
    )


def read_change(files: list[Any], counts: list[Any]) -> DiffStat:
    added, removed = (sum(whole(each, key) for each in counts) for key in ("additions", "deletions"))
    return DiffStat(frozenset(text(file, "filename") for file in files), added, removed)


class OriginSearch:
    """One search. Its ways are tried from the surest to the least sure."""

    def __init__(self, history: History, commit: str, branch: str) -> None:
        self._history = history
        self._branch = branch
        self._commit, self._change = history.commit(commit)
        self._pulls = [pull for pull in history.latest_pulls() if pull.base_branch == branch]

    def pull(self) -> Pull | None:
        return self._by_head() or self._on_record() or self._by_commits() or self._by_squash()

    def _by_head(self) -> Pull | None:
        """The commit is a pull request's head, or merges it.

        This goes first, since Gitea may credit a head that was pushed as it is with a later merge commit.
        """
        return _likeliest(
            pull
            for pull in self._pulls
            if pull.head == self._commit.id
            or (pull.head in self._commit.parents[1:] and pull.merge_commit != pull.head)
        )

    def _on_record(self) -> Pull | None:
        recorded = self._history.recorded_pulls(self._commit.id)
        return _likeliest(pull for pull in recorded if pull.merged and pull.base_branch == self._branch)

    def _by_commits(self) -> Pull | None:
        """The commit, or its original before a rebase, is in a pull request that came in whole.

        Of pull requests that are stacked on each other, it belongs to the smallest.
        """
        found = []
        for pull in self._pulls[:_MOST_OPENED]:
            commits = self._history.pull_commits(pull)
            same = [each for each in commits if each.is_like(self._commit) and self._changes_the_same(each)]
            if same and (pull.merged or self._has_arrived(pull, commits)):
                found.append((all(each.id != self._commit.id for each in same), len(commits), pull))
        return min(found, key=lambda each: each[:2])[2] if found else None

    def _changes_the_same(self, other: Commit) -> bool:
        return other.id == self._commit.id or self._history.commit(other.id)[1].files == self._change.files

    def _has_arrived(self, pull: Pull, commits: list[Commit]) -> bool:
        heads = [each for each in commits if each.id == pull.head]
        return any(head.is_like(each) for head in heads for each in self._log)

    @cached_property
    def _log(self) -> list[Commit]:
        return [self._commit, *self._history.latest_commits(self._branch)]

    def _by_squash(self) -> Pull | None:
        """The commit names a pull request that the forge did not merge, and changes what that does."""
        message = self._commit.message
        if message.startswith("Revert"):
            return None
        numbers = re.findall(r"#(\d+)", message)
        return _likeliest(
            pull
            for pull in self._pulls
            if not pull.merged
            and (str(pull.number) in numbers or pull.head in message or message.startswith(pull.title))
            and self._history.pull_change(pull) == self._change
        )


def _likeliest(pulls: Iterable[Pull]) -> Pull | None:
    return max(pulls, key=lambda pull: (pull.merged, pull.open, pull.number), default=None)
