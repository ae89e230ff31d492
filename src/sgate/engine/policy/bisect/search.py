"""The next step of a bisection."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.model.probes import CommitProbe, ProbeRound, Search, SearchResult


def next_probes(search: Search, probes: Sequence[CommitProbe], width: int = 1) -> ProbeRound | SearchResult:
    """The probes to run after those that have ended, which come in the order that they were asked for.

    Call it again when the whole round has ended. `width` is how many probes the nodes can run at once.
    """
    raise NotImplementedError
