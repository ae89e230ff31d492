"""Tells each allocation which attempts it may take, and when to end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from sgate.cluster.cluster import Cluster
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.guests import Guests
from sgate.engine.policy import sharing
from sgate.engine.policy.sharing import Candidate
from sgate.host import folders
from sgate.model.allocation import Allocation
from sgate.model.experiments import Arm
from sgate.model.run import Attempt, Phase
from sgate.protocol.allocation import IDLE_S, INVESTIGATION_S, WHOLE, Offer, Offers, has_room

if TYPE_CHECKING:
    from sgate.engine.loop.bisection.holding import Holder

_STARTING_S = 3  # how long an attempt that a running allocation has room for goes without one of its own
_MOST_LANES = 32


@dataclass
class _Round:
    """The attempts on a cluster, sorted for one round of offers."""

    waiting: dict[str, Attempt]  # by key
    inside: dict[int | None, list[Attempt]]  # by the allocation that has claimed them
    booked: dict[int | None, list[Attempt]]
    has_unsent: bool
    urgent: list[Attempt]  # the waiting experiments and builds of the base
    builds: list[Attempt]  # all live builds of the base
    candidates: dict[str, Candidate] = field(default_factory=dict)


@dataclass
class _Choice:
    """The offers for one running allocation, while they are being chosen."""

    allocation: Allocation
    hosts_base: bool
    offers: dict[str, Offer] = field(default_factory=dict)
    expects_more: bool = False


class Offerer:
    """Writes the offers of one run's allocations on one cluster."""

    def __init__(self, context: RunContext, cluster: Cluster, candidates: Candidates) -> None:
        self._context, self._cluster, self._candidates = context, cluster, candidates
        self._written: dict[int, Offers] = {}  # by allocation
        self._made: dict[tuple[int, str], Offer] = {}  # by allocation and key: every offer that was written
        # By key: the allocations that may claim an attempt. An earlier driver may have offered it to any.
        state, self.offered_to = context.state, defaultdict[str, set[int]](set)
        for attempt in (each for own in state.attempts.values() for each in own if each.live and each.folder):
            self.offered_to[attempt.key].update(state.live_allocations)
        self._guests = Guests(context, cluster, candidates)
        self._starting_since: dict[str, float] = {}
        self._holder: Holder | None = None
        if state.run.bisection:
            from sgate.engine.loop.bisection import holding  # other runs never need it

            self._holder = holding.Holder(context, cluster, candidates, self._guests)

    def first(self, allocation: Allocation, attempts: Sequence[Attempt]) -> Offers:
        """The offers with which a new allocation is submitted."""
        offers = [self._own(self._candidates.of(each), allocation) for each in attempts]
        file = self._file(allocation, offers, 0 if allocation.private else IDLE_S)
        self._note_offered(allocation, file)
        return self._note(allocation, file)

    def offer_to_running(self, live: Sequence[Attempt], waiting: Sequence[Attempt]) -> set[str]:
        """Update the started allocations, and close those that nothing is left for.

        Returns the keys of the attempts that they are about to start.
        """
        state, this_round, files = self._context.state, self._round(live, waiting), []
        starting: set[str] = set()
        running = [
            each for each in state.allocations_on(self._cluster.name) if each.start and each.exit_code is None
        ]
        if waiting:
            self._guests.check_nodes(running)
        for index, allocation in enumerate(running):
            inside = this_round.inside[allocation.number]
            offers, wait_s = (
                self._for_running(allocation, this_round, index) if allocation.is_open else ([], 0.0)
            )
            if allocation.is_open and not (offers or wait_s or any(not each.end for each in inside)):
                state.put_allocation(allocation := replace(allocation, closing=True))
            starting.update(self._about_to_start(allocation, inside, offers, starting))
            answered = [*state.index.to_answer[allocation.number], *self._delivered(inside)]
            stop = tuple(each.key for each in inside if each.stopping and not each.end)
            file = replace(self._file(allocation, offers, wait_s), answered=tuple(answered), stop=stop)
            files.append((allocation, file))
        self._write(files, this_round)
        return starting

    def offer_to_pending(self, live: Sequence[Attempt], waiting: Sequence[Attempt]) -> None:
        """Tell the allocations that wait which attempts are booked on them by now."""
        this_round, files = self._round(live, waiting), []
        for allocation in self._context.state.allocations_on(self._cluster.name):
            if allocation.is_open and not allocation.start:
                booked = this_round.booked[allocation.number]
                if allocation.spare:
                    booked = [each for each in waiting if each.group == allocation.group][:1]
                offers = [self._own(self._candidate(each, this_round), allocation) for each in booked]
                has_others = len(waiting) > len(booked) or this_round.has_unsent
                expects_more = not allocation.private and (has_others or any(map(self._frees_others, booked)))
                files.append((allocation, self._file(allocation, offers, IDLE_S if expects_more else 0)))
        self._write(files, this_round)

    def _round(self, live: Sequence[Attempt], waiting: Sequence[Attempt]) -> _Round:
        inside: dict[int | None, list[Attempt]] = defaultdict(list)
        booked: dict[int | None, list[Attempt]] = defaultdict(list)
        for attempt in live:
            inside[attempt.allocation] += [attempt] * bool(attempt.claim)
        for attempt in waiting:
            booked[attempt.allocation].append(attempt)
        now, has_backlog = self._context.clock(), self._context.state.index.has_backlog(self._cluster.name)
        unsent = (each for each in live if each.phase is not Phase.SENT and not each.experiment)
        has_unsent = has_backlog or any(each.not_before <= now and not each.stopping for each in unsent)
        jobs = self._context.state.jobs
        urgent = [each for each in waiting if each.experiment or jobs[each.job].for_base]
        builds = [each for each in live if jobs[each.job].for_base]
        return _Round({each.key: each for each in waiting}, inside, booked, has_unsent, urgent, builds)

    def _for_running(
        self, allocation: Allocation, this_round: _Round, index: int
    ) -> tuple[list[Offer], float]:
        """What a started allocation may take, and how long it is to wait for more."""
        inside, waiting = this_round.inside[allocation.number], this_round.waiting
        held_s = self._holder.wait_s(allocation, waiting.values()) if self._holder else 0
        awaits_base = bool(held_s) if self._holder else self._awaits_base(allocation)
        choice = _Choice(
            allocation, awaits_base and self._context.state.jobs[allocation.job].definition.share
        )
        for attempt in this_round.urgent:
            self._consider(attempt, choice, this_round)
        # The room is kept for the experiments, unless they must wait for a build elsewhere anyway.
        if not (
            awaits_base and all(each.key in choice.offers or each in inside for each in this_round.builds)
        ):
            self._fill(choice, this_round, index)
        offers = list(choice.offers.values())
        if awaits_base or any(map(self._is_awaited, inside)):
            return offers, held_s or INVESTIGATION_S
        sure = [*inside, *(waiting[key] for key in choice.offers)]
        expects_more = choice.expects_more or this_round.has_unsent or any(map(self._frees_others, sure))
        return offers, IDLE_S if expects_more and not allocation.private else 0

    def _fill(self, choice: _Choice, this_round: _Round, index: int) -> None:
        """Add enough offers to keep an allocation busy.

        It keeps those that it has, and gets others than its neighbours do, so that few files must change.
        """
        allocation, waiting = choice.allocation, this_round.waiting
        written = self._written.get(allocation.number)
        earlier = [waiting[each.key] for each in written.offers if each.key in waiting] if written else []
        for attempt in (*this_round.booked[allocation.number], *earlier):
            self._consider(attempt, choice, this_round)
        lanes = min(_MOST_LANES, (allocation.start and allocation.start.capacity.cpus) or 1)
        most = len(choice.offers) if len(choice.offers) > lanes else 3 * lanes
        others = [each for each in waiting.values() if each.key not in choice.offers]
        start = index * lanes % len(others) if others else 0
        fits: dict[str, bool] = {}  # by group
        for attempt in others[start:] + others[:start]:
            if attempt.group not in fits:
                candidate = self._candidate(attempt, this_round)
                fits[attempt.group] = allocation.private or self._guests.fits(candidate, allocation)
            if fits[attempt.group] and len(choice.offers) >= most:
                choice.expects_more = True
                return
            if fits[attempt.group]:
                self._consider(attempt, choice, this_round)

    def _consider(self, attempt: Attempt, choice: _Choice, this_round: _Round) -> None:
        if attempt.key in choice.offers:
            return
        allocation, candidate = choice.allocation, self._candidate(attempt, this_round)
        if attempt.allocation == allocation.number and not allocation.taken:
            choice.offers[attempt.key] = self._own(candidate, allocation)
        elif offer := self._guests.offer(candidate, allocation, choice.hosts_base):
            choice.offers[attempt.key] = offer
        elif self._guests.offer(candidate, allocation, choice.hosts_base, least_wait_s=IDLE_S):
            choice.expects_more = True  # its own allocation may turn out to wait longer than was thought

    def _own(self, candidate: Candidate, allocation: Allocation) -> Offer:
        return sharing.own_offer(candidate, allocation, self._cluster.scheduler.has_steps)

    def _awaits_base(self, allocation: Allocation) -> bool:
        """Whether an experiment on a failure here waits for the base's builds, and could then run here."""
        state = self._context.state
        for job in {each.job for each in state.index.to_answer[allocation.number].values()}:
            for attempt in state.attempts[job]:
                if (asked := attempt.experiment) and attempt.live and attempt.phase is not Phase.SENT:
                    is_here = set(asked.nodes) <= set(allocation.nodes)
                    if attempt.borrows and not attempt.stopping and is_here != (asked.arm is Arm.PEER):
                        return True
        return False

    def _is_awaited(self, attempt: Attempt) -> bool:
        """Whether an attempt has ended here whose verdict may lead to more work on these nodes."""
        if not attempt.end or attempt.stopping or not self._cluster.scheduler.has_steps:
            return False
        candidate = self._candidates.of(attempt)
        return candidate.is_awaited or bool(attempt.end.exit_code and candidate.is_investigated)

    def _frees_others(self, attempt: Attempt) -> bool:
        """Whether jobs may yet become ready through this attempt's pass."""
        state = self._context.state
        is_open = not (
            attempt.failure or attempt.stopping or (state.jobs[attempt.job].product and attempt.end)
        )
        return is_open and any(state.index.pending_dependents(attempt.job))

    def _delivered(self, inside: Sequence[Attempt]) -> Iterator[str]:
        """The base's builds whose product has been handed on, though their pass is not yet confirmed."""
        jobs = self._context.state.jobs
        return (
            each.key for each in inside if each.end and jobs[each.job].for_base and jobs[each.job].product
        )

    def _about_to_start(
        self, allocation: Allocation, inside: Sequence[Attempt], offers: Sequence[Offer], taken: set[str]
    ) -> list[str]:
        """The keys of the offers that the worker will find room for at once."""
        assert allocation.start
        made = (
            self._made.get((allocation.number, each.key)) for each in inside if not (each.end or each.result)
        )
        sizes, keys, now = [offer.size if offer else WHOLE for offer in made], [], self._context.clock()
        for offer in offers:
            if offer.key not in taken and has_room(allocation.start.capacity, sizes, offer.size):
                sizes.append(offer.size)
                keys += [offer.key] * (now < self._starting_since.setdefault(offer.key, now) + _STARTING_S)
        return keys

    def _candidate(self, attempt: Attempt, this_round: _Round) -> Candidate:
        if attempt.key not in this_round.candidates:
            this_round.candidates[attempt.key] = self._candidates.of(attempt)
        return this_round.candidates[attempt.key]

    def _file(self, allocation: Allocation, offers: Sequence[Offer], wait_s: float) -> Offers:
        head = (self._context.state.run.id, allocation.number, allocation.limit_s, allocation.gpus)
        return Offers(*head, tuple(offers), wait_s, closed=allocation.closing)

    def _write(self, files: Sequence[tuple[Allocation, Offers]], this_round: _Round) -> None:
        """Write the files that say something new. An offer that has been claimed need not be taken back."""
        due = []
        for allocation, file in files:
            written = self._written.get(allocation.number)
            if not written or replace(written, offers=()) != replace(file, offers=()):
                due.append((allocation, file))
                continue
            standing = {each.key: each.urgent for each in written.offers if each.key in this_round.waiting}
            wanted = {each.key: each.urgent for each in file.offers}
            if wanted.keys() - standing.keys() or (allocation.start and wanted != standing):
                due.append((allocation, file))
        if due:
            if any(file.closed or file.stop for _, file in due):
                self._context.state.flush()  # else a resumed run would not know why they ended
            for allocation, file in due:  # first, since the answer may get lost
                self._note_offered(allocation, file)
            self._cluster.call(folders.write_offers, [(allocation.paths, file) for allocation, file in due])
            for allocation, file in due:
                self._note(allocation, file)

    def _note(self, allocation: Allocation, file: Offers) -> Offers:
        self._written[allocation.number] = file
        self._made.update(((allocation.number, offer.key), offer) for offer in file.offers)
        return file

    def _note_offered(self, allocation: Allocation, file: Offers) -> None:
        for offer in file.offers:
            self.offered_to[offer.key].add(allocation.number)
