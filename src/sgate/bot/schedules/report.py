"""Tells of schedules: a status for each one's run, and the news that a broken file keeps them from running.

Their statuses' names end in brackets, so none is that of a gate or a job.
"""

from __future__ import annotations

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.notices.send import notify
from sgate.bot.requests import gate
from sgate.model.bot import Message, RunRequest, Urgency
from sgate.model.forge import CommitStatus
from sgate.model.notice import Notice
from sgate.model.run import State
from sgate.model.schedule import Timetable
from sgate.model.trigger import TriggerKind
from sgate.store.bot import RecordKind

TIMETABLES = RecordKind("timetable", Timetable)
_DEFAULT_BRANCH_LANE = 0


def publish_scheduled(context: RepoContext, request: RunRequest, is_news: bool) -> None:
    """Queue the status of a schedule's request. Once that has ended, the schedule's next run may start."""
    if request.trigger is not TriggerKind.SCHEDULE or not request.prepared:
        return
    with context.reading() as store:
        table = store.records(TIMETABLES).get(request.pipelines[0])
    pipeline = table.pipeline if table else request.pipelines[0]
    name = f"sgate/{pipeline} (schedule {request.command.selection.schedule})"
    state, text, url = State.ERROR, " ".join(request.remarks), None
    for result in request.results:  # one, or none if the request was refused
        state, text = result.state, result.summary or result.error
        url = context.shared.links.run(result.run) if result.run else None
    if not url:
        log.warning("%s: %s did not start: %s", context.repo.name, name, text)
    status = CommitStatus(name, gate.STATUS_OF.get(state, "error"), text, url)
    urgency = Urgency.PENDING_GATE if request.live else Urgency.DECIDED_GATE
    context.status(request, status, urgency, rank=request.id, progress=not is_news)
    if not request.live:
        context.schedule(tasks.SyncDefaultBranch())


def report_file(context: RepoContext, branch: str, before: Timetable, table: Timetable) -> None:
    """Mark each tip at which schedules cannot run, and send a notice when that begins and when it ends."""
    if table.error:
        log.warning("%s: no schedule runs until %s is mended: %s", context.repo.name, branch, table.error)
        first_error = next(line for line in table.error.splitlines() if not line.endswith(" faults"))
        status = CommitStatus(f"sgate/{table.pipeline} (schedules)", "failure", first_error)
        message = Message(_DEFAULT_BRANCH_LANE, commit=table.tip, status=status)
        context.put(f"{table.tip} {status.context}", message, Urgency.DECIDED_GATE)
    # A post-merge run of the same commit brings this news already.
    if bool(table.error) != bool(before.error) and not context.repo.post_merge:
        title = f"the schedules of {table.path} on {branch} {'cannot run' if table.error else 'run again'}"
        text = table.error or f"The file loads at {table.tip[:10]}."
        with context.writing() as store:
            key = f"schedules-{store.marks.count('changes')}"
            notify(context, key, Notice(title, text, is_good=not table.error))
