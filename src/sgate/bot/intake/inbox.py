"""Puts comments in the inbox, from webhooks and from listings. Each is judged once, as it was first seen."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.commands.extract import command_lines
from sgate.bot.context import RepoContext
from sgate.bot.intake.unanswered import answer_key
from sgate.bot.outbox import has_marker
from sgate.model.forge import Comment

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
        first_seen = float(store.marks.get(FIRST_SEEN) or "inf")
        new = [
            comment
            for comment in comments
            if comment.on_pull and comment.created >= first_seen and not store.inbox.has(comment.id)
        ]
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
