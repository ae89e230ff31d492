"""Asks the forge who may do what, and who pushed a head and when."""

from __future__ import annotations

import time
from functools import cached_property

from sgate.bot.commands import trust
from sgate.bot.context import RepoContext
from sgate.model.bot import SeenPull
from sgate.model.forge import Comment, Pull, Push, Role

_RECORD_TIMEOUT_S, _RECORD_GAP_S = 10, 0.5  # a forge shows a new head before its record of the push


class Roles:
    """What the forge says about the people and pushes of one pull request.

    It serves one sync of the pull request: each question is asked once, and no answer is kept for longer.
    """

    def __init__(self, context: RepoContext, pull: Pull) -> None:
        self._context, self._pull = context, pull
        self._roles: dict[str, Role] = {trust.NOBODY: Role.NONE}

    def role(self, login: str, enough: Role = Role.MAINTAIN) -> Role:
        """The user's role, by the site file or the forge.

        The forge is not asked if the site gives `enough`.
        """
        listed = trust.listed_role(self._context.repo, login)
        if listed < enough and login.lower() not in self._roles:
            self._roles[login.lower()] = self._context.forge.role(login)
        return max(listed, self._roles.get(login.lower(), Role.NONE))

    @cached_property
    def outsider(self) -> bool:
        """Whether anybody without write access can have put code in the pull request.

        Only writers can push to the repository's own branches, so push records are read only for a fork.
        """

        def distrusted(pushers: list[str]) -> bool:
            logins = trust.responsible_for(self._pull, pushers)
            return any(self.role(login, Role.WRITE) < Role.WRITE for login in logins)

        if distrusted(self._heard_pushers):
            return True
        return self._pull.fork and distrusted(trust.pushers_of(self._pull.head, self._pushes))

    def pushed_head(self, login: str) -> bool:
        """Whether this user, and nobody else, pushed the head."""
        pushers = {push.by.lower() for push in self._pushes if push.head == self._pull.head}
        return pushers == {login.lower()}

    def head_predates(self, known: SeenPull, comment: Comment, carefully: bool) -> bool:
        """Whether the head was certainly pushed before the comment was written.

        `carefully` also rules out that it was pushed away and back between two syncs.
        """
        seen = trust.seen_before(known.head, comment)
        if seen and not carefully:
            return True
        recorded = self._context.forge.head_predates(self._pull, comment)
        if recorded is None:
            never_pushed = not known.earlier_heads and not self._heard_pushers
            # Any push in a later second would have moved `updated`. An outsider might hit the same second.
            return seen or (never_pushed and self._pull.updated <= comment.created and not self.outsider)
        # The record of the newest push may be late to appear.
        return recorded or (seen and not trust.may_have_come_back(self._pull.head, self._pushes))

    @cached_property
    def _pushes(self) -> list[Push]:
        """The forge's records of pushes. Waits a little for the record of a new head."""
        pull = self._pull
        with self._context.reading() as store:
            known = store.pulls.get(pull.number)
        age_s = pull.seen - known.head.at if known and known.head.commit == pull.head else 0
        deadline = time.monotonic() + _RECORD_TIMEOUT_S - age_s
        while trust.lacks_head(pull.head, pushes := self._context.forge.pushes(pull)):
            if time.monotonic() >= deadline:
                break
            time.sleep(_RECORD_GAP_S)
        return pushes

    @cached_property
    def _heard_pushers(self) -> list[str]:
        """The pushers that webhooks have named."""
        with self._context.reading() as store:
            return store.pulls.pushers(self._pull.number)
