"""Executes the commands in a comment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sgate.bot.commands import trust
from sgate.bot.commands.parse import CommandError, commands_in
from sgate.bot.commands.roles import Roles
from sgate.bot.context import RepoContext, log
from sgate.bot.default_branch.pulls import ask_bisect
from sgate.bot.intake.unanswered import answer_key
from sgate.bot.outbox import own_key
from sgate.bot.queue import commands as queue
from sgate.bot.requests import lifecycle
from sgate.bot.text import replies
from sgate.bot.text.markdown import code
from sgate.forge.errors import RefusedError
from sgate.model.bot import BotCommand, Followup, FollowupKind, Verb
from sgate.model.errors import SgateError
from sgate.model.forge import Comment, Pull, Role

Action = Callable[[], None]


class CommandExecutor:
    """Executes one comment's commands, exactly once.

    It first asks the forge all it needs and decides on actions. Then one transaction stores what the actions
    do, together with the fact that the comment was handled.
    """

    def __init__(self, context: RepoContext, pull: Pull, roles: Roles, comment: Comment) -> None:
        self._context, self._pull, self._roles, self._comment = context, pull, roles, comment
        self._key = answer_key(comment.id)

    def execute(self) -> None:
        """Execute the commands, or answer why not. Raises if the forge may answer on a retry."""
        try:
            self._commit([] if own_key(self._context.forge, self._comment) else self._decide())
        except RefusedError as error:
            log.warning("%s: cannot judge comment %d: %s", self._context.repo.name, self._comment.id, error)
            self._commit([partial(self._reply, self._key, replies.CANNOT_ASK)])
        except SgateError:
            raise
        except Exception:  # or it would hold up the pull request's later commands for ever
            log.exception("%s: comment %d", self._context.repo.name, self._comment.id)
            self._commit([partial(self._reply, self._key, replies.OWN_ERROR)])

    def _commit(self, actions: list[Action]) -> None:
        with self._context.writing() as store:
            store.inbox.handled(self._comment.id)
            for action in actions:
                action()

    def _decide(self) -> list[Action]:
        """The actions for this comment. The forge is asked here, since they run in a transaction."""
        role = self._roles.role(self._comment.author)
        if role < Role.WRITE:
            is_author = self._comment.author.lower() == self._pull.author.lower()
            return [partial(self._turn_away, is_author and bool(self._context.repo.pipelines))]
        # Nobody can tell what an edited comment said at first, or who changed it.
        if self._context.forge.was_edited(self._comment):
            return [partial(self._reply, self._key, replies.EDITED)]
        actions: list[Action] = []
        approved = False
        for index, command in enumerate(commands_in(self._comment.body)):
            key = f"{self._key}-{index}" if index else self._key
            if isinstance(command, CommandError):
                actions.append(partial(self._reply, key, str(command)))
                continue
            given = self._circumstances(command, role, approved)
            if objection := trust.objection(command, given) or self._queue_objection(command):
                self._log(f"{command.verb.value} is refused")
                actions.append(partial(self._reply, key, objection))
            else:
                approved |= command.verb is Verb.APPROVE
                actions.append(partial(self._execute, key, command, given))
        return actions

    def _queue_objection(self, command: BotCommand) -> str | None:
        is_merge = command.verb is Verb.MERGE
        return queue.objection(self._context, self._pull, self._comment.author) if is_merge else None

    def _circumstances(self, command: BotCommand, role: Role, approved: bool) -> trust.Circumstances:
        with self._context.reading() as store:
            seen = store.pulls.get(self._pull.number)
        assert seen
        verb = command.verb
        vouches = verb in trust.VOUCHING
        is_certain = False
        if (vouches or (verb is Verb.RUN and role is Role.MAINTAIN)) and command.commit != self._pull.head:
            is_certain = self._roles.head_predates(seen, self._comment, carefully=vouches)
            # A maintainer's run may accept that maintainer's own push, whenever it came.
            is_certain = is_certain or (not vouches and self._roles.pushed_head(self._comment.author))
        return trust.Circumstances(
            self._context.repo,
            role,
            replace(seen, approved=self._pull.head) if approved else seen,
            outsider=verb in (*trust.TESTING, Verb.REVIEW) and self._roles.outsider,
            head_is_certain=is_certain,
        )

    def _execute(self, key: str, command: BotCommand, given: trust.Circumstances) -> None:
        context, pull, who = self._context, self._pull, self._comment.author
        self._log(f"{command.verb.value} at {pull.head[:10]}")
        if command.verb is Verb.HELP:
            self._reply(key, replies.help_for(context.repo))
        elif command.verb is Verb.KILL:
            why = f"{code(who)} killed it"
            stopped = lifecycle.stop(context, pull.number, why, lambda request: request.runs_tests)
            self._reply(key, replies.killed(stopped, queue.kill(context, pull.number, who)))
        elif command.verb is Verb.BISECT:
            ask_bisect(context, pull, key)
        elif command.verb is Verb.REVIEW:
            self._review(key, given.outsider)
        else:
            if command.verb is Verb.APPROVE:
                self._approve(key, given)
            vouched = given.role is Role.MAINTAIN and trust.means_the_head(command, given)
            request = lifecycle.request_for(pull, key, command, given.outsider)
            request = replace(request, by=who, by_maintainer=vouched, remarks=self._doubts(command, given))
            if command.verb is Verb.MERGE:
                queue.join(context, request, pull.title, self._comment.id)
            else:
                lifecycle.add(context, request)

    def _doubts(self, command: BotCommand, given: trust.Circumstances) -> tuple[str, ...]:
        """A remark for the answer, if the head may have moved after the command was written."""
        earlier, head = given.pull.earlier_heads, given.pull.head
        if not earlier or trust.means_the_head(command, given) or trust.seen_before(head, self._comment):
            return ()
        old = earlier[-1][:10]
        return (f"The head moved from {old} at about the time of the command. This is the new one.",)

    def _approve(self, key: str, given: trust.Circumstances) -> None:
        pull = self._pull
        with self._context.writing() as store:
            store.pulls.save(replace(given.pull, approved=pull.head))
        if given.outsider:  # now the cluster may be asked about its plan
            self._context.add_followup(Followup.of_pull(FollowupKind.PREVIEW, f"preview-{key}", pull, True))

    def _review(self, key: str, outsider: bool) -> None:
        pull = self._pull
        if self._context.shared.site.model:
            self._reply(key, f"Reviewing `{pull.head[:10]}`.")
            self._context.add_followup(Followup.of_pull(FollowupKind.REVIEW, key, pull, outsider))
        else:
            self._reply(key, replies.NO_LLM)

    def _turn_away(self, greet: bool) -> None:
        """Answer someone without write access; once a pull request, or strangers could flood it."""
        number = self._pull.number
        self._log("no write access")
        self._context.unanswered.remove(self._key)
        key = replies.greeting_key(number) if greet else f"no-access-{number}"
        with self._context.writing() as store:
            if store.outbox.has(self._key):  # the rights have lapsed since the first answer
                self._reply(self._key, replies.NO_ACCESS)
            elif not store.outbox.has(key):
                self._reply(key, replies.greeting(self._context.repo) if greet else replies.NO_ACCESS)

    def _reply(self, key: str, text: str) -> None:
        self._context.comment(key, self._pull.number, text)

    def _log(self, text: str) -> None:
        number, comment = self._pull.number, self._comment
        self._context.log_info("#%d, comment %d of %r: %s", number, comment.id, comment.author, text)
