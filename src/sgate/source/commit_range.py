"""Finds the commits between a good and a bad one, along first parents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sgate.model.errors import InputError
from sgate.source.base import require_commit, require_repository
from sgate.source.git import Repository, find_repository, has_git, records

MOST_COMMITS = 5000
_TEXT_CHARS = 200


@dataclass(frozen=True)
class RangeCommit:
    """One commit of a range."""

    commit: str
    parents: tuple[str, ...]
    author: str
    subject: str


def commits_between(folder: Path, good_ref: str, bad_ref: str) -> list[RangeCommit]:
    """The commits from the good one to the bad one, each the first parent of the next. Raises InputError.

    If the good commit came in through a merge, the range starts at its newest ancestor among those parents.
    """
    if not (repository := find_repository(folder)):
        problem = f"{folder} is not in a git repository" if has_git() else "git is not installed"
        raise InputError(f"There are no commits to bisect, because {problem}.")
    good, bad = require_commit(repository, good_ref), require_commit(repository, bad_ref)
    if good == bad:
        raise InputError(f"{good_ref!r} and {bad_ref!r} are the same commit. Name an older one with --good.")
    if not repository.is_ancestor(good, bad):
        raise InputError(f"{good_ref!r} is not an ancestor of {bad_ref!r}. {_fix(repository, good, bad)}")
    found = _described(repository, f"--max-count={MOST_COMMITS + 1}", f"{good}..{bad}")[::-1]
    if len(found) > MOST_COMMITS:
        raise InputError(
            f"More than {MOST_COMMITS:,} commits follow {good_ref!r}. Name a later one with --good."
        )
    if not found[0].parents:
        raise InputError(
            f"{good_ref!r} shares no history with the first parents of {bad_ref!r}. "
            "Name a commit that `git log --first-parent` lists with --good."
        )
    return [*_described(repository, "--max-count=1", found[0].parents[0]), *found]


def described(folder: Path, refs: Sequence[str]) -> list[RangeCommit]:
    """Just these commits, in this order. Raises InputError if one is missing."""
    repository = require_repository(folder)
    return _described(repository, "--no-walk=unsorted", *(require_commit(repository, ref) for ref in refs))


def _described(repository: Repository, *arguments: str) -> list[RangeCommit]:
    options = ("--first-parent", "-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%P%n%an%n%s")
    commits = []
    for record in records(repository.git("log", *options, *arguments, "--")):
        commit, parents, *texts = record.split("\n", 3)
        author, subject = (text[:_TEXT_CHARS].encode(errors="replace").decode() for text in texts)
        commits.append(RangeCommit(commit, tuple(parents.split()), author, subject))
    return commits


def _fix(repository: Repository, good: str, bad: str) -> str:
    if repository.is_ancestor(bad, good):
        return "Are --good and --bad swapped?"
    if fork := repository.ask("merge-base", good, bad):
        return f"Their last common commit is {fork[:10]}; name that with --good."
    if repository.git("rev-parse", "--is-shallow-repository").strip() == "true":
        return "This clone is shallow: run 'git fetch --unshallow'."
    return "They have no commit in common."
