"""Has the forge merge a batch that has passed, one member after the other."""

from __future__ import annotations

from sgate.bot.context import RepoContext
from sgate.bot.queue import acts, gates, standing
from sgate.bot.queue.decide import BASE_MOVED
from sgate.bot.text.markdown import code
from sgate.forge.errors import MissingError, RefusedError
from sgate.model.forge import MergeOutcome, MergeResult
from sgate.model.merge_queue import QueueCause, QueueReason
from sgate.protocol import steady


def check(context: RepoContext, branch: str, act: acts.WorkOnBatch) -> acts.Outcome | None:
    """Ask about every member before the first merge, since a later refusal leaves an untested tree.

    None while the forge only waits for something, and has not had time enough.
    """
    if len(act.members) > 1 and context.forge.merge_rules(branch).up_to_date:
        return acts.Abandoned(QueueReason(QueueCause.OUTDATED, "the branch's protection changed"))
    objections = standing.objections(context, branch, act.members, act.batch.results)
    if not objections:
        return acts.Checked()
    may_pass = all(each.reason.cause is QueueCause.HELD_UP for each in objections)
    return None if may_pass and not act.is_overdue else acts.Objected(objections)


def merge_next(context: RepoContext, branch: str, act: acts.WorkOnBatch) -> acts.Outcome | None:
    """Merge the batch's next member, or find that it is merged already. None if the forge needs a moment."""
    member = act.members[0]

    def objected(reason: QueueReason) -> acts.Objected:
        return acts.Objected((acts.Objection(member.key, reason),))

    try:
        pull = context.forge.pull(member.pull)
    except MissingError:
        return objected(standing.GONE)
    if pull.merged and (pull.head, pull.base_branch) == (member.head, branch):
        return _merged(context, branch, pull.merge_commit)
    if reason := standing.withdrawal(member, branch, pull):
        return objected(reason)
    if stopped := [acts.Objection(each.key, each.stop_reason) for each in act.members if each.stop_reason]:
        return acts.Objected(tuple(stopped))
    try:
        gates.send_now(context, member.head)
        result = context.forge.merge(pull, act.batch.expected_tip)
    except RefusedError as error:
        result = MergeResult(MergeOutcome.REFUSED, str(error))
    match result.outcome:
        case MergeOutcome.MERGED:
            return _merged(context, branch, result.commit)
        case MergeOutcome.BASE_MOVED:
            return _moved(context, branch, act)
        case MergeOutcome.REFUSED:
            return objected(standing.refusal(result.reason))
        case _ if act.is_overdue:
            return objected(
                QueueReason(QueueCause.SETBACK, f"the forge put its merge off: {code(result.reason)}")
            )
    return None  # if the head has moved, the next look at the pull request tells how


def _merged(context: RepoContext, branch: str, commit: str) -> acts.Merged:
    context.mirror.tip(branch, steady.now())
    return acts.Merged(commit, context.mirror.tree_of(commit) or "")


def _moved(context: RepoContext, branch: str, act: acts.WorkOnBatch) -> acts.Outcome | None:
    """Tell a move of the base by someone else from a merge of ours that the forge does not show yet."""
    tip = context.mirror.tip(branch, steady.now())
    is_ours = tip == act.batch.expected_tip or context.mirror.tree_of(tip) == act.batch.unmerged[0].tree
    return (
        None
        if is_ours and not act.is_overdue
        else acts.Abandoned(QueueReason(QueueCause.OUTDATED, BASE_MOVED))
    )
