"""Brings an order's comment, statuses and checks in line with its runs."""

from __future__ import annotations

import re
import time
from dataclasses import replace

from sgate.bot.context import RepoContext
from sgate.bot.requests import gate, lifecycle
from sgate.bot.text.request import order_comment, part_markdown
from sgate.bot.text.run import failed_alike
from sgate.bot.text.statuses import job_summary, run_summary
from sgate.forge.api import COMMENT_LIMIT
from sgate.model.bot import Followup, FollowupKind, Message, PipelineResult, RunRequest, Urgency
from sgate.model.forge import Annotation, CheckRun, CommitStatus
from sgate.model.run import RunView, State

_PLACE = re.compile(r"(?!/|\.\./)(?P<path>.+?):(?P<line>[1-9][0-9]{0,8})(:[0-9]+)?")


def report(watch: RepoContext, order_id: int) -> None:
    with watch.reading() as memory:
        seen = memory.orders.get(order_id)
    if not seen.prepared and not seen.delay:
        return
    for part in seen.parts:  # before reading the runs, so that no change falls in between
        if part.run and not part.state.ended:
            watch.shared.orders_by_run[part.run] = watch, order_id
    views = views_of(watch, seen)
    for view in views.values():
        if seen.stop and (not view.run.state.ended or view.run.debug_job):
            watch.shared.service.cancel(view.run.id)
    with watch.writing() as memory:
        if (before := memory.orders.get(order_id)) != seen:
            return  # whoever changed it has asked for another report
        order = replace(before, parts=tuple(_updated(part, views.get(part.path)) for part in before.parts))
        if order != before or not order.live:
            memory.orders.save(order, settled=not order.live)
        _publish(watch, order, views, is_news=order != before or not order.live)
        if not order.live:
            watch.add_chore(
                Followup(FollowupKind.AFTERMATH, f"after-{order.key}", order.commit, order=order.id)
            )
    for part, old in zip(order.parts, before.parts, strict=True):
        if part.state.ended and not old.state.ended:
            watch.say("%s", part.summary)
            watch.shared.orders_by_run.pop(part.run or 0, None)


def views_of(watch: RepoContext, order: RunRequest) -> dict[str, RunView]:
    runs = watch.shared.store.runs
    return {part.path: runs.view(part.run) for part in order.parts if part.run and order.tests}


def _updated(part: PipelineResult, view: RunView | None) -> PipelineResult:
    return replace(part, state=view.run.state, summary=run_summary(view, part)) if view else part


def _publish(watch: RepoContext, order: RunRequest, views: dict[str, RunView], is_news: bool) -> None:
    if order.pull:
        text = order_comment(order, views, watch.shared.links, time.time())
        watch.comment(order.key, order.pull, text, progress=not is_news)
    for part in order.parts:
        if view := views.get(part.path):
            _put_jobs(watch, order, part, view)
            if watch.forge.can_check:
                _put_check(watch, order, part, view)
    lifecycle.put_gates(watch, order.commit)


def _put_jobs(watch: RepoContext, order: RunRequest, part: PipelineResult, view: RunView) -> None:
    for job in view.own_jobs:
        if job.name in part.selected:
            state, url = gate.STATUS_OF.get(job.state, "error"), watch.shared.links.job(view.run.id, job.name)
            status = CommitStatus(f"{gate.context(part)}/{job.name}", state, job_summary(view, job), url)
            watch.status(order, status, Urgency.JOB, rank=order.id)


def _put_check(watch: RepoContext, order: RunRequest, part: PipelineResult, view: RunView) -> None:
    """Its name is not the gate's, since a required check is met by a check run of that name too."""
    run, links = view.run, watch.shared.links
    check = CheckRun(
        f"{gate.context(part)} (report)", f"run-{run.id}", part.summary, part.summary, url=links.run(run.id)
    )
    if run.state.ended:
        passed = "success" if gate.is_full_pass(order, part) else "neutral"
        check = replace(
            check,
            summary=part_markdown(order, part, view, links, time.time(), COMMENT_LIMIT // 2),
            conclusion={State.PASSED: passed, State.CANCELLED: "cancelled"}.get(run.state, "failure"),
            annotations=_annotations(view),
        )
    else:
        check = replace(check, summary=f"[Run {run.id}]({links.run(run.id)}) is running.")
    message = Message(order.lane, commit=order.commit, check=check)
    watch.put(f"check of run {run.id}", message, Urgency.CHECK)


def _annotations(view: RunView) -> tuple[Annotation, ...]:
    found = []
    for jobs in failed_alike(view):
        verdict = jobs[0].verdict
        assert verdict
        if not verdict.category.blames_cluster and (place := _PLACE.fullmatch(verdict.file or "")):
            level = "failure" if jobs[0].state is State.FAILED else "warning"
            title = f"{jobs[0].name}: {verdict.category.value}"
            found.append(Annotation(place["path"], int(place["line"]), verdict.summary, title, level))
    return tuple(found)
