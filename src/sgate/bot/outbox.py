"""Sends the outbox's comments, statuses and checks to the forge, and retries those that fail.

Each comment ends in a hidden marker with its key, so that one whose answer was lost is not posted twice.
"""

from __future__ import annotations

import re

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.unanswered import GIVING_WAY_S
from sgate.forge.api import Forge
from sgate.forge.errors import MissingError, RefusedError
from sgate.model.bot import Message, Urgency
from sgate.model.forge import Comment
from sgate.protocol import steady
from sgate.protocol.backoff import back_off_s
from sgate.store.bot import Unsent

_MARKER = re.compile(r"<!-- sgate:(\S+) -->\s*\Z")
_AFTER_ERROR_S = 1
_AFTER_REFUSAL_S, _MOST_REFUSALS = 30, 12  # doubling: an operator has a day to fix the token's rights


def own_key(forge: Forge, comment: Comment) -> str | None:
    """The key in a comment that the bot wrote; None for any other comment.

    The token may be a maintainer's, so it takes both the bot's login and its marker.
    """
    marker = _MARKER.search(comment.body[-1000:])
    is_own = marker and comment.author.lower() == (forge.login() or comment.author).lower()
    return marker[1] if marker and is_own else None


def has_marker(comment: Comment) -> bool:
    return bool(_MARKER.search(comment.body[-1000:]))


def send(context: RepoContext, lane: int) -> None:
    """Send a lane's next message, and schedule the one after it.

    One at a time, so that a lane with many messages does not hold up an answer in another.
    """
    unsent = _next(context, lane)
    if unsent and unsent.due <= steady.now():
        if not _is_answer(unsent) and context.unanswered.is_crowded():
            context.schedule(tasks.SendMessage(lane), GIVING_WAY_S)
            return
        _try(context, unsent)
        unsent = _next(context, lane)
    if unsent:
        context.schedule(tasks.SendMessage(lane), unsent.due - steady.now(), urgent=_is_answer(unsent))


def _next(context: RepoContext, lane: int) -> Unsent | None:
    with context.reading() as store:
        return store.outbox.next(lane, steady.now(), context.forge.spare_writes_at())


def _is_answer(unsent: Unsent) -> bool:
    return unsent.urgency == Urgency.COMMENT and unsent.comment is None


def _try(context: RepoContext, unsent: Unsent) -> None:
    try:
        comment = _deliver(context.forge, unsent)
    except RefusedError as error:
        log.warning("%s: the forge refused %s: %s", context.repo.name, unsent.key, error)
        again = steady.now() + back_off_s(unsent.tries, _AFTER_REFUSAL_S)
        with context.writing() as store:
            store.outbox.failed(unsent, again if unsent.tries < _MOST_REFUSALS else None)
    except Exception:
        with context.writing() as store:
            store.outbox.failed(unsent, steady.now() + _AFTER_ERROR_S)
        raise
    else:
        context.unanswered.remove(unsent.key)
        with context.writing() as store:
            store.outbox.sent(unsent, comment, steady.now())


def _deliver(forge: Forge, unsent: Unsent) -> int | None:
    message = unsent.message
    if message.status:
        forge.set_status(message.commit, message.status)
    if message.check:
        forge.set_check(message.commit, message.check)
    return None if message.text is None else _comment(forge, unsent, message)


def _comment(forge: Forge, unsent: Unsent, message: Message) -> int:
    """Edit the key's comment, or post one, and return its id."""
    key = re.sub(r"[^\w./:]+", "-", unsent.key)
    body = f"{message.text}\n\n<!-- sgate:{key} -->"
    if unsent.comment is not None:
        try:
            forge.edit_comment(unsent.comment, body)
            return unsent.comment
        except MissingError:  # somebody deleted it
            pass
    if unsent.tries:
        for comment in forge.comments(message.lane):
            if own_key(forge, comment) == key:
                forge.edit_comment(comment.id, body)
                return comment.id
    return forge.add_comment(message.lane, body).id
