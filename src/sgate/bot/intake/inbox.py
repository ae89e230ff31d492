"""Takes in comments, from webhooks and listings alike. Each is judged once, as it was first seen."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.commands.extract import command_lines
from sgate.bot.context import RepoContext
from sgate.bot.intake.unanswered import answer_key
from sgate.bot.outbox import has_marker
from sgate.model.forge import Comment

FIRST_SEEN = "first seen"


def receive_new(watch: RepoContext, comment: Comment) -> None:
    """From a webhook, which holds the text as it was posted. Asks the forge nothing."""
    has_command = bool(command_lines(comment.body))
    with watch.reading() as memory:
        if memory.inbox.has(comment.id):
            return
    key, awaits_answer = answer_key(comment.id), has_command and not has_marker(comment)
    if awaits_answer:
        watch.backlog.add(key)
    _keep(watch, [(replace(comment, updated=comment.created), has_command)])
    if awaits_answer:
        task = tasks.AcknowledgeCommand(comment.id, comment.number)
        watch.schedule(task, watch.backlog.patience_s(key), urgent=True)


def receive_listed(watch: RepoContext, comments: Iterable[Comment]) -> None:
    with watch.reading() as memory:
        first_seen = float(memory.marks.get(FIRST_SEEN) or "inf")
        new = [
            each
            for each in comments
            if each.on_pull and each.created >= first_seen and not memory.inbox.has(each.id)
        ]
    _keep(watch, [(each, bool(command_lines(each.body))) for each in new])


def _keep(watch: RepoContext, judged: list[tuple[Comment, bool]]) -> None:
    # The bot's own comments are many, and not worth a write each.
    if judged := [(each, commands) for each, commands in judged if commands or not has_marker(each)]:
        with watch.writing() as memory:
            for comment, has_command in judged:
                if has_command and not memory.inbox.has(comment.id):
                    watch.schedule(tasks.SyncPull(comment.number), urgent=True)
                memory.inbox.add(comment, has_command)
