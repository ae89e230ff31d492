"""The rules of trust: whose code is an outsider's, and whether a command may be executed. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sgate.bot.commands.params import params_objection
from sgate.bot.text.markdown import code
from sgate.model.bot import BotCommand, SeenHead, SeenPull, Verb
from sgate.model.forge import Comment, Pull, Push, Role
from sgate.model.site import RepoSettings

NOBODY = ""  # stands for an account or fork that was deleted
_PASSING = (Verb.SKIP, Verb.REUSE)
VOUCHING = (*_PASSING, Verb.APPROVE, Verb.MERGE)  # these answer for one head, which must be certain
TESTING = (Verb.RUN, Verb.APPROVE, Verb.MERGE)  # these run the pull request's code


@dataclass(frozen=True)
class Circumstances:
    """The facts that decide whether a command may be executed."""

    repo: RepoSettings
    role: Role  # of whoever commands
    pull: SeenPull
    outsider: bool
    head_is_certain: bool  # no push can have come since the comment


def listed_role(repo: RepoSettings, login: str) -> Role:
    """The role that the site file gives a user."""
    for role, logins in ((Role.MAINTAIN, repo.maintainers), (Role.WRITE, repo.users)):
        if login.lower() in map(str.lower, logins):
            return role
    return Role.NONE


def responsible_for(pull: Pull, pushers: Iterable[str]) -> list[str]:
    """The logins that must all be trusted, or the code is an outsider's.

    A fork's owner is among them, since they can push unseen.
    """
    owner = [(pull.head_repo or NOBODY).partition("/")[0]] if pull.fork else []
    return list(dict.fromkeys(login.lower() for login in (pull.author, *owner, *pushers)))


def lacks_head(head: str, pushes: list[Push]) -> bool:
    """Whether the forge keeps records of pushes, but has none of this one."""
    return bool(pushes) and all(push.head != head for push in pushes)


def pushers_of(head: str, pushes: list[Push]) -> list[str]:
    """The logins that pushed. If the head has no record, NOBODY is among them: it may be anybody's."""
    return [push.by for push in pushes] + [NOBODY] * lacks_head(head, pushes)


def seen_before(head: SeenHead, comment: Comment) -> bool:
    """Whether the bot saw the head before the comment was written.

    The forge's clock gives whole seconds, so within one second the comment ids decide.
    """
    if int(head.at) != comment.created:
        return head.at < comment.created
    return head.last_comment is not None and head.last_comment < comment.id


def may_have_come_back(head: str, pushes: list[Push]) -> bool:
    """Whether the head may have been replaced and then pushed again.

    Any recent force-push counts, because Gitea erases the records that came before it.
    """
    heads = [push.head for push in pushes]
    left = head in heads and set(heads[heads.index(head) :]) != {head}
    return left or any(push.forced for push in pushes[-2:])


def objection(command: BotCommand, given: Circumstances) -> str | None:
    """Markdown that says why a writer's command is refused and what to do; None if it is allowed."""
    verb, head = command.verb, given.pull.head.commit
    if verb in (Verb.HELP, Verb.KILL):
        return None
    if verb is not Verb.REVIEW and not given.repo.pipelines:
        return "sgate runs no pipeline for this repository. Its operator can list one under `pipelines`."
    if verb in _PASSING and given.role < Role.MAINTAIN:
        return f"`/bot {verb.value}` is for maintainers only. Ask one, or test the commit with `/bot run`."
    if refusal := params_objection(command.params, given.repo):
        return refusal
    if not given.pull.open:
        return "This pull request is closed. Reopen it first."
    if command.commit and not head.startswith(command.commit):
        was = any(earlier.startswith(command.commit) for earlier in given.pull.earlier_heads)
        return (
            f"{code(command.commit)} is not the head of this pull request"
            f"{': a push or force-push has replaced it' if was else ''}. The head is `{head}`. "
            f"If you have looked at that commit, give its full SHA: {_retyped(command, head)}."
        )
    if verb is Verb.APPROVE and not command.commit:
        return f"Name the commit that you have looked at by its full SHA: {_retyped(command, head)}."
    if verb in VOUCHING and not means_the_head(command, given):
        return (
            "A push may have come between your comment and my reading it, so I did nothing. "
            f"If you mean the present head, give its full SHA: {_retyped(command, head)}."
        )
    return _outsider_objection(verb, given) if given.outsider else None


def means_the_head(command: BotCommand, given: Circumstances) -> bool:
    """Whether the command's author certainly meant the present head.

    A short SHA proves nothing: a commit that starts with the same digits takes seconds to make.
    """
    head = given.pull.head.commit
    if command.commit == head or head in command.reason.lower():
        return True
    lookalikes = [old for old in given.pull.earlier_heads if old.startswith(command.commit or head)]
    return given.head_is_certain and set(lookalikes) <= {head}


def _outsider_objection(verb: Verb, given: Circumstances) -> str | None:
    head = given.pull.head.commit
    if verb in TESTING and not given.repo.outsiders_cluster:
        return (
            "This pull request comes from outside the project, and the site file names no "
            "`outsiders_cluster` for this repository, so it cannot be tested. Ask sgate's operator."
        )
    if verb in (Verb.RUN, Verb.MERGE) and given.pull.approved != head:
        return (
            "This pull request comes from outside the project, so each push needs approval. "
            f"Look at the change, then comment `/ok to test {head}`."
        )
    return None


def _retyped(command: BotCommand, head: str) -> str:
    """The command as it should be typed again, with the head's full SHA."""
    if command.verb is Verb.APPROVE:
        return f"`/ok to test {head}`"
    reason = ' --comment "REASON"' if command.verb is Verb.SKIP else ""
    return f"`/bot {command.verb.value} {head}{reason}`"
