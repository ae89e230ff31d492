"""Requests a post-merge run for each new head of the default branch."""

from __future__ import annotations

from sgate.bot.context import RepoContext
from sgate.bot.requests import lifecycle
from sgate.model.bot import BotCommand, RunRequest, Verb
from sgate.model.job import Selection
from sgate.model.trigger import TriggerKind
from sgate.protocol import steady

FIRST_HEAD = "first default head"
_HEAD = "default head"


def sync_default_branch(context: RepoContext) -> None:
    """Request a post-merge run if the default branch has moved. The first head seen is not run."""
    branch = context.forge.default_branch()
    head = context.forge.branch_head(branch)
    with context.reading() as store:
        before = store.marks.get(_HEAD)
    if before == head:
        return
    with context.writing() as store:
        store.marks.set(_HEAD, head)
        store.marks.set(FIRST_HEAD, store.marks.get(FIRST_HEAD) or before or head)
        context.log_info("%s %s %s", branch, "moved to" if before else "is at", head[:10])
        if before:
            command = BotCommand(Verb.RUN, selection=Selection(post_merge=True))
            key = f"merge-{store.marks.count('changes')}"
            request = RunRequest(key, command, head, branch, steady.now(), trigger=TriggerKind.MERGE)
            lifecycle.add(context, request)
