"""Looks at the default branch's head, and requests the runs that it is due."""

from __future__ import annotations

from sgate.bot.context import RepoContext
from sgate.bot.intake.polling import process_start
from sgate.bot.queue.records import is_passing_through
from sgate.bot.requests import lifecycle
from sgate.bot.schedules.sync import sync_schedules
from sgate.forge.errors import MissingError
from sgate.model.bot import BotCommand, RunRequest, Verb
from sgate.model.job import Selection
from sgate.model.trigger import TriggerKind
from sgate.protocol import steady

FIRST_HEAD = "first default head"
_HEAD = "default head"
_CHECKOUT = "first-head"


def sync_default_branch(context: RepoContext) -> None:
    """Request the runs that the default branch's head is due: after a merge, and of schedules."""
    asked, branch = steady.now(), context.forge.default_branch()
    try:
        head = context.forge.branch_head(branch)
    except MissingError:  # the repository is empty
        return
    if context.repo.post_merge:
        _request_post_merge(context, branch, head, asked)
    sync_schedules(context, branch, head, asked)


def _request_post_merge(context: RepoContext, branch: str, head: str, asked: float) -> None:
    """Request a post-merge run if the default branch has moved. The head at the first start is not run."""
    with context.reading() as store:
        before = store.marks.get(_HEAD)
    if before == head or is_passing_through(context, branch, head):
        return
    before = before or _head_at_start(context, branch, head, asked)
    with context.writing() as store:
        store.marks.set(_HEAD, head)
        store.marks.set(FIRST_HEAD, store.marks.get(FIRST_HEAD) or before)
        context.log_info("%s %s %s", branch, "is at" if before == head else "moved to", head[:10])
        if before != head:
            command = BotCommand(Verb.RUN, selection=Selection(post_merge=True))
            key = f"merge-{store.marks.count('changes')}"
            request = RunRequest(key, command, head, branch, steady.now(), trigger=TriggerKind.MERGE)
            lifecycle.add(context, request)


def _head_at_start(context: RepoContext, branch: str, head: str, asked: float) -> str:
    """The branch's last commit from before this process, or "". A push may come before the first poll."""
    with context.mirror.temporary_checkout(_CHECKOUT, head, branch, asked) as checkout:
        repository = checkout.repository
        until = f"--min-age={int(process_start())}"
        return repository.git("rev-list", "--first-parent", "--max-count=1", until, head, "--").strip()
