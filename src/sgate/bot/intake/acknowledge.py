"""A first answer from what the bot knows already, when the real one is slow to come."""

from __future__ import annotations

import contextlib

from sgate.bot.commands import trust
from sgate.bot.context import RepoContext
from sgate.bot.intake.unanswered import answer_key
from sgate.forge.api import ForgeError
from sgate.model.forge import Comment, Role


def acknowledge(watch: RepoContext, comment_id: int, number: int) -> None:
    """It promises nothing, and the real answer takes its place."""
    key = answer_key(comment_id)
    if not (comment := _waiting(watch, comment_id, number)):
        return
    if not _may_command(watch, comment.author):
        watch.backlog.remove(key)
        return
    with watch.reading() as memory:
        if _waiting(watch, comment_id, number):
            known = memory.pulls.get(number)
            on = f", for commit {known.head.commit}" if known else ""
            runs = watch.shared.links.page("runs", pr=number)
            watch.comment(key, number, f"Working on your command{on}. Runs show up [here]({runs}).")


def _waiting(watch: RepoContext, comment_id: int, number: int) -> Comment | None:
    with watch.reading() as memory:
        return next((each for each in memory.inbox.waiting(number) if each.id == comment_id), None)


def _may_command(watch: RepoContext, login: str) -> bool:
    """Good for a first answer only: the look at the pull request always asks anew, and reports a fault."""
    if trust.listed_role(watch.repo, login) >= Role.WRITE or watch.backlog.was_writer_just_now(login):
        return True
    with contextlib.suppress(ForgeError):
        if watch.forge.role(login) >= Role.WRITE:
            watch.backlog.note_writer(login)
            return True
    return False
