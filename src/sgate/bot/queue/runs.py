"""Starts, follows and cancels the runs of a batch: those that test it, and the one that splits it."""

from __future__ import annotations

import time
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.default_branch.pulls import issue_links
from sgate.bot.queue import acts, findings
from sgate.bot.queue.source import BatchSource
from sgate.bot.requests import gate
from sgate.bot.requests.plan import trigger_name
from sgate.bot.requests.publish import views_of
from sgate.bot.text.markdown import paragraphs
from sgate.model.bisection import BisectRequest
from sgate.model.errors import InputError
from sgate.model.merge_queue import MergeBatch, QueueCause, QueueMember, QueueReason
from sgate.model.run import Run

_REUSED_FOR_S = 86400


def start(context: RepoContext, branch: str, act: acts.WorkOnBatch) -> acts.Outcome:
    """Start a run of each pipeline that has jobs for the batch."""
    batch, results = act.batch, []
    source = BatchSource(context, batch.key, branch, batch.base, act.members)
    for result in batch.results:
        _, options, plan = source.plan(result.path)
        if not plan or not plan.is_decisive:
            return acts.Abandoned(QueueReason(QueueCause.OUTDATED, "a pause or the site's settings changed"))
        options = replace(options, reuse_from=_own_pass(context, batch, act.members[-1], result.path))
        try:
            run = context.shared.server.start(options, plan)
        except InputError as error:
            return findings.of_refusal(batch, result, source.checkout.relative(error))
        context.log_info("run %d of %s starts on %s", run.id, run.pipeline, named(batch))
        results.append(replace(result, run=run.id))
    return acts.Started(tuple(results))


def follow(context: RepoContext, branch: str, batch: MergeBatch) -> acts.Outcome | None:
    """What the batch's runs have shown; None while that is open."""
    ids = [result.run or 0 for result in batch.results]
    for run_id in ids:
        context.has_ended(run_id, tasks.AdvanceQueue(branch))
    views = list(map(context.shared.store.runs.view, ids))
    return _with_issues(context, branch, findings.of_runs(batch, views, context.shared.links, time.time()))


def split(context: RepoContext, branch: str, act: acts.WorkOnBatch) -> acts.Outcome | None:
    """Start the bisection of a failed batch, or tell what it has shown; None while that is open."""
    batch, failure = act.batch, act.batch.failure
    assert failure and failure.broken and failure.reason.result
    undecided = acts.Abandoned(replace(failure.reason, cause=QueueCause.UNDECIDED))
    if batch.split:
        if not context.has_ended(batch.split, tasks.AdvanceQueue(branch)):
            return None
        bisection = context.shared.store.runs.find(batch.split).bisection
        if not (bisection and bisection.result):  # its driver crashed
            return undecided
        return _with_issues(context, branch, findings.of_split(batch, bisection, context.shared.links))
    for result in batch.results:  # the batch will not be merged, whatever they show
        context.shared.server.cancel(result.run or 0)
    source = BatchSource(context, batch.key, branch, batch.base, act.members)
    _, options, plan = source.plan(failure.reason.result.path)
    if not plan:
        return undecided
    commits = (batch.base, *(link.commit for link in batch.links))
    budget_s = context.repo.bisect_budget_s
    wanted = BisectRequest(
        commits[0], commits[-1], (failure.broken,), budget_s=budget_s, steady=failure.steady, commits=commits
    )
    trigger = replace(options.trigger, request=_split_name(context, batch))
    try:
        run = context.shared.server.start(replace(options, trigger=trigger, bisect=wanted))
    except InputError as error:
        context.log_info("%s cannot be split: %s", named(batch), source.checkout.relative(error))
        return undecided
    context.log_info("run %d of %s starts to split %s", run.id, run.pipeline, named(batch))
    return acts.SplitStarted(run.id)


def clear_away(context: RepoContext, branch: str, batch: MergeBatch) -> bool:
    """Cancel an ended batch's runs, and remove its checkout once they have ended. Returns whether it has.

    The runs are found by their names, since a kill may have kept them from being recorded.
    """
    names = [trigger_name(context, batch.key, result.path) for result in batch.results]
    found = map(context.shared.store.runs.asked_by, (*names, _split_name(context, batch)))
    live = [run.id for run in found if run and not context.has_ended(run.id, tasks.AdvanceQueue(branch))]
    for run_id in live:
        context.shared.server.cancel(run_id)
    if not live:
        context.mirror.remove(batch.key)
    return not live


def has_failed_alone(context: RepoContext, member: QueueMember) -> bool:
    """Whether the latest `/bot run` of the member's head failed, in a way that may be its own fault."""
    with context.reading() as store:
        own = [each for each in store.requests.of_pull(member.pull) if each.tests_defaults]
    views = views_of(context, own[-1]).values() if own and own[-1].head == member.head else ()
    return any(findings.is_suspect(job, is_edited=False) for view in views for job in view.own_jobs)


def named(batch: MergeBatch) -> str:
    """The batch, for the log."""
    return f"the batch {', '.join(f'#{link.pull}' for link in batch.links)}"


def _split_name(context: RepoContext, batch: MergeBatch) -> str:
    return f"{context.key} {batch.key}-split"


def _with_issues(context: RepoContext, branch: str, outcome: acts.Outcome | None) -> acts.Outcome | None:
    """The outcome, with links to the base branch's issues if it is that the base fails too."""
    if not isinstance(outcome, acts.Abandoned) or outcome.reason.cause is not QueueCause.BASE:
        return outcome
    reason, result = outcome.reason, outcome.reason.result
    assert result and result.run
    with context.reading() as store:
        by_job = issue_links(store, branch, result.path, context.shared.store.runs.view(result.run))
    links = dict.fromkeys(link for each in by_job.values() for link in each)
    return acts.Abandoned(replace(reason, details=paragraphs(*links, reason.details)))


def _own_pass(context: RepoContext, batch: MergeBatch, member: QueueMember, path: str) -> int | None:
    """The member's latest run of the pipeline, if that has just passed on the very commit of the batch."""
    with context.reading() as store:
        requests = [each for each in store.requests.of_pull(member.pull) if each.runs_tests]
    results = [(each, result) for each in requests for result in each.results if result.path == path]
    if member.outsider or not results or results[-1][0].outsider or not gate.is_full_pass(*results[-1]):
        return None
    run: Run = context.shared.store.runs.find(results[-1][1].run)
    is_same = run.revision.tested == batch.links[-1].commit and run.revision.base == batch.base
    return run.id if is_same and time.time() < run.created + _REUSED_FOR_S else None
