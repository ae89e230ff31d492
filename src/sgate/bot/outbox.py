"""Empties the outbox."""

from __future__ import annotations

import re
import time

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.unanswered import GIVING_WAY_S
from sgate.forge.api import Forge, MissingError, RefusedError
from sgate.model.bot import Message, Urgency
from sgate.model.forge import Comment
from sgate.protocol.backoff import back_off_s
from sgate.store.bot import Unsent

_MARKER = re.compile(r"<!-- sgate:(\S+) -->\s*\Z")
_AFTER_DOUBT_S = 1
_AFTER_REFUSAL_S, _MOST_REFUSALS = 30, 12  # doubling: an operator has a day to mend the token's rights


def own_key(forge: Forge, comment: Comment) -> str | None:
    """The token may be a maintainer's, so it takes both our login and our marker to make a comment ours."""
    marker = _MARKER.search(comment.body[-1000:])
    return (
        marker[1] if marker and comment.author.lower() == (forge.login() or comment.author).lower() else None
    )


def has_marker(comment: Comment) -> bool:
    return bool(_MARKER.search(comment.body[-1000:]))


def send(watch: RepoContext, lane: int) -> None:
    """One message, so that a lane with many keeps no other's answer waiting."""
    unsent = _next(watch, lane)
    if unsent and unsent.due <= time.time():
        if not _is_answer(unsent) and watch.backlog.is_crowded():
            watch.schedule(tasks.SendMessage(lane), GIVING_WAY_S)
            return
        _try(watch, unsent)
        unsent = _next(watch, lane)
    if unsent:
        watch.schedule(tasks.SendMessage(lane), unsent.due - time.time(), urgent=_is_answer(unsent))


def _next(watch: RepoContext, lane: int) -> Unsent | None:
    with watch.reading() as memory:
        return memory.outbox.next(lane, time.time(), watch.forge.spare_writes_at())


def _is_answer(unsent: Unsent) -> bool:
    return unsent.urgency == Urgency.COMMENT and unsent.comment is None


def _try(watch: RepoContext, unsent: Unsent) -> None:
    try:
        comment = _deliver(watch.forge, unsent)
    except RefusedError as error:
        log.warning("%s: the forge refused %s: %s", watch.repo.name, unsent.key, error)
        again = (
            time.time() + back_off_s(unsent.tries, _AFTER_REFUSAL_S)
            if unsent.tries < _MOST_REFUSALS
            else None
        )
        with watch.writing() as memory:
            memory.outbox.failed(unsent, again)
    except Exception:
        with watch.writing() as memory:
            memory.outbox.failed(unsent, time.time() + _AFTER_DOUBT_S)
        raise
    else:
        watch.backlog.remove(unsent.key)
        with watch.writing() as memory:
            memory.outbox.sent(unsent, comment, time.time())


def _deliver(forge: Forge, unsent: Unsent) -> int | None:
    message = unsent.message
    if message.status:
        forge.set_status(message.commit, message.status)
    if message.check:
        forge.set_check(message.commit, message.check)
    return None if message.text is None else _comment(forge, unsent, message)


def _comment(forge: Forge, unsent: Unsent, message: Message) -> int:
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
