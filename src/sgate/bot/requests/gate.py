"""The gating statuses of a commit, from the orders given for it. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.model.bot import PipelineResult, RunRequest, SeenPull, Verb
from sgate.model.forge import CommitStatus
from sgate.model.run import State
from sgate.report.links import PageLinks

_WORST_FIRST = ("failure", "error", "pending", "success")
STATUS_OF = {
    State.PENDING: "pending",
    State.RUNNING: "pending",
    State.PASSED: "success",
    State.REUSED: "success",
    State.FAILED: "failure",
}


def context(part: PipelineResult) -> str:
    return f"sgate/{part.gate}"


def is_withheld(order: RunRequest, part: PipelineResult) -> bool:
    return bool(part.weakenings) and not order.by_maintainer


def is_full_pass(order: RunRequest, part: PipelineResult) -> bool:
    return part.gates and part.state is State.PASSED and not is_withheld(order, part)


def gates(orders: Sequence[RunRequest], pulls: Sequence[SeenPull], links: PageLinks) -> list[CommitStatus]:
    """`orders` are those on one commit, oldest first; `pulls` are the open ones whose head it is.

    A forge keeps statuses by commit, but what a run selects and what counts as weakening depend on the
    base. So the newest order for each base decides, and the worst base is shown.
    """
    newest = {
        (order.base_branch, part.path): (order, part)
        for order in orders
        for part in order.parts
        if part.gates
    }
    if not newest:
        return []
    last = max((order for order, _ in newest.values()), key=lambda order: order.id)
    bases = {pull.base_branch for pull in pulls} or {last.base_branch}
    found: list[CommitStatus] = []
    for order, part in newest.values():
        if order.base_branch in bases:
            found.append(_status(order, part, orders, links))
        for base in sorted(base for base in bases if (base, part.path) not in newest):
            untested = f"Not tested as a change to {base or 'the default branch'}. Comment /bot run."
            found.append(CommitStatus(context(part), "pending", untested))
    return [_worst(name, found) for name in dict.fromkeys(status.context for status in found)]


def _worst(name: str, statuses: Sequence[CommitStatus]) -> CommitStatus:
    """GitHub takes names that differ only in case for one."""
    alike = (each for each in statuses if each.context.lower() == name.lower())
    return replace(min(alike, key=lambda status: _WORST_FIRST.index(status.state)), context=name)


def _status(
    order: RunRequest, part: PipelineResult, orders: Sequence[RunRequest], links: PageLinks
) -> CommitStatus:
    state, text = STATUS_OF.get(part.state, "error"), part.summary or part.fault
    if part.state is State.SKIPPED:
        state, text = "success", f"Skipped by {order.by}: {order.command.reason}"
    elif part.state is State.REUSED:
        text = f"{order.by} reused run {part.run}{order.command.reason and ': '}{order.command.reason}"
    elif part.state is State.PASSED and is_withheld(order, part):
        state, text = "failure", f"Needs a run commanded by a maintainer: the change {part.weakenings[0]}"
    elif part.state is State.CANCELLED and any(_will_replace(each, order) for each in orders):
        state, text = "pending", "A new run is starting."
    return CommitStatus(context(part), state, text, links.run(part.run) if part.run else None)


def _will_replace(later: RunRequest, order: RunRequest) -> bool:
    is_full = later.command.verb is not Verb.RUN or not later.command.selection.narrows
    return later.id > order.id and not later.prepared and not later.stop and is_full
