"""Keeps the gates on the members' heads in line with the queue.

A batch's pass turns a head's gate green only for the moment of its merge, and its own failure turns it red.
The queue says so with a run request that has ended, and empties that to take it back.
"""

from __future__ import annotations

from dataclasses import replace

from sgate.bot.context import RepoContext
from sgate.bot.requests import gate, lifecycle
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, Urgency, Verb
from sgate.model.forge import CommitStatus
from sgate.model.merge_queue import BatchPhase, MergeBatch, MergeQueue, QueueCause, QueueMember, QueueReason
from sgate.model.run import State
from sgate.model.trigger import TriggerKind
from sgate.protocol import steady

Results = tuple[PipelineResult, ...]
_TAKEN_BACK = "The merge queue has no result for this commit as it stands."


def results_by_member(queue: MergeQueue) -> dict[str, Results]:
    """What the queue says of each head that it knows, by the member's key. Pure."""
    said = {member.key: _failed(member.wait.reason) if member.wait else () for member in queue.members}
    for each in queue.departed:
        said[each.member.key] = _passed(each.batch) if each.batch else _failed(each.reason)
    if (batch := queue.batch) and batch.phase is BatchPhase.MERGING:
        said[batch.unmerged[0].member] = _passed(batch)
    return said


def _passed(batch: MergeBatch) -> Results:
    return tuple(
        replace(each, summary=f"Run {each.run} passed in the merge queue.") for each in batch.results
    )


def _failed(reason: QueueReason) -> Results:
    if reason.cause is not QueueCause.FAILURE or not reason.result:
        return ()
    summary = f"In the merge queue, {reason.summary.replace('`', '')}."
    return (replace(reason.result, state=State.FAILED, summary=summary, is_gating=True),)


def put_changes(context: RepoContext, before: MergeQueue, after: MergeQueue) -> None:
    """Queue the gates that differ between two states of a queue, as part of the caller's transaction."""
    old, new = results_by_member(before), results_by_member(after)
    for member in (*(each.member for each in after.departed), *after.members):
        if new[member.key] != old.get(member.key, ()):
            _put(context, after.branch, member, new[member.key])


def _put(context: RepoContext, branch: str, member: QueueMember, results: Results) -> None:
    with context.writing() as store:
        names: set[str] = set()
        for earlier in store.requests.on_commit(member.head):
            if earlier.key.startswith(f"{member.key}/"):
                names.update(map(gate.status_name, earlier.results))
                store.requests.save(replace(earlier, results=()), settled=True)
        key = f"{member.key}/{store.marks.count('changes')}"  # a new one, so that it is the newest
        request = store.requests.add(_request(key, branch, member, results))
        store.requests.save(request, settled=True)
        for name in names:  # a forge cannot delete a status. The head's own result, if any, replaces this
            context.status(request, CommitStatus(name, "pending", _TAKEN_BACK), Urgency.PENDING_GATE)
        lifecycle.put_gates(context, member.head)


def _request(key: str, branch: str, member: QueueMember, results: Results) -> RunRequest:
    request = RunRequest(key, BotCommand(Verb.MERGE), member.head, member.branch, steady.now())
    request = replace(request, base_branch=branch, by=member.by, outsider=member.outsider)
    return replace(request, trigger=TriggerKind.MERGE_QUEUE, prepared=True, results=results)


def after_pass(
    context: RepoContext, branch: str, member: QueueMember, results: Results
) -> list[CommitStatus]:
    """The gates that the member's head would have once these pipelines have passed in its batch."""
    passed = _request(
        "", branch, member, tuple(replace(each, state=State.PASSED, is_gating=True) for each in results)
    )
    with context.reading() as store:
        requests = [*store.requests.on_commit(member.head), passed]
        return gate.gates(requests, store.pulls.open_at(member.head), context.shared.links)


def send_now(context: RepoContext, head: str) -> None:
    """Set a head's gates without waiting for the outbox, since the forge looks at them when it merges."""
    with context.reading() as store:
        statuses = gate.gates(store.requests.on_commit(head), store.pulls.open_at(head), context.shared.links)
    shown = {(each.context, each.state) for each in context.forge.statuses(head)}
    for status in statuses:
        if (status.context, status.state) not in shown:
            context.forge.set_status(head, status)
