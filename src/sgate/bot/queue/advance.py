"""The task that drives a merge queue: it decides, stores, acts, and stores what came of that."""

from __future__ import annotations

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.queue import acts, changes, merging, outcomes, records, runs
from sgate.bot.queue.assemble import assemble
from sgate.bot.queue.decide import decide
from sgate.bot.requests import lifecycle
from sgate.bot.text.markdown import code, error_block
from sgate.forge.errors import MissingError, UnavailableError
from sgate.model.bot import BotCommand, RunRequest, Verb
from sgate.model.errors import SgateError
from sgate.model.merge_queue import BatchPhase, MergeBatch, MergeQueue, QueueCause, QueueReason
from sgate.model.trigger import TriggerKind
from sgate.protocol import steady

_FORGE_PAUSE_S = 1  # while the forge makes up its mind


def advance(context: RepoContext, branch: str) -> None:
    """Take one step, and schedule the next. Polls, pushes, commands and the ends of runs schedule it too.

    Only this task changes the batch or removes a member, so an act's outcome still fits the queue.
    """
    task = tasks.AdvanceQueue(branch)
    if not _clear_away(context, branch).members:
        return
    try:
        tip = context.forge.branch_head(branch)
    except MissingError:
        records.change(context, branch, _without_branch)
        context.schedule(task)
        return
    with context.writing():
        decided, act = decide(records.load(context, branch), tip, steady.now())
        records.change(context, branch, lambda _: decided)
    if decided.spent:
        _clear_away(context, branch)
    if isinstance(act, acts.Rest):
        if act.until:
            context.schedule(task, act.until - steady.now())
    elif outcome := _do(context, branch, act):
        records.change(context, branch, lambda queue: outcomes.enter(queue, act, outcome, steady.now()))
        context.schedule(task)
    elif decided.batch and decided.batch.phase in (BatchPhase.CHECKING, BatchPhase.MERGING):
        context.schedule(task, _FORGE_PAUSE_S + (steady.now() - decided.batch.since) / 10)


def _do(context: RepoContext, branch: str, act: acts.Assemble | acts.WorkOnBatch) -> acts.Outcome | None:
    """Do an act. An error is a setback, so that it is said and holds up nobody for ever.

    But it raises, for a retry, in an outage of the forge and when a merge may have taken effect.
    """
    if isinstance(act, acts.WorkOnBatch) and act.batch.phase is BatchPhase.MERGING:
        return merging.merge_next(context, branch, act)
    try:
        if isinstance(act, acts.Assemble):
            return assemble(context, branch, act)
        match act.batch.phase:
            case BatchPhase.STARTING:
                return runs.start(context, branch, act)
            case BatchPhase.TESTING:
                return runs.follow(context, branch, act.batch)
            case BatchPhase.SPLITTING:
                return runs.split(context, branch, act)
        return merging.check(context, branch, act)
    except UnavailableError:
        raise
    except Exception as error:
        is_expected = isinstance(error, SgateError)
        log.warning(
            "%s: the merge queue of %s: %s", context.repo.name, branch, error, exc_info=not is_expected
        )
        details = error_block(str(error)) if is_expected else "sgate's log has the details."
        return acts.Abandoned(QueueReason(QueueCause.SETBACK, "sgate met an error with its batch", details))


def _clear_away(context: RepoContext, branch: str) -> MergeQueue:
    """Clear away the batches that have ended, and return the queue."""
    for batch in records.load(context, branch).spent:
        if runs.clear_away(context, branch, batch):
            _forget(context, branch, batch)
    return records.load(context, branch)


def _forget(context: RepoContext, branch: str, batch: MergeBatch) -> None:
    """Forget a batch. If it left the default branch on an untested tree, have that tested."""
    repo, tip = context.repo, batch.untested_tip
    needs_run = tip and not repo.post_merge and branch == context.forge.default_branch()
    with context.writing():
        records.change(context, branch, lambda queue: changes.forgotten(queue, batch.key))
        if tip and needs_run:
            key, command = f"{batch.key}-untested", BotCommand(Verb.RUN)
            lifecycle.add(
                context, RunRequest(key, command, tip, branch, steady.now(), trigger=TriggerKind.MERGE)
            )
    if repo.post_merge and batch.phase is BatchPhase.MERGING:  # it has held the post-merge run back
        context.schedule(tasks.SyncDefaultBranch())


def _without_branch(queue: MergeQueue) -> MergeQueue:
    reason = QueueReason(QueueCause.WITHDRAWN, f"the branch {code(queue.branch)} is gone")
    queue = changes.ended(queue)
    for member in queue.members:
        queue = changes.left(queue, member.key, reason, steady.now())
    return queue
