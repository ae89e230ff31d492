"""Keeps one run's attempts and allocations on one cluster moving."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.allocations import AllocationFollower
from sgate.engine.loop.attempts import AttemptFollower
from sgate.engine.loop.book import Booker
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.folder_watch import FolderWatch
from sgate.engine.loop.node_clocks import NodeClocks
from sgate.engine.loop.observer import Observer
from sgate.engine.loop.offers import Offerer
from sgate.engine.loop.prepare import Preparer
from sgate.engine.loop.submit import Submitter
from sgate.engine.policy.attempt import claimed, never_began
from sgate.engine.policy.submission import is_held_up
from sgate.model.run import Attempt, Phase
from sgate.protocol.allocation import AttemptFiles

_REVIEW_AFTER_S = 0.5  # how often offers and bookings are reviewed while nothing changes


class ClusterReconciler:
    """Watches a run's work on one cluster, and finds allocations for the attempts that wait."""

    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        candidates = Candidates(context, cluster)
        self._offerer = Offerer(context, cluster, candidates)
        self._observer = Observer(context, cluster, FolderWatch(context, cluster, self._offerer.offered_to))
        self._allocations = AllocationFollower(context, cluster, self._observer)
        self._attempts = AttemptFollower(context, cluster, self._observer, candidates)
        self._preparer = Preparer(context, cluster, candidates)
        self._booker = Booker(
            context, cluster, candidates, Submitter(context, cluster, candidates, self._offerer)
        )
        self._node_clocks = NodeClocks()
        self._reviewed = (-1, 0.0)  # the state's count of changes, and the time

    def watch(self, attempts: Sequence[Attempt]) -> None:
        """Follow the allocations, and the attempts that are on the cluster or may be."""
        context, state = self._context, self._context.state
        sent = [attempt for attempt in attempts if attempt.phase is not Phase.UNSENT]
        ended = {
            number for each in sent if (number := each.allocation) and number not in state.live_allocations
        }
        allocations = [
            *state.allocations_on(self._cluster.name),
            *map(state.allocations.__getitem__, sorted(ended)),
        ]
        if not sent and not allocations:
            return
        try:
            files, scheduler_error = self._observer.observe(allocations, sent)
            pairs = zip(sent, files, strict=True)
            files = [self._node_clocks.corrected(each.key, found, context.clock()) for each, found in pairs]
            sent = self._with_claims(sent, files)
            can_wait = not self._booker.is_held_back and any(not each.stopping for each in attempts)
            self._allocations.follow(allocations, can_wait)
            self._attempts.follow(sent, files, can_wait and not state.index.has_backlog(self._cluster.name))
            self._allocations.settle(self._current(sent), can_wait)
        except UNAVAILABLE as error:
            context.note_silence(self._cluster.name, error)
            return
        if scheduler_error:
            context.note_silence(self._cluster.name, scheduler_error)
        context.note_answer(
            self._cluster.name, self._observer.queue_at, lambda: is_held_up(self._current(attempts))
        )

    def submit(self, attempts: Sequence[Attempt]) -> None:
        """Send new attempts, offer all that wait to the running allocations, and ask for further ones."""
        context, state = self._context, self._context.state
        (changes, at), count = self._reviewed, len(state.allocations)
        try:
            self._preparer.prepare(self._attempts.due_to_be_sent(attempts))
            if changes == state.changes and context.clock() < at + _REVIEW_AFTER_S:
                return
            attempts = self._current(attempts)
            starting = self._offerer.offer_to_running(attempts, self._waiting(attempts))
            self._booker.book(self._waiting(attempts), starting, attempts)
            attempts = self._current(attempts)
            self._offerer.offer_to_pending(attempts, self._waiting(attempts))
        except UNAVAILABLE as error:
            context.note_silence(self._cluster.name, error)
        if len(state.allocations) != count:
            self._observer.note_event()
        self._reviewed = (state.changes, context.clock())

    def _with_claims(self, attempts: Sequence[Attempt], files: Sequence[AttemptFiles]) -> list[Attempt]:
        """The attempts with their new claims, which are counted for their allocations in the same step."""
        state, taken = self._context.state, Counter[int]()
        for attempt, found in zip(attempts, files, strict=True):
            if found.claim and not attempt.claim:
                state.put_attempt(attempt := claimed(attempt, found.claim, state.allocations))
                taken[attempt.allocation or 0] += bool(attempt.claim and not attempt.claim.withdrawn)
        for number, count in (+taken).items():
            self._observer.note_event()
            state.put_allocation(
                replace(state.allocations[number], taken=state.allocations[number].taken + count)
            )
        return self._current(attempts)

    def _current(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Those of the attempts that are still live, as they are now."""
        known = self._context.state.attempts
        return [current for each in attempts if (current := known[each.job][each.number - 1]).live]

    def _waiting(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """The attempts that any allocation could claim, less those whose own has just failed them."""
        allocations = self._context.state.allocations
        free = (
            each for each in attempts if each.phase is Phase.SENT and not each.claim and not each.stopping
        )
        return [each for each in free if not (each.allocation and never_began(allocations[each.allocation]))]
