"""Which waiting attempts an allocation may take, and on which terms."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from sgate.cluster.scheduler import NodeConstraints, Seat
from sgate.model.allocation import Allocation
from sgate.model.job import Job, name_in_file
from sgate.model.run import Attempt, Purpose
from sgate.protocol.allocation import Offer, Size

BRIEF_S = 5  # a job this short never wastes much, whatever it leaves idle
LONG_WAIT_S = 4  # a queue is short if it starts an allocation sooner
WAITS_WORTH = 3  # a job may leave GPUs or nodes idle for this many of the waits that it is spared
_LEAST_LOAN_S = 60  # for a job whose duration is not known
_LEAST_FOR_TRIALS_S = 30
_SRUN = re.compile(r"\bsrun\b")
_STARTS_STEPS = re.compile(r"\b(srun|mpirun|mpiexec)\b")


class Reach(Enum):
    """How far an attempt's processes get beyond its own job step."""

    OWN_STEP = auto()
    # Pyxis starts its commands as further steps, which get all the allocation's GPUs. Services take ports.
    NODE = auto()
    ALLOCATION = auto()  # it starts ranks through Slurm, which takes the allocation's shape for the job's


@dataclass(frozen=True)
class Candidate:
    """A waiting attempt, with all that decides where it may run."""

    attempt: Attempt
    job: Job  # as the side that it runs defines it
    constraints: NodeConstraints
    shareable: bool  # it may run in another job's allocation, and that in its own
    reach: Reach = Reach.OWN_STEP
    for_base: bool = False
    expected_s: float | None = None  # how long it took the last time

    @property
    def is_investigated(self) -> bool:
        """Whether a failure is followed at once by experiments, or by an attempt without its cache."""
        return self.job.experiments or bool(self.job.work.caches)

    @property
    def is_awaited(self) -> bool:
        """Whether it serves such an investigation, which may go on after a pass too."""
        is_control = self.attempt.purpose is Purpose.RETRY and self.job.work.caches
        return bool(self.attempt.experiment or self.for_base or is_control)


def reach_of(job: Job, runtime: str | None) -> Reach:
    work = job.work
    ranks = [work.tests and work.tests.ranks, *(step.ranks for step in work.all_steps)]
    ranks += [service.ranks for service in work.services]
    if job.resources.nodes > 1 or any(ranks) or _STARTS_STEPS.search(" ".join(commands_of(job))):
        return Reach.ALLOCATION
    return Reach.NODE if work.services or (runtime == "pyxis" and work.images) else Reach.OWN_STEP


def starts_steps(job: Job, scripts: str) -> bool:
    """Whether the scripts that a job's commands name may start ranks through Slurm.

    Makefiles often mention mpirun. On one node its ranks stay in the step, so only GPUs are at stake.
    """
    return bool((_STARTS_STEPS if job.resources.gpus else _SRUN).search(scripts))


def commands_of(job: Job) -> list[str]:
    work = job.work
    tests = [work.tests.launcher, work.tests.args] if work.tests else []
    runs = [*(each.run for each in work.all_steps), *(each.run for each in work.services)]
    return list(filter(None, [work.setup, *runs, *tests]))


def may_join(candidate: Candidate, allocation: Allocation, hosts_base: bool) -> bool:
    """Whether the rules on sharing, locks and nodes let an attempt into an allocation that has started.

    `hosts_base` tells whether the allocation keeps its nodes for experiments that wait for the base's builds.
    """
    attempt, wanted = candidate.attempt, candidate.constraints
    nodes = set(allocation.nodes[: candidate.job.resources.nodes])
    if not attempt.borrows or nodes & {*wanted.never, *wanted.rather_not}:
        return False
    if wanted.exactly and nodes != set(wanted.exactly):
        return False
    if not allocation.private:
        return candidate.shareable
    is_probe = attempt.experiment and attempt.experiment.probe
    is_next_probe = is_probe and name_in_file(attempt.job) == name_in_file(allocation.job)
    if is_next_probe or (attempt.job == allocation.job and attempt.purpose is not Purpose.FIRST):
        is_alike = candidate.shareable or candidate.job.resources == allocation.resources
        return is_alike and candidate.job.lock == allocation.lock
    return hosts_base and candidate.for_base and candidate.shareable


def own_offer(candidate: Candidate, allocation: Allocation, has_steps: bool) -> Offer:
    """The offer of an attempt that the allocation was asked for."""
    offer = _offer(candidate, allocation, Seat(allocation.size), has_steps)
    return replace(offer, in_batch=allocation.private)


def guest_offer(candidate: Candidate, allocation: Allocation, seat: Seat | None) -> Offer | None:
    """The offer to an allocation that the attempt may join, unless it would see more than it asked for."""
    reach, wanted = candidate.reach, candidate.job.resources
    is_alike = wanted == allocation.resources and (allocation.width == 1 or reach is Reach.OWN_STEP)
    if is_alike and (seat or not candidate.constraints.like):
        return _offer(candidate, allocation, Seat(allocation.size))
    if not seat or not allocation.start:
        return None
    if reach is not Reach.OWN_STEP and seat.size.cpus is not None:
        has_its_shape = (wanted.nodes, seat.size.cpus) == (
            len(allocation.nodes),
            allocation.start.capacity.cpus,
        )
        if seat.size.gpus not in (0, allocation.gpus) or (reach is Reach.ALLOCATION and not has_its_shape):
            return None
        seat = replace(seat, size=replace(seat.size, alone=True))
    return _offer(candidate, allocation, seat)


def leaves_idle(offer: Offer, allocation: Allocation) -> bool:
    """Whether the attempt would hold GPUs or nodes that it does not use."""
    has_more = offer.size.gpus < allocation.gpus or allocation.resources.exclusive
    return offer.nodes < len(allocation.nodes) or (offer.size.cpus is not None and has_more)


def loan_s(expected_s: float | None, wait_s: float) -> float:
    """For how long a job may hold GPUs or nodes that it does not use: not at all, for a time, or to its end.

    `wait_s` is how long it would wait for an allocation of its own.
    """
    worth_s = WAITS_WORTH * wait_s if wait_s >= LONG_WAIT_S else 0
    if expected_s is None:
        return worth_s and max(worth_s, _LEAST_LOAN_S)
    return math.inf if expected_s <= max(BRIEF_S, worth_s) else 0


def _offer(candidate: Candidate, allocation: Allocation, seat: Seat, has_steps: bool = True) -> Offer:
    attempt, job = candidate.attempt, candidate.job
    return Offer(
        attempt.job,
        attempt.number,
        seat.size,
        job.resources.nodes,
        Size(job.resources.cpus, job.resources.memory_mb),
        seat.gres,
        seat.hardware,
        own=attempt.group == allocation.group,
        limit_s=attempt.limit_s,
        least_s=_least_s(candidate, allocation.limit_s or math.inf),
        investigated=has_steps and candidate.is_investigated,
        awaited=has_steps and candidate.is_awaited,
        first_shard=bool(job.work.tests) and attempt.purpose is Purpose.FIRST,
    )


def _least_s(candidate: Candidate, allocations_s: float) -> float:
    """How much time an allocation must have left for the attempt to borrow it with good hope of ending."""
    attempt, limit_s = candidate.attempt, candidate.attempt.limit_s or math.inf
    if attempt.experiment and not candidate.job.work.benchmark:  # its trials count, even if it is cut short
        return min(limit_s / 2, _LEAST_FOR_TRIALS_S)
    if candidate.expected_s is not None:
        return math.ceil(min(0.9 * limit_s, 1.4 * candidate.expected_s + BRIEF_S))
    # A partition's default limit says nothing about the job.
    least_s = (limit_s if candidate.job.time_s else min(limit_s, allocations_s)) / 2
    return least_s if least_s < math.inf else 0
