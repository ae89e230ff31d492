"""How many allocations a group of alike attempts asks for, how large, and which attempt waits for which.

Each waiting attempt is booked on one allocation. Small jobs share few wide ones; any other job gets its own,
so that it waits no longer than it would without sharing.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sgate.engine.policy.sharing import Candidate, Reach
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt

FEW = 12  # allocations for any number of short jobs
SHORT_S = 60  # a job that takes less is not worth an allocation of its own
SPARE_AFTER_S = 60
_SMALL_CPUS, _SMALL_MEMORY_MB = 4, 8192  # up to this, a job that was never measured is taken for short
_USUAL_CPUS, _MOST_CPUS = 16, 32  # of a wide allocation. Much more would make it wait for an empty node
_LONGEST_STRETCH_S = 3600
_SHORTEST_BISECTION_S, _LONGEST_BISECTION_S = 900, 4 * 3600
_PROBES_BESIDES_HALVING = 8  # at the ends, and to confirm the culprit, with some to spare


@dataclass(frozen=True)
class Outlook:
    """The jobs with equal resources that will follow an attempt, level by level."""

    widest: int = 0  # the most attempts in one level
    limit_s: float = 0  # the sum of each level's longest time limit
    longest_s: float = _LONGEST_STRETCH_S  # to which an allocation is stretched for them


@dataclass(frozen=True)
class Bookings:
    """The attempts of one group, spread over its allocations that have yet to start."""

    seated: dict[str, Allocation]  # by the attempt's key: there is room for it at that one's start
    unseated: tuple[Attempt, ...]
    surplus: tuple[Allocation, ...]  # no attempt needs them


def book(
    waiting: Sequence[Attempt], starting: Collection[str], allocations: Sequence[Allocation]
) -> Bookings:
    """Give each attempt a seat, keeping the one that it has. The newest allocations are given up first.

    `starting` are the keys of those that a running allocation is about to take.
    """
    pending = [each for each in allocations if not each.start and not each.spare]
    spares = [each for each in allocations if not each.start and each.spare]
    surplus = spares if not waiting or any(each.start and not each.spare for each in allocations) else []
    while pending and sum(each.width for each in pending[:-1]) >= len(waiting):
        surplus.append(pending.pop())
    free, by_number = (
        Counter({each.number: each.width for each in pending}),
        {each.number: each for each in pending},
    )
    seated, others = {}, []
    for attempt in waiting:
        if attempt.allocation is not None and free[attempt.allocation]:
            free[attempt.allocation] -= 1
            seated[attempt.key] = by_number[attempt.allocation]
        elif attempt.key not in starting:
            others.append(attempt)
    seats = [by_number[number] for number in free.elements()]
    seated.update((attempt.key, seat) for attempt, seat in zip(others, seats, strict=False))
    return Bookings(seated, tuple(others[len(seats) :]), tuple(surplus))


def is_short(candidate: Candidate, duration_s: float | None) -> bool:
    """Whether a group's attempts count as short, by their measured duration or else by their size."""
    if not candidate.shareable or not candidate.attempt.borrows or candidate.attempt.experiment:
        return False
    return _is_small(candidate) if duration_s is None else duration_s < SHORT_S


def wanted_width(candidate: Candidate, waiting: int, outlook: Outlook, duration_s: float | None) -> int:
    """For how many attempts side by side to ask. GPUs are never asked for ahead of their job."""
    if not (is_short(candidate, duration_s) and _is_small(candidate)):
        return 1
    cpus = candidate.job.resources.cpus or 1
    most = min(_MOST_CPUS // cpus, max(_USUAL_CPUS // cpus, math.ceil(waiting / FEW)))
    return min(most, max(waiting, outlook.widest))


def wanted_limit_s(candidate: Candidate, outlook: Outlook) -> float:
    """The time to ask for, so that the jobs that follow can use the allocation too."""
    own_s = candidate.attempt.limit_s or 0
    return max(own_s, min(own_s + outlook.limit_s, outlook.longest_s))


def bisection_outlook(commits: int, probe_s: float, budget_s: float | None) -> Outlook:
    """The time for all probes of a range, if each takes `probe_s` with its builds."""
    all_s = max(_SHORTEST_BISECTION_S, (math.log2(commits) + _PROBES_BESIDES_HALVING) * probe_s)
    return Outlook(0, math.ceil(min(all_s, budget_s or math.inf) / 60) * 60, _LONGEST_BISECTION_S)


def most_allocations(candidate: Candidate, waiting: int, width: int, duration_s: float | None) -> float:
    """How many allocations a group may have at once: for short jobs, as many as each get a minute's work."""
    if not is_short(candidate, duration_s):
        return math.inf
    return max(FEW, math.ceil(waiting * (duration_s or 0) / (width * SHORT_S)))


def needs_spare(allocations: Sequence[Allocation], queue_timeout_s: float | None, now: float) -> bool:
    """Whether to ask for a plain allocation too, since a busy cluster may have room for only that."""
    patience_s = min(SPARE_AFTER_S, (queue_timeout_s or math.inf) / 2)
    all_enlarged = all(each.enlarged and not each.start for each in allocations)
    return bool(allocations) and all_enlarged and now > allocations[0].sent_at + patience_s


def _is_small(candidate: Candidate) -> bool:
    wanted = candidate.job.resources
    is_plain = candidate.reach is Reach.OWN_STEP and not (
        wanted.gpus or wanted.exclusive or wanted.memory_mb == 0
    )
    return is_plain and (wanted.cpus or 1) <= _SMALL_CPUS and (wanted.memory_mb or 0) <= _SMALL_MEMORY_MB
