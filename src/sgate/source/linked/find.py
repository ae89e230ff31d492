"""Finds the linked content of any commit: in the user's clone or, under the bot, by fetching it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from sgate.source.git import Repository
from sgate.source.linked.content import Linked
from sgate.source.linked.local import find_in_clone

Fetch = Callable[[Repository, str], Linked]

_FETCHES: dict[Path, Fetch] = {}


def fetch_below(folder: Path, fetch: Fetch) -> None:
    """Have this process call `fetch` for the commits of all checkouts below the folder.

    A run learns only as it goes which commits it needs, and only the bot may fetch for its checkouts.
    """
    _FETCHES[folder] = fetch


def find_linked(repository: Repository, commit: str, whole: bool = True) -> Linked:
    """The commit with its linked content. Raises LinkedError, or SgateError if a later try may succeed.

    Unless it must be `whole`, it lacks what the user has chosen to leave out of the work tree.
    """
    fetch = next((_FETCHES[folder] for folder in repository.top.parents if folder in _FETCHES), None)
    return fetch(repository, commit) if fetch else find_in_clone(repository, commit, whole)
