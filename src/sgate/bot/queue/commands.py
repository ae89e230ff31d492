"""The ways into and out of a merge queue: `/bot merge`, `/bot kill`, and changes of a pull request.

They only add and mark members, as part of the caller's transaction. `advance` does the rest.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.queue import changes, records, standing
from sgate.bot.text.markdown import code
from sgate.bot.text.queue import queued_again
from sgate.model.bot import RunRequest
from sgate.model.forge import Pull, Role
from sgate.model.merge_queue import MergeQueue, QueueCause, QueueMember, QueueReason


def objection(context: RepoContext, pull: Pull, login: str) -> str | None:
    """Markdown that says why this user cannot queue the pull request; None if they can. It asks the forge."""
    if context.forge.role(login) < Role.WRITE:
        return (
            "`/bot merge` takes write access to the repository; the site's list is not enough. Ask a writer."
        )
    if pull.draft:
        return "This pull request is a draft. Mark it as ready, then comment `/bot merge` again."
    if context.forge.merge_rules(pull.base_branch).has_queue:
        return (
            f"{code(pull.base_branch)} has GitHub's own merge queue, which sgate answers. Add it to that one."
        )
    return None


def join(context: RepoContext, request: RunRequest, title: str, comment_id: int = 0) -> None:
    """Queue the head that a `/bot merge` vouches for. The request is not stored."""
    assert request.pull and request.by
    branch = request.base_branch
    member = QueueMember(
        request.key,
        request.pull,
        request.head,
        request.by,
        request.created,
        comment_id,
        request.branch,
        title,
        request.url,
        by_maintainer=request.by_maintainer,
        outsider=request.outsider,
    )
    with context.writing():
        earlier = changes.present(records.load(context, branch), member.pull)
        queue = records.change(context, branch, lambda queue: changes.joined(queue, member))
        if earlier:
            context.comment(member.key, member.pull, queued_again(queue, earlier, context.shared.links))
        context.schedule(tasks.AdvanceQueue(branch))


def kill(context: RepoContext, number: int, login: str) -> bool:
    """Take a pull request out of its queue, and return whether it was in one."""
    reason = QueueReason(QueueCause.WITHDRAWN, f"{code(login)} killed it")
    return _stop(context, number, lambda _member, _branch: reason)


def note_change(context: RepoContext, number: int, pull: Pull | None) -> None:
    """Take a pull request out of its queue if it is no longer what was queued. None says that it is gone."""
    _stop(context, number, partial(standing.withdrawal, pull=pull) if pull else lambda *_: standing.GONE)


def wake(context: RepoContext, branch: str | None = None) -> None:
    """Have the queues with work to do, or only that of one branch, look at their base branch."""
    for queue in records.live(context):
        if branch in (None, queue.branch):
            context.schedule(tasks.AdvanceQueue(queue.branch))


def _stop(context: RepoContext, number: int, why: Callable[[QueueMember, str], QueueReason | None]) -> bool:
    def marked(member: QueueMember, queue: MergeQueue) -> MergeQueue:
        return changes.updated(queue, member)

    with context.writing():
        for queue in records.live(context):
            if (member := changes.present(queue, number)) and (reason := why(member, queue.branch)):
                records.change(context, queue.branch, partial(marked, replace(member, stop_reason=reason)))
                context.schedule(tasks.AdvanceQueue(queue.branch))
                return True
    return False
