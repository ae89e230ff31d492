"""Reads the schedules at the default branch's tip, and requests a run for each that is due."""

from __future__ import annotations

import re
import time
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.requests import lifecycle
from sgate.bot.requests.checkout import Checkout
from sgate.bot.schedules.report import TIMETABLES, report_file
from sgate.bot.schedules.timers import advanced, due_at, timers_for
from sgate.model.bot import BotCommand, RunRequest, Verb
from sgate.model.errors import InputError
from sgate.model.job import Selection
from sgate.model.schedule import Timetable
from sgate.model.trigger import TriggerKind
from sgate.pipeline.load import parse_pipeline
from sgate.pipeline.names import pipeline_name
from sgate.protocol import steady

_CHECKOUT = "schedules"
_DECLARES_SCHEDULES = re.compile(r"^\W*(schedules?|cron)\W*:", re.MULTILINE)


def sync_schedules(context: RepoContext, branch: str, tip: str, asked: float) -> None:
    """Request the runs that are due at this tip, and have the branch looked at again when the next one is.

    It fetches only if the tip has moved, and then takes any fetch that began after `asked`.
    """
    with context.reading() as store:
        known = {path: store.records(TIMETABLES).get(path) for path in context.repo.pipelines}
    if stale := {path: table for path, table in known.items() if not table or table.tip != tip}:
        _read_all(context, branch, tip, asked, stale)
    with context.writing() as store:
        for table in filter(None, map(store.records(TIMETABLES).get, known)):
            if not table.error and (started := _start_due(context, branch, table)) != table:
                store.records(TIMETABLES).save(table.path, started)


def _read_all(
    context: RepoContext, branch: str, tip: str, asked: float, stale: dict[str, Timetable | None]
) -> None:
    seen = time.time()  # before the fetch, which may outlast a new schedule's first time
    with context.mirror.temporary_checkout(_CHECKOUT, tip, branch, asked) as checkout:
        for path, before in stale.items():
            before = before or Timetable(path, pipeline_name(None, checkout.root / path))
            table = _read(context, checkout, replace(before, tip=tip, error=""), seen)
            with context.writing() as store:
                store.records(TIMETABLES).save(path, table)
                report_file(context, branch, before, table)


def _read(context: RepoContext, checkout: Checkout, table: Timetable, now: float) -> Timetable:
    """The timetable as its file now has it. A broken file keeps its timers, so that it misses no time."""
    if (text := checkout.read(table.tip, table.path)) is None:
        fix = "Restore it, or take it out of the site file's `pipelines`."
        return replace(table, error=f"{table.path}: no such file. {fix}") if table.timers else table
    try:
        pipeline = parse_pipeline(text, checkout.root / table.path)
    except InputError as error:
        if table.timers or _DECLARES_SCHEDULES.search(text):
            return replace(table, error=checkout.relative(error))
        context.log_info("%s does not load at %s", table.path, table.tip[:10])
        return table
    return replace(table, pipeline=pipeline.name, timers=timers_for(pipeline.schedules, table.timers, now))


def _start_due(context: RepoContext, branch: str, table: Timetable) -> Timetable:
    """Add a run request for each timer that is due. It is one transaction with saving the result."""
    timers, now = [], time.time()
    with context.writing() as store:
        own = (each for each in store.requests.unsettled() if each.pipelines == (table.path,) and each.live)
        running = {each.command.selection.schedule for each in own if each.trigger is TriggerKind.SCHEDULE}
        for old in table.timers:
            timer, starts = advanced(old, now, old.schedule in running)
            timers.append(timer)
            if starts:
                context.log_info("the schedule %s of %s is due", timer.schedule, table.path)
                command = BotCommand(Verb.RUN, selection=Selection(schedule=timer.schedule), reuse=False)
                key = f"schedule-{store.marks.count('changes')}"
                request = RunRequest(key, command, table.tip, branch, steady.now())
                lifecycle.add(
                    context, replace(request, trigger=TriggerKind.SCHEDULE, pipelines=(table.path,))
                )
            if (wait_s := due_at(timer) - now) > 0:  # else the end of its run brings this task back
                context.schedule(tasks.SyncDefaultBranch(), wait_s)
    return replace(table, timers=tuple(timers))
