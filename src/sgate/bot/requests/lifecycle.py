"""Creates and stops run requests, and queues their gates. All of it may be part of a caller's transaction."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.requests import gate
from sgate.bot.text.request import request_comment
from sgate.model.bot import BotCommand, RunRequest, Urgency
from sgate.model.forge import Pull
from sgate.protocol import steady


def request_for(pull: Pull, key: str, command: BotCommand, outsider: bool) -> RunRequest:
    """A run request for the head of a pull request."""
    owner = (pull.head_repo or "").partition("/")[0]
    branch = f"{owner}:{pull.head_branch}" if pull.fork else pull.head_branch
    request = RunRequest(key, command, pull.head, branch, steady.now(), pull.number, pull.base_branch)
    return replace(request, url=pull.url, outsider=outsider)


def add(context: RepoContext, request: RunRequest) -> None:
    """Store a new run request, queue its first comment, and schedule its start."""
    with context.writing() as store:
        request = store.requests.add(request)
        if request.pull:
            text = request_comment(request, {}, context.shared.links, time.time())
            delay_s, is_edit = context.unanswered.delay_s(request.key), store.outbox.has(request.key)
            context.comment(request.key, request.pull, text, delay_s, progress=is_edit)
        context.schedule(tasks.to_start(request))


def stop(
    context: RepoContext, pull: int, why: str, which: Callable[[RunRequest], bool] = lambda _: True
) -> list[RunRequest]:
    """Stop a pull request's run requests, and free what --debug keeps. Returns those that it stopped.

    This only marks them: publishing a marked request cancels its runs.
    """
    with context.writing() as store:
        requests = [each for each in store.requests.of_pull(pull) if which(each) and not each.stop_reason]
        requests = [request for request in requests if request.live or request.command.selection.debug]
        for request in requests:
            context.update(replace(request, stop_reason=why))
    return requests


def put_gates(context: RepoContext, commit: str, progressing: Collection[int] = ()) -> None:
    """Queue the gating statuses of a commit, as its run requests now stand.

    Those about the `progressing` runs have only new words, which can wait.
    """
    unhurried = {context.shared.links.run(run) for run in progressing}
    with context.writing() as store:
        requests = store.requests.on_commit(commit)
        for status in gate.gates(requests, store.pulls.open_at(commit), context.shared.links):
            urgency = Urgency.PENDING_GATE if status.state == "pending" else Urgency.DECIDED_GATE
            context.status(requests[-1], status, urgency, progress=status.url in unhurried)
