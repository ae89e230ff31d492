"""Receives webhooks: checks the signature, stores what only a webhook can tell, and schedules tasks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.inbox import receive_new
from sgate.bot.intake.sync_pull import differs
from sgate.bot.queue import commands as queue
from sgate.forge.webhooks import is_signed, read_event, webhook_repo
from sgate.model.forge import (
    ActionsEvent,
    CommentEvent,
    Event,
    MergeGroupEvent,
    PullEvent,
    PushEvent,
    ReviewEvent,
    StatusEvent,
)


def deliver(contexts: Sequence[RepoContext], headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
    """Take one webhook, and return the HTTP status and text of the response.

    A sender without a secret gets the same response whether or not the bot serves the repository.
    """
    name = (webhook_repo(body) or "").lower()
    signed = [
        context
        for context in contexts
        if (variable := context.repo.webhook_secret_env) and is_signed(headers, body, os.environ[variable])
    ]
    named = [context for context in signed if context.repo.name.lower() == name]
    if not named and (not signed or any(context.repo.name.lower() == name for context in contexts)):
        log.warning("A webhook for %r was refused: no secret of that repository signed it.", name[:200])
        return 401, "The signature is missing or wrong."
    if not named or not (event := read_event(headers, body)):
        return 200, "Ignored."
    for context in named:
        _take(context, event)
    return 200, "Accepted."


def _take(context: RepoContext, event: Event) -> None:
    if isinstance(event, CommentEvent):
        receive_new(context, event.comment)
    elif isinstance(event, PullEvent):
        _pull_changed(context, event)
    elif isinstance(event, ReviewEvent):
        context.schedule(tasks.SyncLabel(event.number))
    elif isinstance(event, MergeGroupEvent) and context.repo.pipelines:
        context.schedule(tasks.SyncMergeGroups(is_announced=True))
    elif isinstance(event, StatusEvent | ActionsEvent):
        context.schedule(tasks.TriageExternalCi(event))
    elif isinstance(event, PushEvent):
        queue.wake(context, event.branch)
        if event.default_branch and context.repo.pipelines:
            context.schedule(tasks.SyncDefaultBranch())


def _pull_changed(context: RepoContext, event: PullEvent) -> None:
    number = event.pull.number
    if event.action == "pushed":
        with context.writing() as store:
            store.pulls.add_pusher(number, event.sender)
    with context.reading() as store:
        if differs(store.pulls.get(number), event.pull):
            context.schedule(tasks.SyncPull(number))
    context.schedule(tasks.SyncLabel(number))
