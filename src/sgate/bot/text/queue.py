"""The one comment of a merge queue's member: its position, what it waits for, and in the end why it left."""

from __future__ import annotations

import time
from collections.abc import Iterable

from sgate.bot.text.markdown import code, paragraphs
from sgate.model.merge_queue import (
    BatchPhase,
    MergeBatch,
    MergeQueue,
    QueueCause,
    QueueDeparture,
    QueueMember,
    QueueWait,
)
from sgate.report.links import PageLinks

_AGAIN = "comment `/bot merge` again"
_CURES = {
    QueueCause.CONFLICT: f"Merge the base branch into it, resolve the conflict, and {_AGAIN}.",
    QueueCause.FAILURE: f"Merge the base branch into it to see the failure, push a fix, and {_AGAIN}.",
    QueueCause.NOISE: f"It is not blamed. Give the benchmark more `budget` or less noise, and {_AGAIN}.",
    QueueCause.REFUSED: f"Once that is settled, {_AGAIN}.",
}


def member_comment(queue: MergeQueue, member: QueueMember, links: PageLinks) -> str:
    """The comment of a member, as the queue now stands."""
    batch = queue.batch if queue.batch and member in queue.members_of(queue.batch) else None
    if batch and batch.phase in (BatchPhase.CHECKING, BatchPhase.MERGING):  # no position: each merge moves it
        return f"**Merging** {_commit(member)}, from {_link(queue, links)}. {_licence(batch, links)}"
    position = queue.members.index(member) + 1
    opening = f"**Queued** at position {position} in {_link(queue, links)}: {_commit(member)}."
    retested = member.retested
    if member.wait:
        return paragraphs(opening, _waiting(queue, member.wait), member.wait.reason.details)
    if retested and retested.cause is QueueCause.HELD_UP:  # it is only being looked at again
        return paragraphs(opening, _waiting(queue, QueueWait(retested)))
    again = f"It is tested again, because {retested.summary}." if retested else None
    return paragraphs(opening, _testing(batch, links) if batch else None, again)


def departure_comment(queue: MergeQueue, departure: QueueDeparture, links: PageLinks) -> str:
    """The last state of the comment."""
    member, reason, batch = departure.member, departure.reason, departure.batch
    if not batch:
        opening = (
            f"**Left {_link(queue, links)}**, because {reason.summary}. This concerns {_commit(member)}."
        )
        return paragraphs(opening, reason.details, _CURES.get(reason.cause))
    opening = f"**Merged** {_commit(member)}, from {_link(queue, links)}, as {batch.expected_tip}."
    untested = departure.untested_tip and (
        f"**{code(queue.branch)} is left on a tree that was not tested**, at {departure.untested_tip}, since "
        "the batch could not be merged as it had passed. If it is the default branch, a run of it follows."
    )
    return paragraphs(f"{opening} {_licence(batch, links)}", untested)


def queued_again(queue: MergeQueue, earlier: QueueMember, links: PageLinks) -> str:
    """The answer to `/bot merge` for a pull request that was in the queue already."""
    tried = " It stops waiting, and is tried again." if earlier.wait and not earlier.wait.behind else ""
    return f"This is in {_link(queue, links)} already, and its earlier comment follows it.{tried}"


def _link(queue: MergeQueue, links: PageLinks) -> str:
    page = links.page("queue", repo=queue.repo, branch=queue.branch)
    return f"[the merge queue]({page}) of {code(queue.branch)}"


def _commit(member: QueueMember) -> str:
    return f"commit {member.head}, asked for by {code(member.by)}"


def _numbers(pulls: Iterable[int]) -> str:
    return ", ".join(f"#{number}" for number in pulls)


def _runs(batch: MergeBatch, links: PageLinks) -> str:
    return ", ".join(f"[run {each.run}]({links.run(each.run)})" for each in batch.results if each.run)


def _company(batch: MergeBatch) -> str:
    """Says how many the batch has, and not which: each mention would show on all those pull requests."""
    batched = f", in a batch of {len(batch.links)}" * (len(batch.links) > 1)
    return f"on top of {batch.base[:10]}{batched}"


def _licence(batch: MergeBatch, links: PageLinks) -> str:
    if not batch.results:
        return "It selects no job, and a maintainer has passed it."
    return f"It passed {_company(batch)}: {_runs(batch, links)}."


def _testing(batch: MergeBatch, links: PageLinks) -> str | None:
    if batch.phase is BatchPhase.TESTING:
        return f"It is being tested {_company(batch)}: {_runs(batch, links)}."
    if batch.split:
        return f"Its batch did not pass. [Run {batch.split}]({links.run(batch.split)}) is finding out why."
    return None


def _waiting(queue: MergeQueue, wait: QueueWait) -> str:
    opening, cause = f"**It waits**, because {wait.reason.summary}.", wait.reason.cause
    if wait.behind:
        ahead = _numbers(member.pull for member in queue.members if member.key in wait.behind)
        if cause is QueueCause.STACKED:
            return f"{opening} Its turn comes after {ahead}."
        return (
            f"{opening} It leaves the queue once those ahead are merged. If one is not, it gets another turn."
        )
    if cause is QueueCause.HELD_UP:
        return f"{opening} It goes on by itself when that is over."
    times = [time.strftime("at %Y-%m-%d %H:%M UTC", time.gmtime(wait.until))] if wait.until else []
    times += ["when the base branch moves"] * bool(wait.tip)
    fix = " A fix for the base branch can be queued meanwhile, and goes first." * (cause is QueueCause.BASE)
    return f"{opening} It is tried again {', '.join(times)}{', or ' * bool(times)}if you {_AGAIN}.{fix}"
