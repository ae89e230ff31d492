"""Carries out a comment's commands. What they do is stored together with the fact that they were done."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sgate.bot.commands import trust
from sgate.bot.commands.parse import CommandError, commands_in
from sgate.bot.commands.roles import Roles
from sgate.bot.context import RepoContext, log
from sgate.bot.intake.unanswered import answer_key
from sgate.bot.outbox import own_key
from sgate.bot.requests import lifecycle
from sgate.bot.text import replies
from sgate.bot.text.markdown import code
from sgate.forge.api import RefusedError
from sgate.model.bot import BotCommand, Followup, FollowupKind, Verb
from sgate.model.errors import SgateError
from sgate.model.forge import Comment, Pull, Role

Act = Callable[[], None]


class CommandExecutor:
    def __init__(self, watch: RepoContext, pull: Pull, people: Roles, comment: Comment) -> None:
        self._watch, self._pull, self._people, self._comment = watch, pull, people, comment
        self._key = answer_key(comment.id)

    def all(self) -> None:
        try:
            self._commit([] if own_key(self._watch.forge, self._comment) else self._decide())
        except RefusedError as error:
            log.warning("%s: cannot judge comment %d: %s", self._watch.repo.name, self._comment.id, error)
            self._commit([partial(self._reply, self._key, replies.CANNOT_ASK)])
        except SgateError:
            raise
        except Exception:  # or it would hold up the pull request's later commands for ever
            log.exception("%s: comment %d", self._watch.repo.name, self._comment.id)
            self._commit([partial(self._reply, self._key, replies.OWN_FAULT)])

    def _commit(self, acts: list[Act]) -> None:
        with self._watch.writing() as memory:
            memory.inbox.handled(self._comment.id)
            for act in acts:
                act()

    def _decide(self) -> list[Act]:
        """All questions to the forge come first, since none may be asked in the transaction."""
        role = self._people.role(self._comment.author)
        if role < Role.WRITE:
            is_author = self._comment.author.lower() == self._pull.author.lower()
            return [partial(self._turn_away, is_author and bool(self._watch.repo.pipelines))]
        if self._comment.edited:  # nobody can tell what it said at first, or who changed it
            return [partial(self._reply, self._key, replies.EDITED)]
        acts: list[Act] = []
        approved = False
        for index, command in enumerate(commands_in(self._comment.body)):
            key = f"{self._key}-{index}" if index else self._key
            if isinstance(command, CommandError):
                acts.append(partial(self._reply, key, str(command)))
                continue
            given = self._circumstances(command, role, approved)
            if objection := trust.objection(command, given):
                self._say(f"{command.verb.value} is refused")
                acts.append(partial(self._reply, key, objection))
            else:
                approved |= command.verb is Verb.APPROVE
                acts.append(partial(self._obey, key, command, given))
        return acts

    def _circumstances(self, command: BotCommand, role: Role, approved: bool) -> trust.Circumstances:
        with self._watch.reading() as memory:
            watched = memory.pulls.get(self._pull.number)
        assert watched
        verb = command.verb
        vouches = verb in (Verb.SKIP, Verb.REUSE, Verb.APPROVE)
        is_certain = False
        if (vouches or (verb is Verb.RUN and role is Role.MAINTAIN)) and command.commit != self._pull.head:
            is_certain = self._people.head_predates(watched, self._comment, carefully=vouches)
            # A maintainer's run may accept that maintainer's own push, whenever it came.
            is_certain = is_certain or (not vouches and self._people.pushed_head(self._comment.author))
        return trust.Circumstances(
            self._watch.repo,
            role,
            replace(watched, approved=self._pull.head) if approved else watched,
            outsider=verb in (Verb.RUN, Verb.APPROVE, Verb.REVIEW) and self._people.outsider,
            head_is_certain=is_certain,
        )

    def _obey(self, key: str, command: BotCommand, given: trust.Circumstances) -> None:
        watch, pull, who = self._watch, self._pull, self._comment.author
        self._say(f"{command.verb.value} at {pull.head[:10]}")
        if command.verb is Verb.HELP:
            self._reply(key, replies.HELP)
        elif command.verb is Verb.KILL:
            stopped = lifecycle.stop(watch, pull.number, f"{code(who)} killed it", lambda each: each.tests)
            self._reply(key, replies.killed(stopped))
        elif command.verb is Verb.REVIEW:
            self._review(key, given.outsider)
        else:
            if command.verb is Verb.APPROVE:
                self._approve(key, given)
            vouched = given.role is Role.MAINTAIN and trust.means_the_head(command, given)
            order = lifecycle.order_for(pull, key, command, given.outsider)
            order = replace(order, by=who, by_maintainer=vouched, remarks=self._doubts(command, given))
            lifecycle.give(watch, order)

    def _doubts(self, command: BotCommand, given: trust.Circumstances) -> tuple[str, ...]:
        earlier = given.pull.earlier_heads
        if (
            not earlier
            or trust.means_the_head(command, given)
            or trust.seen_before(given.pull.head, self._comment)
        ):
            return ()
        return (
            f"The head moved from {earlier[-1][:10]} at about the time of the command. This is the new one.",
        )

    def _approve(self, key: str, given: trust.Circumstances) -> None:
        pull = self._pull
        with self._watch.writing() as memory:
            memory.pulls.save(replace(given.pull, approved=pull.head))
        if given.outsider:  # its plan may now be put to the cluster
            chore = Followup(
                FollowupKind.PREVIEW,
                f"preview-{key}",
                pull.head,
                pull.number,
                pull.base_branch,
                outsider=True,
            )
            self._watch.add_chore(chore)

    def _review(self, key: str, outsider: bool) -> None:
        pull = self._pull
        if self._watch.shared.site.model:
            self._reply(key, f"Reviewing `{pull.head[:10]}`.")
            self._watch.add_chore(
                Followup(
                    FollowupKind.REVIEW, key, pull.head, pull.number, pull.base_branch, outsider=outsider
                )
            )
        else:
            self._reply(key, replies.NO_MODEL)

    def _turn_away(self, greet: bool) -> None:
        """Once a pull request, or strangers could make the bot flood it."""
        number = self._pull.number
        self._say("no write access")
        self._watch.backlog.remove(self._key)
        key = replies.greeting_key(number) if greet else f"no-access-{number}"
        with self._watch.writing() as memory:
            if memory.outbox.has(self._key):  # the rights have lapsed since the first answer
                self._reply(self._key, replies.NO_ACCESS)
            elif not memory.outbox.has(key):
                self._reply(key, replies.greeting(self._watch.repo) if greet else replies.NO_ACCESS)

    def _reply(self, key: str, text: str) -> None:
        self._watch.comment(key, self._pull.number, text)

    def _say(self, text: str) -> None:
        self._watch.say(
            "#%d, comment %d of %r: %s", self._pull.number, self._comment.id, self._comment.author, text
        )
