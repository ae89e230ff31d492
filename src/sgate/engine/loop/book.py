"""Carries out `policy.booking`: asks for the allocations that attempts need, and gives up the others."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import Clusters
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.state import RunState
from sgate.engine.loop.submit import Submitter
from sgate.engine.policy import booking
from sgate.engine.policy.attempt import booked_on, unbooked
from sgate.engine.policy.sharing import Candidate
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt

_SUBMITTING_S_PER_TICK = 1  # then submitting pauses, so that the rest of the run gets its turn


@dataclass
class _Demand:
    """What one group still needs."""

    candidate: Candidate
    waiting: list[Attempt]
    unseated: list[Attempt]
    allocations: list[Allocation]  # the open ones
    duration_s: float | None
    outlook: booking.Outlook

    @property
    def width(self) -> int:
        return booking.wanted_width(self.candidate, len(self.unseated), self.outlook, self.duration_s)

    @property
    def wanted(self) -> int:
        """How many more allocations it asks for. The nodes may allow less width than it wants."""
        width = min([self.width, *(each.width for each in self.allocations if each.enlarged)])
        most = booking.most_allocations(self.candidate, len(self.waiting), max(1, width), self.duration_s)
        return max(0, int(min(math.ceil(len(self.unseated) / max(1, width)), most - len(self.allocations))))


class Booker:
    """Books one run's waiting attempts on one cluster, within the run's share of `max_jobs`."""

    def __init__(
        self, context: RunContext, cluster: Cluster, candidates: Candidates, submitter: Submitter
    ) -> None:
        self._context, self._cluster, self._candidates, self._submitter = (
            context,
            cluster,
            candidates,
            submitter,
        )
        self._slots = context.clusters.slots(cluster.name)
        self.is_held_back = False  # whether `max_jobs` are submitted

    def book(self, waiting: Sequence[Attempt], starting: Collection[str], live: Sequence[Attempt]) -> None:
        """`starting` are the keys of the attempts that a running allocation is about to take."""
        context, max_jobs, run_id = self._context, self._cluster.settings.max_jobs, self._context.state.run.id
        now, demands = context.clock(), self._demands(waiting, starting, live)
        spares = [each for each in demands if self._needs_spare(each)]
        held, wanted = self._held(), sum(demand.wanted for demand in demands) + len(spares)
        allowed = held + self._slots.grant(run_id, held, wanted, max_jobs, self._context.shared_clock())
        for demand in demands:
            while demand.wanted and self._held() < allowed and context.clock() < now + _SUBMITTING_S_PER_TICK:
                if not self._ask(demand):
                    demand.unseated = []  # they have the reason
            if demand in spares and self._held() < allowed:
                self._submitter.submit(demand.waiting, 1, 0, private=False, spare=True)
            if not demand.wanted:
                self._queue_behind(demand)
            elif self._held() >= allowed:
                self._hold_back(demand.unseated, max_jobs)
        self._slots.report(run_id, self._held())
        self._give_way(self._slots.owed(run_id, max_jobs, self._context.shared_clock()), live)
        self.is_held_back = self._slots.taken() >= max_jobs

    def _demands(
        self, waiting: Sequence[Attempt], starting: Collection[str], live: Sequence[Attempt]
    ) -> list[_Demand]:
        """Seat each group's attempts, close its surplus allocations, and tell what is left to do."""
        state, now = self._context.state, self._context.clock()
        groups: dict[str, list[Attempt]] = defaultdict(list)
        running: dict[str, list[Attempt]] = defaultdict(list)
        allocations: dict[str, list[Allocation]] = defaultdict(list)
        for attempt in waiting:
            groups[attempt.group].append(attempt)
        for attempt in live:
            running[attempt.group] += [attempt] * bool(attempt.claim and not attempt.end)
        for allocation in state.allocations_on(self._cluster.name):
            allocations[allocation.group] += [allocation] * allocation.is_open
        demands = []
        for group in {**groups, **allocations}:
            attempts, bookings = groups[group], booking.book(groups[group], starting, allocations[group])
            for allocation in bookings.surplus:
                state.put_allocation(replace(allocation, closing=True))
            for attempt in attempts:
                if (seat := bookings.seated.get(attempt.key)) and seat.number != attempt.allocation:
                    state.put_attempt(booked_on(attempt, seat, now))
            kept = [each for each in allocations[group] if each not in bookings.surplus]
            unseated = [each for each in bookings.unseated if each.not_before <= now]
            if unseated or (attempts and any(each.enlarged for each in kept)):
                candidate = self._candidates.of((unseated or attempts)[0])
                duration_s = self._candidates.duration_s(attempts, running[group])
                looks_ahead = unseated and not kept and candidate.shareable and candidate.attempt.borrows
                if state.run.bisection:
                    outlook = self._candidates.outlook_of_bisection(state.run.bisection, candidate)
                elif looks_ahead:
                    outlook = self._candidates.outlook(candidate, attempts)
                else:
                    outlook = booking.Outlook()
                demands.append(_Demand(candidate, attempts, unseated, kept, duration_s, outlook))
        return sorted(
            demands, key=lambda each: not (each.candidate.attempt.experiment or each.candidate.for_base)
        )

    def _ask(self, demand: _Demand) -> bool:
        candidate, state = demand.candidate, self._context.state
        # Nothing could use the allocation but the job itself, so it is spared the cost of a job step.
        is_lone = state.index.unended_count() == 1 and len(state.attempts[candidate.attempt.job]) == 1
        is_lone &= not state.run.bisection
        private = candidate.attempt.group == candidate.attempt.key or is_lone or not candidate.shareable
        limit_s = booking.wanted_limit_s(candidate, demand.outlook)
        allocation = self._submitter.submit(demand.unseated, demand.width, limit_s, private)
        if allocation:
            demand.allocations.append(allocation)
            demand.unseated, demand.outlook = demand.unseated[allocation.width :], booking.Outlook()
        return bool(allocation)

    def _needs_spare(self, demand: _Demand) -> bool:
        timeout_s = self._candidates.queue_timeout_s(demand.candidate.attempt)
        return booking.needs_spare(demand.allocations, timeout_s, self._context.clock())

    def _queue_behind(self, demand: _Demand) -> None:
        """Book the attempts that get no allocation of their own on the group's others, evenly."""
        by_number = {each.number: each for each in demand.allocations}
        load = Counter(each.allocation for each in demand.waiting)
        for attempt in demand.unseated:
            if by_number and attempt.allocation not in by_number:
                allocation = min(demand.allocations, key=lambda each: load[each.number] / each.width)
                load[allocation.number] += 1
                self._context.state.put_attempt(booked_on(attempt, allocation, self._context.clock()))

    def _hold_back(self, attempts: Sequence[Attempt], max_jobs: int) -> None:
        share = f", and this run's share is {self._held()}" if self._slots.taken() > self._held() else ""
        reason = f"max_jobs ({max_jobs}) is reached{share}"
        for attempt in attempts:
            self._context.state.put_attempt(replace(unbooked(attempt, None), reason=reason))

    def _give_way(self, count: int, live: Sequence[Attempt]) -> None:
        """Free slots for other runs: withdraw the newest waiting allocations, or let running ones end."""
        if not count:
            return
        state = self._context.state
        allocations = state.allocations_on(self._cluster.name)
        count -= sum(each.jobs_in_queue for each in allocations if not each.is_open)
        investigated = {each.job for each in live if each.experiment}
        needed = {each.allocation for job in investigated for each in state.attempts[job]}
        for allocation in sorted(allocations, key=lambda each: (bool(each.start), -each.number)):
            # A run's last allocation gives way only once it has had its turn.
            has_had_turn = (
                allocation.taken or sum(each.is_open for each in state.allocations_on(allocation.cluster)) > 1
            )
            if count > 0 and allocation.is_open and has_had_turn and allocation.number not in needed:
                state.put_allocation(replace(allocation, closing=True))
                count -= allocation.jobs_in_queue

    def _held(self) -> int:
        return _jobs_on(self._context.state, self._cluster.name)


def count_jobs(clusters: Clusters, state: RunState) -> None:
    """Tell each cluster's `max_jobs` how many jobs a stored run has there."""
    for name in {each.cluster for each in state.live_allocations.values()}:
        clusters.slots(name).report(state.run.id, _jobs_on(state, name))


def _jobs_on(state: RunState, cluster: str) -> int:
    return sum(each.jobs_in_queue for each in state.allocations_on(cluster))
