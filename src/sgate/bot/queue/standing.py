"""Asks the forge whether a member is still what was vouched for, and whether it could be merged."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.bot.context import RepoContext
from sgate.bot.queue import gates
from sgate.bot.queue.acts import Objection
from sgate.bot.requests.gate import status_name
from sgate.bot.text.markdown import code
from sgate.forge.errors import MissingError
from sgate.model.forge import Pull
from sgate.model.merge_queue import QueueCause, QueueMember, QueueReason

GONE = QueueReason(QueueCause.WITHDRAWN, "the pull request is gone")


def withdrawal(member: QueueMember, branch: str, pull: Pull) -> QueueReason | None:
    """Why the member must leave the queue of `branch`, if its pull request is no longer what was queued."""
    if not pull.open:
        why = f"the pull request was {'merged from outside the queue' if pull.merged else 'closed'}"
    elif pull.head != member.head:
        why = f"a new push, `{pull.head[:10]}`, replaced the commit that was queued"
    elif pull.base_branch != branch:
        why = f"the base branch became {code(pull.base_branch)}"
    elif pull.draft:
        why = "the pull request became a draft"
    else:
        return None
    return QueueReason(QueueCause.WITHDRAWN, why)


def objections(
    context: RepoContext, branch: str, members: Sequence[QueueMember], results: gates.Results
) -> tuple[Objection, ...]:
    """What would keep these members from being merged, even if the pipelines of `results` pass."""
    reasons = ((member, _reason(context, branch, member, results)) for member in members)
    return tuple(Objection(member.key, reason) for member, reason in reasons if reason)


def _reason(
    context: RepoContext, branch: str, member: QueueMember, results: gates.Results
) -> QueueReason | None:
    try:
        pull = context.forge.pull(member.pull)
    except MissingError:
        return GONE
    if reason := withdrawal(member, branch, pull):
        return reason
    names = list(map(status_name, results))
    for status in gates.after_pass(context, branch, member, results):
        if status.context in names and status.state != "success":
            why = f"its head also heads a pull request to another branch: {code(status.description)}"
            return QueueReason(QueueCause.REFUSED, why)
    obstacles = context.forge.obstacles(pull, member.by, names)
    if lasting := [obstacle for obstacle in obstacles if not obstacle.waits]:
        return refusal(*(obstacle.reason for obstacle in lasting))
    if obstacles:
        return QueueReason(
            QueueCause.HELD_UP, f"the forge would not merge it yet: {code(obstacles[0].reason)}"
        )
    return None


def refusal(*reasons: str) -> QueueReason:
    return QueueReason(QueueCause.REFUSED, f"the forge would not merge it: {'; '.join(map(code, reasons))}")
