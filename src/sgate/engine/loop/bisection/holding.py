"""Keeps a bisection's allocations from probe to probe, so that it waits for its nodes only once."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence

from sgate.cluster.cluster import Cluster
from sgate.engine.loop.bisection.probe_jobs import needs_of
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.guests import Guests
from sgate.engine.policy.sharing import WAITS_WORTH
from sgate.model.allocation import Allocation
from sgate.model.job import name_in_file
from sgate.model.run import Attempt, JobRun, State

_LEAST_IDLE_S = 60
# The worker is told to wait only a little longer than it has, so that it ends soon if sgate dies.
_AHEAD_S, _STEP_S = 60, 10
_AT_A_LIMIT = re.compile(r"max_jobs|(QOS|Assoc)(Max|Grp)")
_FOR_ROOM = ("Resources", "Priority")


class Holder:
    """Tells which allocations on one cluster a bisection keeps while they are idle.

    Those are the one where its probes run, and one for each build that does not fit in there.
    """

    def __init__(self, context: RunContext, cluster: Cluster, candidates: Candidates, guests: Guests) -> None:
        self._context, self._state, self._cluster = context, context.state, cluster
        self._candidates, self._guests = candidates, guests

    def wait_s(self, allocation: Allocation, waiting: Iterable[Attempt]) -> float:
        """How long after its last work the allocation is to wait for more; 0 if it is not kept."""
        can_be_kept = self._cluster.scheduler.has_steps and self._state.run.is_bisecting
        if not can_be_kept or allocation.number not in self._wanted():
            return 0
        inside = [each for each in self._claimed() if each.allocation == allocation.number]
        if any(each.live and not each.end for each in inside):
            return _AHEAD_S
        now = self._context.clock()
        idle_s = now - max(each.gone_at or each.ended or now for each in inside)
        is_worth_it = idle_s < max(_LEAST_IDLE_S, WAITS_WORTH * (allocation.wait_s or 0))
        if not is_worth_it or any(self._is_in_the_way(allocation, each) for each in waiting):
            return 0
        return math.ceil(idle_s / _STEP_S) * _STEP_S + _AHEAD_S

    def _wanted(self) -> set[int]:
        if not (lead := self._lead()) or not (order := lead.probe):
            return set()

        def is_like_lead(attempt: Attempt, job: JobRun) -> bool:
            is_there = attempt.nodes == order.nodes if order.nodes else job is lead
            return bool(job.probe and job.probe.job == order.job and is_there)

        for_probes = self._latest(is_like_lead)
        wanted = [for_probes]
        for name in {name_in_file(need.name) for need in needs_of(self._state.jobs, lead)}:
            build = self._latest(lambda _, job: not job.probe and name_in_file(job.name) == name)  # noqa: B023
            if build and not self._allocation_of(build).private and not self._fits(build, for_probes):
                wanted.append(build)
        return {attempt.allocation or 0 for attempt in wanted if attempt}

    def _lead(self) -> JobRun | None:
        """The probe of the present turn that the next ones will follow: the first that failed, if any."""
        probes = [(job.probe.turn, job) for job in self._state.jobs.values() if job.probe]
        present = [job for turn, job in probes if turn == probes[-1][0]]
        return next((job for job in present if job.state is State.FAILED), present[0] if present else None)

    def _claimed(self) -> Sequence[Attempt]:
        attempts = (each for own in self._state.attempts.values() for each in own)
        return [each for each in attempts if each.claim and each.allocation in self._state.live_allocations]

    def _latest(self, is_wanted: Callable[[Attempt, JobRun], bool]) -> Attempt | None:
        """The last such attempt that ran in an allocation which still takes work."""
        found = (each for each in reversed(self._claimed()) if is_wanted(each, self._state.jobs[each.job]))
        return next((each for each in found if self._allocation_of(each).is_open), None)

    def _allocation_of(self, attempt: Attempt) -> Allocation:
        return self._state.allocations[attempt.allocation or 0]

    def _fits(self, build: Attempt, probe: Attempt | None) -> bool:
        if not probe or {self._allocation_of(each).cluster for each in (build, probe)} != {
            self._cluster.name
        }:
            return False
        shares = self._state.jobs[probe.job].definition.share
        return bool(self._guests.offer(self._candidates.of(build), self._allocation_of(probe), shares))

    def _is_in_the_way(self, allocation: Allocation, attempt: Attempt) -> bool:
        """Whether an attempt that cannot run in the allocation waits for the place that this takes."""
        if self._guests.offer(self._candidates.of(attempt), allocation, hosts_base=True):
            return False
        if attempt.reason not in _FOR_ROOM:
            return bool(_AT_A_LIMIT.match(attempt.reason))
        if exactly := self._candidates.of(attempt).constraints.exactly:
            return not set(exactly).isdisjoint(allocation.nodes)
        partitions = self._cluster.scheduler.partition_nodes()
        nodes = {node for name in (attempt.partition or "").split(",") for node in partitions.get(name, ())}
        wanted = self._state.jobs[attempt.job].definition.resources.nodes
        return bool(nodes) and len(nodes.difference(allocation.nodes)) < wanted
