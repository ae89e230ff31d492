"""Keeps a run request's comment, statuses and checks in line with its runs."""

from __future__ import annotations

import time
from dataclasses import replace

from sgate.bot.context import RepoContext
from sgate.bot.merge_groups.shared_loss import unless_shared
from sgate.bot.requests import gate, lifecycle
from sgate.bot.requests.annotations import annotations_of
from sgate.bot.schedules.report import publish_scheduled
from sgate.bot.text.request import group_comment, request_comment, result_markdown
from sgate.bot.text.run import failing_jobs, job_summary, run_summary
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.model.bot import Followup, FollowupKind, Message, PipelineResult, RunRequest, Urgency
from sgate.model.forge import Annotation, CheckRun, CommitStatus
from sgate.model.run import RunView, State
from sgate.model.trigger import TriggerKind
from sgate.report.run.attempts import Waits

_OF_DEFAULT_BRANCH = (TriggerKind.MERGE, TriggerKind.SCHEDULE)


def publish_request(context: RepoContext, request_id: int) -> None:
    """Copy the state of a request's runs into it, and queue what the forge should show.

    It also cancels the runs of a stopped request, and adds the last follow-up when all have ended.
    """
    with context.reading() as store:
        seen = store.requests.get(request_id)
    if not seen.prepared and not seen.fetch_error:
        return
    for result in seen.results:  # before reading the runs, so that no change falls in between
        if result.run and not result.state.ended:
            context.shared.requests_by_run[result.run] = context, request_id
    views = views_of(context, seen)
    has_checks = context.forge.can_check and gate.has_statuses(seen)
    ended = {path: view for path, view in views.items() if has_checks and view.run.state.ended}
    notes = {path: annotations_of(view, context.shared.home) for path, view in ended.items()}
    for view in views.values():
        if seen.stop_reason and (not view.run.state.ended or view.run.debug_job):
            context.shared.server.cancel(view.run.id)
    with context.writing() as store:
        if (before := store.requests.get(request_id)) != seen:
            return  # whoever changed it has scheduled this task again
        results = tuple(_updated(before, result, views.get(result.path)) for result in before.results)
        request = replace(before, results=results)
        if request != before or not request.live:
            store.requests.save(request, settled=not request.live)
        has_failures = [_note_failures(context, view) for view in views.values()]
        has_moved = any(map(_has_moved, before.results, results))
        is_news = has_moved or any(has_failures) or not request.live
        _put_comment(context, request, views, is_news)
        if gate.has_statuses(request):
            _put_statuses(context, request, views, notes, is_news)
        publish_scheduled(context, request, is_news)
        if not request.live:
            _add_followups(context, request)
    for result, old in zip(request.results, before.results, strict=True):
        if result.state.ended and not old.state.ended:
            context.log_info("%s", result.summary)
            context.shared.requests_by_run.pop(result.run or 0, None)


def _add_followups(context: RepoContext, request: RunRequest) -> None:
    kinds = {"record": FollowupKind.RECORD} if request.trigger in _OF_DEFAULT_BRANCH else {}
    for prefix, kind in {**kinds, "after": FollowupKind.EXPLAIN}.items():
        context.add_followup(Followup(kind, f"{prefix}-{request.key}", request.head, request_id=request.id))


def views_of(context: RepoContext, request: RunRequest) -> dict[str, RunView]:
    """The runs that a request has started, by the path of the pipeline."""
    runs, results = context.shared.store.runs, request.results if request.runs_tests else ()
    return {result.path: runs.view(result.run) for result in results if result.run}


def _updated(request: RunRequest, result: PipelineResult, view: RunView | None) -> PipelineResult:
    if not view:
        return result
    result = replace(result, state=view.run.state, summary=run_summary(view, result))
    # Elsewhere it is as a run that selects no job, which passes: a branch's commit has no merge to block.
    is_unearned = bool(request.pull) and result.is_gating and view.passed_on_allowance
    return unless_shared(request, replace(result, is_unearned=is_unearned), view)


def _has_moved(old: PipelineResult, new: PipelineResult) -> bool:
    """Whether a run has begun or ended."""
    return old.state is not new.state or bool(old.summary) != bool(new.summary)


def _note_failures(context: RepoContext, view: RunView) -> bool:
    """Record a run's failing jobs, and tell whether they call for an edit at once.

    The first failure does, and the first final verdict. Then only each doubling of their numbers does, so
    that hundreds of failures cost few requests.
    """
    if view.run.state.ended:
        context.shared.failures_by_run.pop(view.run.id, None)
        return False
    before = context.shared.failures_by_run.get(view.run.id, {})
    names = failing_jobs(view) | before.keys()
    known = {job.name: job.state.ended for job in view.jobs if job.name in names}
    context.shared.failures_by_run[view.run.id] = known
    counts = (len(before), len(known)), (sum(before.values()), sum(known.values()))
    return any(new.bit_length() > old.bit_length() for old, new in counts)


def _put_comment(context: RepoContext, request: RunRequest, views: dict[str, RunView], is_news: bool) -> None:
    links, is_group = context.shared.links, request.trigger is TriggerKind.MERGE_GROUP
    if request.pull:
        text = request_comment(request, views, links, time.time())
        context.comment(request.key, request.pull, text, progress=not is_news)
    elif is_group and (text := group_comment(request, views, links, time.time())):
        context.comment(request.key, request.members[-1].pull, text, progress=not is_news)


def _put_statuses(
    context: RepoContext,
    request: RunRequest,
    views: dict[str, RunView],
    notes: dict[str, tuple[Annotation, ...]],
    is_news: bool,
) -> None:
    for result in request.results:
        # Statuses and checks speak of the pipeline as the file defines it.
        if (view := views.get(result.path)) and not view.run.params:
            _put_jobs(context, request, result, view, is_news)
            if context.forge.can_check:
                _put_check(context, request, result, view, notes.get(result.path, ()), is_news)
    lifecycle.put_gates(context, request.head, () if is_news else [view.run.id for view in views.values()])


def _put_jobs(
    context: RepoContext, request: RunRequest, result: PipelineResult, view: RunView, is_news: bool
) -> None:
    waits = Waits(view, time.time())
    for job in view.own_jobs:
        if job.name in result.selected:
            name, state = f"{gate.status_name(result)}/{job.name}", gate.job_status(request, result, job)
            url = context.shared.links.job(view.run.id, job.name)
            status = CommitStatus(name, state, job_summary(view, job, waits), url)
            context.status(request, status, Urgency.JOB, rank=request.id, progress=not is_news)


def _put_check(
    context: RepoContext,
    request: RunRequest,
    result: PipelineResult,
    view: RunView,
    notes: tuple[Annotation, ...],
    is_news: bool,
) -> None:
    """Queue a run's check.

    Its name is not the gate's, since a required check is met by a check run of that name too.
    """
    run, links = view.run, context.shared.links
    name = f"{gate.status_name(result)} (report)"
    check = CheckRun(name, f"run-{run.id}", result.summary, result.summary, url=links.run(run.id))
    if run.state.ended:
        passed = "success" if gate.is_full_pass(request, result) else "neutral"
        check = replace(
            check,
            summary=result_markdown(request, result, view, links, time.time(), COMMENT_LIMIT // 2),
            conclusion={State.PASSED: passed, State.CANCELLED: "cancelled"}.get(run.state, "failure"),
            annotations=notes,
        )
    else:
        state = view.shown_run_state.value
        check = replace(check, summary=f"[Run {run.id}]({links.run(run.id)}) is {state}.")
    message = Message(request.lane, commit=request.head, check=check)
    context.put(f"check of run {run.id}", message, Urgency.CHECK, progress=not (is_news or run.state.ended))
