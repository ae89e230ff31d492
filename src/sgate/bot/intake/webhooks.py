"""Takes a delivery: stores what only it can tell, and says where to look."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.inbox import receive_new
from sgate.bot.intake.sync_pull import differs
from sgate.forge.api import is_signed, read_event, webhook_repo
from sgate.model.forge import CommentEvent, Event, PullEvent, PushEvent, ReviewEvent


def deliver(watches: Sequence[RepoContext], headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
    """A stranger gets the same answer whether or not the repository is watched."""
    name = (webhook_repo(body) or "").lower()
    signed = [
        watch
        for watch in watches
        if (variable := watch.repo.webhook_secret_env) and is_signed(headers, body, os.environ[variable])
    ]
    named = [watch for watch in signed if watch.repo.name.lower() == name]
    if not named and (not signed or any(watch.repo.name.lower() == name for watch in watches)):
        log.warning("A webhook for %r was refused: no secret of that repository signed it.", name[:200])
        return 401, "The signature is missing or wrong."
    if not named or not (event := read_event(headers, body)):
        return 200, "Ignored."
    for watch in named:
        _take(watch, event)
    return 200, "Accepted."


def _take(watch: RepoContext, event: Event) -> None:
    if isinstance(event, CommentEvent):
        receive_new(watch, event.comment)
    elif isinstance(event, PullEvent):
        _pull_changed(watch, event)
    elif isinstance(event, ReviewEvent):
        watch.schedule(tasks.SyncLabel(event.number))
    elif not isinstance(event, PushEvent):
        watch.schedule(tasks.TriageExternalCi(event))
    elif event.default_branch and watch.repo.post_merge and watch.repo.pipelines:
        watch.schedule(tasks.SyncDefaultBranch())


def _pull_changed(watch: RepoContext, event: PullEvent) -> None:
    number = event.pull.number
    if event.action == "pushed":
        with watch.writing() as memory:
            memory.pulls.add_pusher(number, event.sender)
    with watch.reading() as memory:
        if differs(memory.pulls.get(number), event.pull):
            watch.schedule(tasks.SyncPull(number))
    watch.schedule(tasks.SyncLabel(number))
