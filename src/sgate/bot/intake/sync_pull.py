"""A look at one pull request. Webhooks and polls only say where to look; the forge says what is true."""

from __future__ import annotations

from dataclasses import replace

from sgate.bot.commands.execute import CommandExecutor
from sgate.bot.commands.roles import Roles
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.inbox import receive_listed
from sgate.bot.requests import lifecycle
from sgate.bot.text import replies
from sgate.bot.text.markdown import code
from sgate.forge.api import MissingError, RefusedError
from sgate.model.bot import BotCommand, Followup, FollowupKind, SeenHead, SeenPull, Verb
from sgate.model.forge import Pull


def look(watch: RepoContext, number: int) -> None:
    with watch.reading() as memory:
        has_commands = bool(memory.inbox.waiting(number))
    try:
        if has_commands:  # an earlier one's delivery may have been missed
            receive_listed(watch, watch.forge.comments(number))
        with watch.reading() as memory:
            waiting, before = memory.inbox.waiting(number), memory.pulls.get(number)
        pull = watch.forge.pull(number)  # after the comments, so that the head is at least as new as they
    except MissingError:
        _forget(watch, number)
        return
    people = Roles(watch, pull)
    _notice(watch, pull, before, people)
    for comment in waiting:
        CommandExecutor(watch, pull, people, comment).all()


def differs(watched: SeenPull | None, pull: Pull) -> bool:
    seen = watched and (watched.head.commit, watched.base_branch, watched.open)
    return seen != (pull.head, pull.base_branch, pull.open)


def _notice(watch: RepoContext, pull: Pull, before: SeenPull | None, people: Roles) -> None:
    if not differs(before, pull):
        return
    now = _watched(watch, pull, before)
    try:
        outsider = people.outsider if pull.open and watch.repo.pipelines else None
    except RefusedError as error:  # a command will get the same answer, and say so
        log.warning("%s: cannot tell whose #%d is: %s", watch.repo.name, pull.number, error)
        outsider = None
    with watch.writing() as memory:
        memory.pulls.save(now)
        if before:
            _withdraw(watch, pull, before, outsider is not False)
        for commit in {pull.head, (before or now).head.commit}:
            lifecycle.put_gates(watch, commit)
        if outsider is not None:
            _welcome(watch, pull, outsider)


def _watched(watch: RepoContext, pull: Pull, before: SeenPull | None) -> SeenPull:
    if before and before.head.commit == pull.head:
        return replace(before, base_branch=pull.base_branch, open=pull.open)
    last_comment = max((each.id for each in watch.forge.comments(pull.number)), default=0)
    earlier = (*before.earlier_heads, before.head.commit) if before else ()
    return SeenPull(
        pull.number, SeenHead(pull.head, pull.seen, last_comment), pull.base_branch, pull.open, earlier
    )


def _withdraw(watch: RepoContext, pull: Pull, before: SeenPull, outsider: bool) -> None:
    if before.head.commit != pull.head:
        watch.say("#%d moved to %s", pull.number, pull.head[:10])
        lifecycle.stop(watch, pull.number, f"a new push, `{pull.head[:10]}`, made it stale")
        with watch.reading() as memory:
            given = memory.orders.of_pull(pull.number)
        if given and not given[-1].removed:
            key = f"force-push-{pull.number}-{len(before.earlier_heads)}"
            watch.add_chore(
                Followup(
                    FollowupKind.FORCE_PUSH,
                    key,
                    pull.head,
                    pull.number,
                    pull.base_branch,
                    given[-1].id,
                    outsider,
                )
            )
    elif not pull.open:
        lifecycle.stop(watch, pull.number, f"the pull request was {'merged' if pull.merged else 'closed'}")
    elif before.base_branch != pull.base_branch:
        lifecycle.stop(watch, pull.number, f"the base branch became {code(pull.base_branch)}")


def _welcome(watch: RepoContext, pull: Pull, outsider: bool) -> None:
    with watch.writing() as memory:
        change = f"{pull.number}-{memory.marks.count('changes')}"
        if outsider and not memory.outbox.has(key := replies.greeting_key(pull.number)):
            watch.comment(key, pull.number, replies.greeting(watch.repo))
        preview = Followup(
            FollowupKind.PREVIEW, f"preview-{change}", pull.head, pull.number, pull.base_branch
        )
        watch.add_chore(replace(preview, outsider=outsider))
        if watch.repo.run_on_push and not outsider:
            watch.say("#%d runs after a push", pull.number)
            lifecycle.give(watch, lifecycle.order_for(pull, f"push-{change}", BotCommand(Verb.RUN), outsider))


def _forget(watch: RepoContext, number: int) -> None:
    """It was deleted, or is a plain issue."""
    with watch.writing() as memory:
        for comment in memory.inbox.waiting(number):
            memory.inbox.handled(comment.id)
        if before := memory.pulls.get(number):
            memory.pulls.save(replace(before, open=False))
            lifecycle.stop(watch, number, "the pull request is gone")
            lifecycle.put_gates(watch, before.head.commit)
