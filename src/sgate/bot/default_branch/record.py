"""Enters the results of a post-merge or scheduled run request in the default branch's histories."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.default_branch.drifts import drift_notices
from sgate.bot.default_branch.head import FIRST_HEAD
from sgate.bot.default_branch.history import BranchRun, advance, history_key, start_key, without_known
from sgate.bot.default_branch.results import job_results, start_result
from sgate.bot.default_branch.stored import BISECTIONS, FAILURES, HISTORIES
from sgate.bot.notices.send import notify
from sgate.model.bot import Followup
from sgate.model.default_branch import BranchFailure, BranchHistory, BranchPipeline, BranchPoint
from sgate.model.notice import Notice
from sgate.model.run import State
from sgate.store.bot import BotStore


def record_results(context: RepoContext, followup: Followup) -> None:
    """Record what an ended request's runs show, and schedule a task for each failure that this changes.

    The drifts that they found get their notices in the same transaction.
    """
    with context.reading() as store:
        request, first_head = store.requests.get(followup.request_id), store.marks.get(FIRST_HEAD) or ""
    runs: dict[str, BranchRun] = {}
    drifts: dict[str, Notice] = {}
    for result in request.results:
        pipeline = BranchPipeline(request.branch, result.path, schedule=request.command.selection.schedule)
        point = BranchPoint(request.head, request.id, result.run)
        if result.run or result.state is State.FAILED:
            start = start_result(has_started=bool(result.run))
            runs[start_key(pipeline)] = BranchRun(pipeline, point, start, error=result.error)
        if result.run and not (view := context.shared.store.runs.view(result.run)).run.damaged:
            pipeline = replace(pipeline, params=view.run.params)
            jobs = job_results(view, partial(context.shared.store.tests.statuses, result.run))
            guess = "" if pipeline.schedule else first_head
            runs[history_key(pipeline)] = BranchRun(pipeline, point, jobs, guess)
            drifts |= drift_notices(context, view.run)
    with context.writing() as store:
        for key, run in runs.items():
            _enter(context, store, key, run)
        for key, notice in drifts.items():
            notify(context, key, notice)
        store.followups.done(followup.key)


def _enter(context: RepoContext, store: BotStore, key: str, run: BranchRun) -> None:
    if run.pipeline.params:
        run = without_known(run, _failures_of(store, history_key(replace(run.pipeline, params={}))))
    history = store.records(HISTORIES).get(key) or BranchHistory(key)
    before = {each.key: each for each in _failures_of(store, key)}
    pinned = [each.key for each in before.values() if each.is_open and _suspects_a_commit(store, each)]
    history, failures = advance(history, list(before.values()), run, pinned)
    store.records(HISTORIES).save(key, history, live=False)
    for failure in failures:
        if failure != before.get(failure.key):
            store.records(FAILURES).save(failure.key, failure)
            context.schedule(tasks.SyncFailure(failure.key))


def _failures_of(store: BotStore, key: str) -> list[BranchFailure]:
    history = store.records(HISTORIES).get(key) or BranchHistory(key)
    return list(filter(None, map(store.records(FAILURES).get, history.failures)))


def _suspects_a_commit(store: BotStore, failure: BranchFailure) -> bool:
    bisection = store.records(BISECTIONS).get(failure.bisection)
    return bool(bisection and (bisection.culprit or not bisection.ended))
