"""Puts comments in the inbox, and gives a command a first answer if the real one is slow to come.

Comments come from webhooks and from listings. Each is judged once, as it was first seen.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.commands import trust
from sgate.bot.commands.extract import command_lines
from sgate.bot.context import RepoContext
from sgate.bot.intake.unanswered import answer_key
from sgate.bot.outbox import has_marker
from sgate.forge.errors import ForgeError
from sgate.model.forge import Comment, Role

FIRST_SEEN = "first seen"  # the mark that holds the time of the bot's first start


def receive_new(context: RepoContext, comment: Comment) -> None:
    """Take in a comment from a webhook, which holds the text as it was posted. Asks the forge nothing."""
    has_command = bool(command_lines(comment.body))
    with context.reading() as store:
        if store.inbox.has(comment.id):
            return
    key, awaits_answer = answer_key(comment.id), has_command and not has_marker(comment)
    if awaits_answer:
        context.unanswered.add(key)
    _keep(context, [(replace(comment, updated=comment.created), has_command)])
    if awaits_answer:
        task = tasks.AcknowledgeCommand(comment.id, comment.number)
        context.schedule(task, context.unanswered.delay_s(key), urgent=True)


def receive_listed(context: RepoContext, comments: Iterable[Comment]) -> None:
    """Take in the listed comments that are new, apart from those from before the bot's first start."""
    with context.reading() as store:
        first_seen = store.marks.number(FIRST_SEEN) or float("inf")
        recent = [comment for comment in comments if comment.on_pull and comment.created >= first_seen]
        new = [comment for comment in recent if not store.inbox.has(comment.id)]
    _keep(context, [(comment, bool(command_lines(comment.body))) for comment in new])


def _keep(context: RepoContext, judged: list[tuple[Comment, bool]]) -> None:
    """Store comments, each with whether it has a command, and schedule the commands' execution."""
    # The bot's own comments are many, and not worth a write each.
    if judged := [(comment, commands) for comment, commands in judged if commands or not has_marker(comment)]:
        with context.writing() as store:
            for comment, has_command in judged:
                if has_command and not store.inbox.has(comment.id):
                    context.schedule(tasks.SyncPull(comment.number), urgent=True)
                store.inbox.add(comment, has_command)


def acknowledge(context: RepoContext, comment_id: int, number: int) -> None:
    """Answer "Working on your command" if a writer's command has not been executed yet.

    This promises nothing, and the real answer replaces it.
    """
    key = answer_key(comment_id)
    if not (comment := _waiting(context, comment_id, number)):
        return
    if not _may_command(context, comment.author):
        context.unanswered.remove(key)
        return
    with context.reading() as store:
        if _waiting(context, comment_id, number):
            known = store.pulls.get(number)
            on = f", for commit {known.head.commit}" if known else ""
            runs = context.shared.links.page("runs", pr=number)
            context.comment(key, number, f"Working on your command{on}. Runs show up [here]({runs}).")


def _waiting(context: RepoContext, comment_id: int, number: int) -> Comment | None:
    with context.reading() as store:
        return next((comment for comment in store.inbox.waiting(number) if comment.id == comment_id), None)


def _may_command(context: RepoContext, login: str) -> bool:
    """Whether the user seems to have write access.

    Good enough for a first answer only: `sync_pull` always asks anew, and reports errors.
    """
    if trust.listed_role(context.repo, login) >= Role.WRITE or context.unanswered.was_writer_just_now(login):
        return True
    with contextlib.suppress(ForgeError):
        if context.forge.role(login) >= Role.WRITE:
            context.unanswered.note_writer(login)
            return True
    return False
