"""Picks which of the needed experiments start now, and which waiting ones are dropped.

Each failed attempt has two lanes: its own nodes, and a peer. A lane runs one experiment at a time. It waits
for no lane on other nodes, since the allocation on the failed ones is kept only while it has work.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from sgate.engine.policy.experiments.admissible import is_spoilt_by_shard, may_blame_node_unaided
from sgate.model.experiments import Arm, ExperimentRequest, Investigation, Round


def next_round(investigation: Investigation, needed: Sequence[ExperimentRequest]) -> Round:
    """The experiments to start, each with its share of the budget, and those to drop."""
    waiting = (each.request for each in investigation.live if not each.started)
    drop = tuple(request for request in waiting if not _is_needed(request, needed))
    live = [each.request for each in investigation.live if each.request not in drop]
    busy = {request.lane for request in live}
    due = [request for request in needed if request.lane not in busy]
    by_lane: dict[tuple[int, bool], ExperimentRequest] = {}
    for request in sorted(due, key=lambda request: _urgency(investigation, request)):
        clashes = any(_clash(investigation, request, other) for other in (*live, *by_lane.values()))
        if not clashes and not _waits_for_shards(investigation, request):
            by_lane.setdefault(request.lane, request)
    start = list(by_lane.values())
    if investigation.one_at_a_time:
        start = [] if investigation.live else start[:1]
    left_s = investigation.budget_left_s
    share_s = left_s / (len(due) + len(busy)) if start and math.isfinite(left_s) else None
    return Round(tuple(replace(request, budget_s=share_s) for request in start), drop)


def may_borrow(investigation: Investigation, request: ExperimentRequest) -> bool:
    """Whether an experiment may run in another's allocation: not if the last in its lane was cut short."""
    earlier = [
        each for each in investigation.experiments if each.request.lane == request.lane and not each.dropped
    ]
    return not (earlier and earlier[-1].cut_short)


def costs_no_wait(investigation: Investigation, request: ExperimentRequest) -> bool:
    """Whether an allocation of the job can be expected to take the experiment at once."""
    if request.arm is Arm.PEER or not may_borrow(investigation, request):
        return False
    return not investigation.one_at_a_time or request.lane == _last_lane(investigation)


def _last_lane(investigation: Investigation) -> tuple[int, bool] | None:
    return investigation.experiments[-1].request.lane if investigation.experiments else None


def _urgency(investigation: Investigation, request: ExperimentRequest) -> tuple[bool, ...]:
    """The order of starting: where an allocation is still held, then on the failed nodes, then on peers.

    Within a lane, a comparison comes last, since it may use up the budget.
    """
    elsewhere = request.lane != _last_lane(investigation)
    return elsewhere, request.arm is Arm.PEER, bool(request.comparisons), request.arm is Arm.BASE


def _is_needed(waiting: ExperimentRequest, needed: Sequence[ExperimentRequest]) -> bool:
    """Whether a waiting experiment is worth its turn. A peer that lacks trials is asked for anew."""
    own = [request for request in needed if request.lane == waiting.lane]
    if waiting.arm is Arm.PEER:
        return any(_contents(request) <= _contents(waiting) for request in own)
    return bool(own)


def _contents(request: ExperimentRequest) -> set[tuple[str, str, bool]]:
    return {(test, series.setting, series.at_base) for series in request.series for test in series.judged}


def _clash(investigation: Investigation, one: ExperimentRequest, other: ExperimentRequest) -> bool:
    """Whether two experiments must take turns, because they share a node and one could lead to an excuse.

    The other's trials could make its tests fail there, even at the base, just as a shard could.
    """
    if Arm.PEER in (one.arm, other.arm) or set(one.nodes).isdisjoint(other.nodes):
        return False
    return any(
        each.needs_base or each.comparisons or may_blame_node_unaided(investigation, each)
        for each in (one, other)
    )


def _waits_for_shards(investigation: Investigation, request: ExperimentRequest) -> bool:
    """Whether an experiment must wait until other shards of the job have ended."""
    if not investigation.open_shards:
        return False
    if request.arm is Arm.PEER:  # it replays every shard of the failed node, on a node that had none
        return True
    if request.needs_base and investigation.one_at_a_time:  # the shards might get the base's files
        return True
    if all(set(nodes).isdisjoint(request.nodes) for nodes in investigation.open_shards):
        return False
    earlier = (each for each in investigation.experiments if each.request.lane == request.lane)
    return (
        bool(request.comparisons)
        or may_blame_node_unaided(investigation, request)
        or any(is_spoilt_by_shard(investigation, each) for each in earlier)
    )
