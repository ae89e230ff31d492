"""Stores notices, and sends each recipient its own in order, with back-off.

They do not take the outbox, whose messages replace and overtake each other, and wait for the forge's limits.
"""

from __future__ import annotations

from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.model.notice import Notice, NoticeDelivery
from sgate.protocol import steady
from sgate.protocol.backoff import back_off_s
from sgate.store.bot import BotStore, RecordKind

_DELIVERIES = RecordKind("notice", NoticeDelivery)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 2, 900
_GIVING_UP_S, _FEWEST_TRIES = 86400, 5  # it takes both: the server may have been down for the day


def notify(context: RepoContext, key: str, notice: Notice) -> None:
    """Store a notice for each of the repository's recipients, unless one with this key was ever stored.

    It may be called inside `context.writing()`, and is then part of that transaction. It never waits.
    """
    with context.writing() as store:
        deliveries = store.records(_DELIVERIES)
        for name in context.recipients:
            if not deliveries.get(own_key := f"{key} to {name}"):
                deliveries.save(own_key, NoticeDelivery(own_key, name, notice, steady.now()))
                context.schedule(tasks.SendNotice(name))


def left_undone(store: BotStore) -> list[tasks.SendNotice]:
    """The tasks for the notices that an earlier process has not sent."""
    return [tasks.SendNotice(delivery.recipient) for delivery in store.records(_DELIVERIES).live()]


def send_notice(context: RepoContext, name: str) -> None:
    """Send a recipient its oldest unsent notice, and schedule the next try or notice."""
    with context.reading() as store:
        delivery = next((each for each in store.records(_DELIVERIES).live() if each.recipient == name), None)
    if not delivery:
        return
    recipient = context.recipients.get(name)
    error = recipient.send(delivery.notice) if recipient else "the site file no longer names it"
    delivery = replace(delivery, tries=delivery.tries + 1)
    is_stale = delivery.tries >= _FEWEST_TRIES and steady.now() - delivery.created > _GIVING_UP_S
    again = bool(error and recipient and not is_stale)
    with context.writing() as store:
        store.records(_DELIVERIES).save(delivery.key, delivery, live=again)
    pause_s = back_off_s(delivery.tries - 1, _FIRST_PAUSE_S, _LONGEST_PAUSE_S) if again else 0
    if error:
        then = f"Trying again in {pause_s:g} s" if again else "It is given up"
        log.warning("%s: a notice did not reach %s: %s. %s.", context.repo.name, name, error, then)
    else:
        context.log_info("sent a notice to %s", name)
    context.schedule(tasks.SendNotice(name), pause_s)
