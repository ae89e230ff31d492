"""Chooses what a merge queue does next, from its stored state, the base branch's tip and the time. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.bot.queue import changes
from sgate.bot.queue.acts import Act, Assemble, Rest, WorkOnBatch
from sgate.model.merge_queue import LARGEST_BATCH, BatchPhase, MergeQueue, QueueMember

BASE_MOVED = "the base branch moved"
_GATHER_S, _LONGEST_GATHER_S = 10, 60  # after the latest command, and after the first
_PATIENCE_S = 300  # with a forge that says "later", while a batch that has passed holds up the queue


def decide(queue: MergeQueue, tip: str, now: float) -> tuple[MergeQueue, Act]:
    """The queue as it is to be stored, and the act to do after that."""
    queue = _ending_waits(_without_stopped(queue, tip, now), tip, now)
    if batch := queue.batch:
        return queue, WorkOnBatch(batch, tuple(queue.members_of(batch)), now > batch.since + _PATIENCE_S)
    ready = [member for member in queue.members if not member.wait]
    times = [member.wait.until for member in queue.members if member.wait and member.wait.until]
    if ready:
        joins = [member.joined for member in ready]
        gathered = min(max(joins) + _GATHER_S, min(joins) + _LONGEST_GATHER_S)
        if now >= gathered or len(ready) >= LARGEST_BATCH:
            return queue, Assemble(tip, _next_batch(ready))
        times.append(gathered)
    return queue, Rest(min(times, default=None))


def _without_stopped(queue: MergeQueue, tip: str, now: float) -> MergeQueue:
    """Let the stopped members leave, and end a batch that loses one or whose base has moved.

    A batch that is being merged is left alone: only the forge can tell whether its last merge took effect.
    """
    if (batch := queue.batch) and batch.phase is not BatchPhase.MERGING:
        if stopped := [member for member in queue.members_of(batch) if member.stop_reason]:
            queue = changes.outdated(queue, f"#{stopped[0].pull} left its batch")
        elif tip != batch.base:
            queue = changes.outdated(queue, BASE_MOVED)
    in_batch = queue.members_of(queue.batch) if queue.batch else []
    for member in queue.members:
        if member.stop_reason and member not in in_batch:
            queue = changes.left(queue, member.key, member.stop_reason, now)
    return queue


def _ending_waits(queue: MergeQueue, tip: str, now: float) -> MergeQueue:
    """End each wait that is over. One for those ahead ends as soon as any of them leaves or waits itself."""
    going: set[str] = set()
    for member in queue.members:
        if wait := member.wait:
            if wait.tip not in (None, tip):  # what the old base did says nothing of the new one
                member = replace(member, largest_batch=LARGEST_BATCH)
            elif going.issuperset(wait.behind) and (wait.until is None or now < wait.until):
                continue
            queue = changes.updated(queue, replace(member, wait=None))
        going.add(member.key)
    return queue


def _next_batch(ready: Sequence[QueueMember]) -> tuple[QueueMember, ...]:
    """The first member, and those after it that may share a batch with it. An outsider's shares with none."""
    batch = [ready[0]]
    for member in ready[1:]:
        if all(not each.outsider and each.largest_batch > len(batch) for each in (*batch, member)):
            batch.append(member)
    return tuple(batch)
