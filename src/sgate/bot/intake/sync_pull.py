"""Brings the bot up to date with one pull request.

Webhooks and polls only say which one to read; the forge says what is true.
"""

from __future__ import annotations

from dataclasses import replace

from sgate.bot.commands.execute import CommandExecutor
from sgate.bot.commands.roles import Roles
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.inbox import receive_listed
from sgate.bot.queue import commands as queue
from sgate.bot.requests import lifecycle
from sgate.bot.text import replies
from sgate.bot.text.markdown import code
from sgate.forge.errors import MissingError, RefusedError
from sgate.model.bot import BotCommand, Followup, FollowupKind, RunRequest, SeenHead, SeenPull, Verb
from sgate.model.forge import Pull


def sync_pull(context: RepoContext, number: int) -> None:
    """Read a pull request from the forge, react to its changes, and execute its waiting commands."""
    with context.reading() as store:
        has_commands = bool(store.inbox.waiting(number))
    try:
        if has_commands:  # the webhook of an earlier command may have been missed
            receive_listed(context, context.forge.comments(number))
        with context.reading() as store:
            waiting, before = store.inbox.waiting(number), store.pulls.get(number)
        pull = context.forge.pull(number)  # after the comments, so that the head is no older than they are
    except MissingError:
        _forget(context, number)
        return
    roles = Roles(context, pull)
    _handle_change(context, pull, before, roles)
    for comment in waiting:
        CommandExecutor(context, pull, roles, comment).execute()


def differs(seen: SeenPull | None, pull: Pull) -> bool:
    """Whether the head, the base branch, or being open or a draft has changed since the bot last saw it."""
    before = seen and (seen.head.commit, seen.base_branch, seen.open, seen.draft)
    return before != (pull.head, pull.base_branch, pull.open, pull.draft)


def _handle_change(context: RepoContext, pull: Pull, before: SeenPull | None, roles: Roles) -> None:
    """Store a changed pull request, stop its stale requests, and update its gates."""
    if not differs(before, pull):
        return
    now = _as_seen(context, pull, before)
    try:
        outsider = roles.outsider if pull.open and context.repo.pipelines else None
    except RefusedError as error:  # a command will get the same answer, and say so
        log.warning("%s: cannot tell whose #%d is: %s", context.repo.name, pull.number, error)
        outsider = None
    with context.writing() as store:
        store.pulls.save(now)
        queue.note_change(context, pull.number, pull)
        if before:
            _stop_stale(context, pull, before, outsider is not False)
        for commit in {pull.head, (before or now).head.commit}:
            lifecycle.put_gates(context, commit)
        if outsider is not None:
            _handle_open(context, pull, outsider, bool(before and replace(before, draft=pull.draft) == now))


def _as_seen(context: RepoContext, pull: Pull, before: SeenPull | None) -> SeenPull:
    """The record of the pull request as it is now."""
    if before and before.head.commit == pull.head:
        return replace(before, base_branch=pull.base_branch, open=pull.open, draft=pull.draft)
    last_comment = max((comment.id for comment in context.forge.comments(pull.number)), default=0)
    earlier = (*before.earlier_heads, before.head.commit) if before else ()
    head = SeenHead(pull.head, pull.seen, last_comment)
    return SeenPull(pull.number, head, pull.base_branch, pull.open, earlier, draft=pull.draft)


def _stop_stale(context: RepoContext, pull: Pull, before: SeenPull, outsider: bool) -> None:
    """Stop the requests that a push, the closing or a new base branch has made stale."""
    if before.head.commit != pull.head:
        context.log_info("#%d moved to %s", pull.number, pull.head[:10])
        lifecycle.stop(context, pull.number, f"a new push, `{pull.head[:10]}`, made it stale")
        with context.reading() as store:
            requests = store.requests.of_pull(pull.number)
        if requests and not requests[-1].removed:
            key = f"force-push-{pull.number}-{len(before.earlier_heads)}"
            followup = Followup.of_pull(FollowupKind.FORCE_PUSH, key, pull, outsider, requests[-1].id)
            context.add_followup(followup)
    elif not pull.open:
        lifecycle.stop(context, pull.number, f"the pull request was {'merged' if pull.merged else 'closed'}")
    elif before.base_branch != pull.base_branch:
        lifecycle.stop(context, pull.number, f"the base branch became {code(pull.base_branch)}")


def _handle_open(context: RepoContext, pull: Pull, outsider: bool, is_same_change: bool) -> None:
    """Greet an outsider, preview the plan, and run if the site runs on each push.

    A draft runs once it is ready, unless a command has had the same change tested meanwhile.
    """
    with context.writing() as store:
        change = f"{pull.number}-{store.marks.count('changes')}"
        if outsider and not store.outbox.has(key := replies.greeting_key(pull.number)):
            context.comment(key, pull.number, replies.greeting(context.repo))
        if not is_same_change:
            context.add_followup(Followup.of_pull(FollowupKind.PREVIEW, f"preview-{change}", pull, outsider))
        earlier = store.requests.of_pull(pull.number) if is_same_change else []
        is_tested = any(_tests_all(request, pull) for request in earlier)
        if context.repo.run_on_push and not (outsider or pull.draft or is_tested):
            context.log_info("#%d runs after a push", pull.number)
            request = lifecycle.request_for(pull, f"push-{change}", BotCommand(Verb.RUN), outsider)
            lifecycle.add(context, request)


def _tests_all(request: RunRequest, pull: Pull) -> bool:
    """Whether the request gives the pull request, as it is now, its gates."""
    is_current = (request.head, request.base_branch) == (pull.head, pull.base_branch)
    return is_current and not request.stop_reason and not request.command.narrows


def _forget(context: RepoContext, number: int) -> None:
    """Drop the commands and requests of a pull request that was deleted, or that is a plain issue."""
    with context.writing() as store:
        for comment in store.inbox.waiting(number):
            store.inbox.handled(comment.id)
        if before := store.pulls.get(number):
            store.pulls.save(replace(before, open=False))
            queue.note_change(context, number, None)
            lifecycle.stop(context, number, "the pull request is gone")
            lifecycle.put_gates(context, before.head.commit)
