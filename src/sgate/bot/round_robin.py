"""Chooses the pull requests that one poll asks about, so that its cost does not grow with their number."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from sgate.model.forge import Pull

_PER_POLL = 20
_UNCHANGED_PER_POLL = 5  # however many have changed


class RoundRobin:
    """Gives each pull request its turn to be polled, a bounded number at a time."""

    def __init__(self) -> None:
        self._turns = itertools.count(1)
        self._last: dict[int, tuple[int, tuple[str, float]]] = {}  # last turn, with the head and time then

    def due(self, pulls: Sequence[Pull]) -> Iterator[Pull]:
        """This poll's pull requests: those that changed, latest first, then those that waited longest."""
        self._last = {pull.number: self._last[pull.number] for pull in pulls if pull.number in self._last}
        changed, same = list[Pull](), list[Pull]()
        for pull in sorted(pulls, key=lambda pull: -pull.updated):
            known = pull.number in self._last and self._last[pull.number][1] == (pull.head, pull.updated)
            (same if known else changed).append(pull)
        same.sort(key=lambda pull: self._last[pull.number][0])
        room = _PER_POLL - min(len(same), _UNCHANGED_PER_POLL)
        for pull in [*changed[:room], *same][:_PER_POLL]:
            self._last[pull.number] = next(self._turns), (pull.head, pull.updated)
            yield pull
