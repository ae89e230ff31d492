"""Gives a command a first answer, from what the bot already knows, when the real answer is slow to come."""

from __future__ import annotations

import contextlib

from sgate.bot.commands import trust
from sgate.bot.context import RepoContext
from sgate.bot.intake.unanswered import answer_key
from sgate.forge.api import ForgeError
from sgate.model.forge import Comment, Role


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
