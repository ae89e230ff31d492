"""Which pull requests to ask about in one poll, so that a poll's cost does not grow with their number."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from sgate.model.forge import Pull

_PER_POLL = 20
_UNCHANGED_PER_POLL = 5  # whatever else waits


class RoundRobin:
    def __init__(self) -> None:
        self._turns = itertools.count(1)
        self._last: dict[int, tuple[int, tuple[str, float]]] = {}  # the turn, and how the pull request stood

    def due(self, pulls: Sequence[Pull]) -> Iterator[Pull]:
        """Those that changed, the latest first; then those that have waited longest."""
        self._last = {pull.number: self._last[pull.number] for pull in pulls if pull.number in self._last}
        changed, same = [], []
        for pull in sorted(pulls, key=lambda pull: -pull.updated):
            known = pull.number in self._last and self._last[pull.number][1] == (pull.head, pull.updated)
            if known:
                same.append(pull)
            else:
                changed.append(pull)
        same.sort(key=lambda pull: self._last[pull.number][0])
        room = _PER_POLL - min(len(same), _UNCHANGED_PER_POLL)
        for pull in [*changed[:room], *same][:_PER_POLL]:
            self._last[pull.number] = next(self._turns), (pull.head, pull.updated)
            yield pull
