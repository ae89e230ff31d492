"""Carries out the state machine of `policy.allocation` on one cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AllocationStatus
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.observer import Observer
from sgate.engine.policy.allocation import Act, follow, unwanted_jobs
from sgate.engine.policy.ending import has_broken_off
from sgate.host import folders
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt

_CANCEL_AGAIN_S = 10
_CLOSE_TIMEOUT_S = 30  # then an idle allocation that has not ended by itself is cancelled


class AllocationFollower:
    """Follows, withdraws, cancels and ends one run's allocations on one cluster."""

    def __init__(self, context: RunContext, cluster: Cluster, observer: Observer) -> None:
        self._context, self._cluster, self._observer = context, cluster, observer
        self._cancelled_at: dict[str, float] = {}  # by job id
        self._idle_since: dict[int, float] = {}  # of the closing allocations

    def follow(self, allocations: Sequence[Allocation], can_wait: bool) -> None:
        """Take one step for each. With `can_wait`, the end of one is not worth a query of its own."""
        current = (self._context.state.allocations[each.number] for each in allocations)
        self._cancel([job for allocation in current for job in self._follow(allocation, can_wait)])

    def settle(self, attempts: Sequence[Attempt], can_wait: bool) -> None:
        """Keep, close or cancel the started allocations, as the live attempts call for."""
        state, inside = self._context.state, defaultdict(list)
        for attempt in attempts:
            if attempt.claim:
                inside[attempt.allocation].append(attempt)
        all_stop = all(each.stopping for each in attempts) and not state.index.has_backlog(self._cluster.name)
        changed = []
        for allocation in state.allocations_on(self._cluster.name):
            if (settled := self._settled(allocation, inside[allocation.number], all_stop)) != allocation:
                state.put_allocation(settled)
                changed.append(settled)
        self.follow(changed, can_wait)

    def _settled(self, allocation: Allocation, inside: list[Attempt], all_stop: bool) -> Allocation:
        running, now = [each for each in inside if not each.end], self._context.clock()
        # Else its worker stops them one by one: it may have claimed another a moment ago.
        if running and all(each.stopping for each in running) and (all_stop or allocation.private):
            return replace(allocation, closing=True, cancelling=True)
        if any(each.end and has_broken_off(each) and not each.stopping for each in inside):
            allocation = replace(allocation, closing=True)
        if running or not (allocation.closing and allocation.start) or allocation.exit_code is not None:
            self._idle_since.pop(allocation.number, None)
        elif now > self._idle_since.setdefault(allocation.number, now) + _CLOSE_TIMEOUT_S:
            return replace(allocation, cancelling=not allocation.kept)
        return allocation

    def _follow(self, before: Allocation, can_wait: bool) -> list[AllocationStatus]:
        """Returns the allocation's scheduler jobs that must be cancelled."""
        state, seen, now = self._context.state, self._observer.last_seen(before), self._context.clock()
        allocation, act = follow(before, seen, now)
        state.put_allocation(allocation)
        if act is Act.WITHDRAW and self._withdraw(allocation):
            allocation, act = follow(replace(allocation, cancelling=True), seen, now)
        if act is Act.CONCLUDE and (seen.files.claimed or self._withdraw(allocation)):
            allocation = replace(allocation, ended=now)
        state.put_allocation(allocation)
        only_confirms = (
            not allocation.is_open and not allocation.in_doubt and not unwanted_jobs(allocation, seen)
        )
        is_put_off = act is Act.CANCEL or only_confirms
        self._observer.note_act(
            allocation.folder, allocation.number, Act.WAIT if can_wait and is_put_off else act
        )
        return unwanted_jobs(allocation, seen) if act is Act.CANCEL else []

    def _withdraw(self, allocation: Allocation) -> bool:
        self._context.state.flush()  # else a resumed run would not know why the allocation ran nothing
        return self._cluster.call(folders.withdraw, allocation.paths)

    def _cancel(self, jobs: list[AllocationStatus]) -> None:
        now = self._context.clock()
        if due := [job for job in jobs if now >= self._cancelled_at.get(job.id, 0) + _CANCEL_AGAIN_S]:
            self._context.state.flush()  # else a resumed run would take this cancel for someone else's
            self._cluster.scheduler.cancel(due)
            self._cancelled_at.update((job.id, now) for job in due)
