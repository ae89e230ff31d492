"""The elementary changes of a merge queue: a member joins, changes or leaves, and a batch ends. Pure."""

from __future__ import annotations

from dataclasses import replace

from sgate.model.merge_queue import (
    LARGEST_BATCH,
    MergeBatch,
    MergeQueue,
    QueueCause,
    QueueDeparture,
    QueueMember,
    QueueReason,
)

_DEPARTURES_KEPT = 2 * LARGEST_BATCH


def present(queue: MergeQueue, pull: int) -> QueueMember | None:
    """The member for a pull request, unless that is on its way out."""
    return next((each for each in queue.members if each.pull == pull and not each.stop_reason), None)


def joined(queue: MergeQueue, new: QueueMember) -> MergeQueue:
    """The queue after `/bot merge`. A member that is in it already keeps its place, and ends its wait.

    Only a wait for those ahead goes on, since their fate decides it.
    """
    if not (old := present(queue, new.pull)):
        return _inserted(queue, new)
    if new.by_maintainer and not old.by_maintainer:
        old = replace(old, by=new.by, by_maintainer=True)
    if old.wait and not old.wait.behind:
        old = replace(old, wait=None, joined=new.joined, setbacks=0, largest_batch=new.largest_batch)
    return updated(queue, old)


def _inserted(queue: MergeQueue, new: QueueMember) -> MergeQueue:
    """Add a member at the end, but before those of later comments that were merely read sooner."""
    batched, place = queue.members_of(queue.batch) if queue.batch else [], len(queue.members)
    while place and (last := queue.members[place - 1]).order > new.order and last not in batched:
        place -= 1
    return replace(queue, members=(*queue.members[:place], new, *queue.members[place:]))


def updated(queue: MergeQueue, member: QueueMember) -> MergeQueue:
    return replace(queue, members=tuple(member if each.key == member.key else each for each in queue.members))


def left(
    queue: MergeQueue, key: str, reason: QueueReason, now: float, batch: MergeBatch | None = None
) -> MergeQueue:
    """The queue without this member."""
    departure = QueueDeparture(replace(queue.member(key), wait=None, retested=None), reason, now, batch)
    members = tuple(each for each in queue.members if each.key != key)
    return replace(queue, members=members, departed=(*queue.departed, departure)[-_DEPARTURES_KEPT:])


def ended(queue: MergeQueue, untested_tip: str | None = None) -> MergeQueue:
    """The queue without its batch. One that ends half merged leaves an untested tip, as its members learn."""
    if not (batch := queue.batch):
        return queue
    untested_tip = untested_tip or (batch.expected_tip if batch.merged and batch.unmerged else None)
    departed = tuple(
        replace(each, untested_tip=untested_tip) if each.batch and each.batch.key == batch.key else each
        for each in queue.departed
    )
    spent = (*queue.spent, replace(batch, untested_tip=untested_tip))
    return replace(queue, batch=None, spent=spent, departed=departed)


def forgotten(queue: MergeQueue, key: str) -> MergeQueue:
    """The queue once an ended batch has been cleared away."""
    return replace(queue, spent=tuple(batch for batch in queue.spent if batch.key != key))


def outdated(queue: MergeQueue, why: str, untested_tip: str | None = None) -> MergeQueue:
    """The queue without its batch, whose members are to be tested again for this reason."""
    for member in queue.members_of(queue.batch) if queue.batch else ():
        queue = updated(queue, replace(member, retested=QueueReason(QueueCause.OUTDATED, why)))
    return ended(queue, untested_tip)
