"""Reads and changes the stored merge queues. A change puts its comments and gates in the outbox at once."""

from __future__ import annotations

from collections.abc import Callable

from sgate.bot.context import RepoContext
from sgate.bot.queue import gates
from sgate.bot.text.queue import departure_comment, member_comment
from sgate.model.merge_queue import BatchPhase, MergeQueue
from sgate.store.merge_queues import MERGE_QUEUES


def load(context: RepoContext, branch: str) -> MergeQueue:
    with context.reading() as store:
        return store.records(MERGE_QUEUES).get(branch) or MergeQueue(context.repo.name, branch)


def live(context: RepoContext) -> list[MergeQueue]:
    """The repository's queues that have work to do."""
    with context.reading() as store:
        return store.records(MERGE_QUEUES).live()


def checkout_keys(context: RepoContext) -> set[str]:
    """The keys of the checkouts that the queues still need."""
    return {batch.key for queue in live(context) for batch in (queue.batch, *queue.spent) if batch}


def is_passing_through(context: RepoContext, branch: str, commit: str) -> bool:
    """Whether the branch is at this commit only on the way to the end of a batch, so that it needs no run."""
    queue = load(context, branch)
    if queue.batch and queue.batch.phase is BatchPhase.MERGING:
        return True
    return any(each.batch and commit in each.batch.merged[:-1] for each in queue.departed)


def change(context: RepoContext, branch: str, how: Callable[[MergeQueue], MergeQueue]) -> MergeQueue:
    """Store what the pure function `how` makes of a queue, and return that."""
    with context.writing() as store:
        before = load(context, branch)
        if (after := how(before)) != before:
            store.records(MERGE_QUEUES).save(branch, after, after.live)
            _put_comments(context, before, after)
            gates.put_changes(context, before, after)
    return after


def _put_comments(context: RepoContext, before: MergeQueue, after: MergeQueue) -> None:
    links, waits = context.shared.links, {member.key: member.wait for member in before.members}
    for member in after.members:
        is_progress = member.key in waits and member.wait == waits[member.key]
        context.comment(member.key, member.pull, member_comment(after, member, links), progress=is_progress)
    for each in after.departed:
        if each not in before.departed:
            context.comment(each.member.key, each.member.pull, departure_comment(after, each, links))
            if each.member.key in waits:
                how = "is merged" if each.batch else f"leaves the merge queue: {each.reason.summary}"
                context.log_info("#%d %s", each.member.pull, how)
