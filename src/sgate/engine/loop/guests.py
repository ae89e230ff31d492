"""Carries out `policy.sharing`: whether a running allocation may take an attempt, and on which terms."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import Seat
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.policy import sharing
from sgate.engine.policy.sharing import Candidate
from sgate.engine.policy.suspension import suspended_s
from sgate.model.allocation import Allocation
from sgate.protocol.allocation import Offer

_NODES_FRESH_S = 30


class Guests:
    """Makes the offers of attempts to allocations that have started."""

    def __init__(self, context: RunContext, cluster: Cluster, candidates: Candidates) -> None:
        self._context, self._cluster, self._candidates = context, cluster, candidates
        self._seats: dict[tuple[int, str], Seat | None] = {}  # by allocation and group
        self._drained: set[str] = set()

    def check_nodes(self, allocations: Sequence[Allocation]) -> None:
        """Learn which of their nodes are being drained. Slurm would start nothing new there."""
        nodes = tuple(node for each in allocations if each.is_open for node in each.nodes)
        if nodes and self._cluster.name not in self._context.silent_at:
            with contextlib.suppress(*UNAVAILABLE):
                self._drained = set(self._cluster.scheduler.failed_nodes(nodes, _NODES_FRESH_S))

    def fits(self, candidate: Candidate, allocation: Allocation) -> bool:
        """Whether attempts of its group fit a shared allocation, time apart."""
        return self._fitted(candidate, allocation, hosts_base=False) is not None

    def offer(
        self, candidate: Candidate, allocation: Allocation, hosts_base: bool, least_wait_s: float = 0
    ) -> Offer | None:
        """The offer of an attempt that fits the allocation and its time, and would not waste it."""
        offer, attempt = self._fitted(candidate, allocation, hosts_base), candidate.attempt
        now, started = self._context.clock(), allocation.started or 0
        left_s = started + (allocation.limit_s or math.inf) - now + suspended_s([allocation], started, now)
        if not offer or left_s < offer.least_s:
            return None
        shards = self._context.state.attempts[attempt.job] if offer.first_shard else ()
        if any(each.allocation == allocation.number and each.end for each in shards):
            return None
        offer = replace(offer, urgent=bool(attempt.experiment) or (candidate.for_base and hosts_base))
        if attempt.experiment or not sharing.leaves_idle(offer, allocation):
            return offer
        wait_s = max(least_wait_s, self._candidates.wait_s(candidate, allocation.wait_s or 0))
        if offer.urgent:  # else the experiments would have to wait for these nodes again
            wait_s += allocation.wait_s or 0
        loan_s = sharing.loan_s(candidate.expected_s, wait_s)
        most_s = math.ceil(loan_s / 60) * 60 if loan_s < math.inf else None
        return replace(offer, most_s=most_s) if loan_s else None

    def _fitted(self, candidate: Candidate, allocation: Allocation, hosts_base: bool) -> Offer | None:
        scheduler, key = self._cluster.scheduler, (allocation.number, candidate.attempt.group)
        if not (scheduler.has_steps and allocation.start and self._drained.isdisjoint(allocation.nodes)):
            return None
        if not sharing.may_join(candidate, allocation, hosts_base):
            return None
        if key not in self._seats:
            like = candidate.constraints.like
            self._seats[key] = scheduler.seat(candidate.job, like, allocation.resources, allocation.start)
        return sharing.guest_offer(candidate, allocation, self._seats[key])
