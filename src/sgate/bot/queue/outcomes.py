"""Enters what came of an act in the merge queue: who goes on, who waits, and who leaves. Pure.

Left alone, a queue comes to rest. Each batch that fails takes a member out, shrinks its members' batches, or
uses up one of their few tries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.bot.queue import acts, changes
from sgate.model.bisection import BrokenJob
from sgate.model.merge_queue import (
    LARGEST_BATCH,
    BatchFailure,
    BatchPhase,
    MergeBatch,
    MergeQueue,
    QueueCause,
    QueueMember,
    QueueReason,
    QueueWait,
)
from sgate.protocol.backoff import back_off_s

_QUICK_TRIES, _MOST_TRIES = 3, 10  # after the last, only a command or a new base brings another
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 120, 4 * 3600
_BASE_PAUSE_S = 3600  # a base may also be mended from outside, as by a download that works again
_SHORTEST_LOOK_S, _LONGEST_LOOK_S = 10, 600  # until the next look at what holds a member up
_MOST_LONE_FAILURES = 2
_TRIES_FOR_A_SPLIT = 5


def enter(queue: MergeQueue, act: acts.Act, outcome: acts.Outcome, now: float) -> MergeQueue:
    """The queue after an act. Members may have joined or been marked to stop while it was done."""
    if isinstance(outcome, acts.Objected):
        return _objected(queue, outcome.objections, act, now)
    if isinstance(outcome, acts.Assembled):
        for member in queue.members_of(outcome.batch):
            if member.retested and member.retested.cause is QueueCause.HELD_UP:
                queue = changes.updated(queue, replace(member, retested=None))
        return replace(queue, batch=replace(outcome.batch, since=now))
    if isinstance(outcome, acts.Abandoned):
        return _abandoned(queue, outcome.reason, act, now)
    assert queue.batch
    batch = replace(queue.batch, since=now)
    match outcome:
        case acts.Started():
            batch = replace(batch, phase=BatchPhase.TESTING, results=outcome.results)
        case acts.Passed():
            for member in queue.members_of(batch):
                queue = changes.updated(queue, replace(member, retested=None))
            batch = replace(batch, phase=BatchPhase.CHECKING, results=outcome.results)
        case acts.Failed():
            return _failed(queue, batch, outcome.failure, act, now)
        case acts.SplitStarted():
            batch = replace(batch, split=outcome.run)
        case acts.Checked():
            batch = replace(batch, phase=BatchPhase.MERGING)
        case _:
            return _merged(queue, batch, outcome, now)
    return replace(queue, batch=batch)


def _failed(
    queue: MergeQueue, batch: MergeBatch, failure: BatchFailure, act: acts.Act, now: float
) -> MergeQueue:
    """Split the batch, unless there is nothing to split by, or it is clear who is at fault."""
    if not failure.broken:
        return _abandoned(queue, replace(failure.reason, cause=QueueCause.UNDECIDED), act, now)
    if failure.proven and len(batch.links) == 1:
        return _objected(queue, [acts.Objection(batch.links[0].member, failure.reason)], act, now)
    if not failure.proven and (known := _known_flake(queue.members_of(batch), failure.broken)):
        return _abandoned(queue, known, act, now)
    return replace(queue, batch=replace(batch, phase=BatchPhase.SPLITTING, failure=failure))


def _known_flake(members: Sequence[QueueMember], broken: BrokenJob) -> QueueReason | None:
    """The finding of these members' last split, if it was that this failure is a flake.

    Every few tries it is None all the same, in case a node or the base has turned bad since.
    """
    known = members[0].retested
    if not (known and known.flake) or any(member.retested != known for member in members):
        return None
    is_same = (known.flake.job, known.flake.tests) == (broken.job, broken.tests)
    return known if is_same and members[0].setbacks % _TRIES_FOR_A_SPLIT else None


def _objected(
    queue: MergeQueue, objections: Sequence[acts.Objection], act: acts.Act, now: float
) -> MergeQueue:
    """End the batch, and let each member that is objected to leave or wait."""
    if queue.batch:
        is_solved = objections[0].reason.cause is QueueCause.FAILURE
        for member in queue.members_of(queue.batch) if is_solved else ():  # the doubt is off the others
            queue = changes.updated(queue, replace(member, largest_batch=LARGEST_BATCH))
        pull = queue.member(objections[0].member).pull
        queue = changes.outdated(queue, f"#{pull} {'failed in' if is_solved else 'dropped out of'} its batch")
    for objection in objections:
        member, reason = queue.member(objection.member), objection.reason
        if objection.behind:
            member = replace(member, wait=QueueWait(reason, behind=objection.behind), retested=None)
        elif reason.cause is QueueCause.HELD_UP:
            pause_s = min(max(_SHORTEST_LOOK_S, (now - member.joined) / 10), _LONGEST_LOOK_S)
            member = replace(member, wait=QueueWait(reason, now + pause_s), retested=reason)
        elif reason.cause in (QueueCause.SETBACK, QueueCause.BASE):
            member = _set_back(member, reason, 1, _base_of(act), now)
        else:
            queue = changes.left(queue, member.key, reason, now)
            continue
        queue = changes.updated(queue, member)
    return queue


def _abandoned(queue: MergeQueue, reason: QueueReason, act: acts.Act, now: float) -> MergeQueue:
    """End the batch, with nobody known to be at fault."""
    assert not isinstance(act, acts.Rest)
    if reason.cause is QueueCause.OUTDATED:
        return changes.outdated(queue, reason.summary)
    members = [queue.member(each.key) for each in act.members]
    queue, size = changes.ended(queue), len(members)
    # A failure that did not come back is most often a rare flake, which another try gets past.
    is_first = reason.cause is QueueCause.UNREPRODUCED and not any(member.doubts for member in members)
    for member in members:
        if reason.cause in (QueueCause.SETBACK, QueueCause.FLAKE, QueueCause.BASE):
            member = _set_back(member, reason, size, _base_of(act), now)
        else:
            lone = member.lone_failures + (size == 1)
            member = replace(member, retested=reason, doubts=member.doubts + 1, lone_failures=lone)
            member = member if is_first else _halved(member, size)
        queue = changes.updated(queue, member)
        if member.lone_failures >= _MOST_LONE_FAILURES:
            queue = changes.left(queue, member.key, _after_lone_failures(reason), now)
    return queue


def _after_lone_failures(reason: QueueReason) -> QueueReason:
    """Why a member leaves that did not pass by itself. Noise is not its fault, so its gate stays as it is."""
    if reason.cause is QueueCause.NOISE:
        return replace(reason, summary=f"{reason.summary}, even with no other pull request in its batch")
    summary = f"it has failed twice with no other pull request in its batch: {reason.summary}"
    return replace(reason, cause=QueueCause.FAILURE, summary=summary)


def _set_back(member: QueueMember, reason: QueueReason, size: int, base: str, now: float) -> QueueMember:
    """The member after a failure that is not its own: it is tried again at once, later, or on demand."""
    member = replace(member, setbacks=member.setbacks + 1, retested=reason)
    has_tries = member.setbacks < _MOST_TRIES
    if reason.cause is QueueCause.BASE:
        member = _halved(member, size)  # one of them may fix the base, and another hide that by failing alike
        until = now + back_off_s(member.setbacks - 1, _BASE_PAUSE_S, _LONGEST_PAUSE_S)
        return replace(member, wait=QueueWait(reason, until if has_tries else None, base), retested=None)
    # A flake does not pass with time, and smaller batches only meet it more often.
    if member.setbacks < (_MOST_TRIES if reason.cause is QueueCause.FLAKE else _QUICK_TRIES):
        return member
    until = now + back_off_s(member.setbacks - _QUICK_TRIES, _FIRST_PAUSE_S, _LONGEST_PAUSE_S, factor=3)
    # One member may be what upsets the cluster, and must not keep the others waiting for ever.
    return replace(_halved(member, size), wait=QueueWait(reason, until if has_tries else None))


def _halved(member: QueueMember, size: int) -> QueueMember:
    return replace(member, largest_batch=min(member.largest_batch, (size + 1) // 2))


def _base_of(act: acts.Act) -> str:
    assert not isinstance(act, acts.Rest)
    return act.tip if isinstance(act, acts.Assemble) else act.batch.base


def _merged(queue: MergeQueue, batch: MergeBatch, merged: acts.Merged, now: float) -> MergeQueue:
    """Let the next member leave as merged. The batch goes on only if the branch has the expected tree."""
    link = batch.unmerged[0]
    batch = replace(batch, merged=(*batch.merged, merged.commit))
    reason = QueueReason(QueueCause.MERGED, "its batch passed")
    queue = changes.left(replace(queue, batch=batch), link.member, reason, now, batch)
    if merged.tree != link.tree:
        return changes.outdated(queue, f"the merge of #{link.pull} gave another tree", merged.commit)
    for member in queue.members:
        if (wait := member.wait) and link.member in wait.behind:
            behind = tuple(key for key in wait.behind if key != link.member)
            if behind or wait.reason.cause is QueueCause.STACKED:
                queue = changes.updated(
                    queue, replace(member, wait=replace(wait, behind=behind) if behind else None)
                )
            else:
                queue = changes.left(queue, member.key, wait.reason, now)
    return queue if batch.unmerged else changes.ended(queue)
