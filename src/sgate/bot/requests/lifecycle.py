"""Giving and withdrawing orders. Each function belongs in a `RepoContext.writing`."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.requests import gate
from sgate.bot.text.request import order_comment
from sgate.model.bot import BotCommand, RunRequest, Urgency
from sgate.model.forge import Pull


def order_for(pull: Pull, key: str, command: BotCommand, outsider: bool) -> RunRequest:
    owner = (pull.head_repo or "").partition("/")[0]
    branch = f"{owner}:{pull.head_branch}" if pull.fork else pull.head_branch
    return RunRequest(
        key,
        command,
        pull.head,
        branch,
        time.time(),
        pull.number,
        pull.base_branch,
        pull.url,
        outsider=outsider,
    )


def give(watch: RepoContext, order: RunRequest) -> None:
    with watch.writing() as memory:
        order = memory.orders.add(order)
        if order.pull:
            text = order_comment(order, {}, watch.shared.links, time.time())
            is_edit = memory.outbox.has(order.key)
            watch.comment(order.key, order.pull, text, watch.backlog.patience_s(order.key), progress=is_edit)
        watch.schedule(tasks.to_start(order))


def stop(
    watch: RepoContext, pull: int, why: str, which: Callable[[RunRequest], bool] = lambda _: True
) -> list[RunRequest]:
    """Stop a pull request's orders, and free what --debug keeps. Returns those that it stopped."""
    with watch.writing() as memory:
        orders = [each for each in memory.orders.of_pull(pull) if which(each) and not each.stop]
        orders = [each for each in orders if each.live or each.command.selection.debug]
        for order in orders:
            watch.update(replace(order, stop=why))
    return orders


def put_gates(watch: RepoContext, commit: str) -> None:
    with watch.writing() as memory:
        orders = memory.orders.on_commit(commit)
        for status in gate.gates(orders, memory.pulls.open_at(commit), watch.shared.links):
            urgency = Urgency.PENDING_GATE if status.state == "pending" else Urgency.DECIDED_GATE
            watch.status(orders[-1], status, urgency)
