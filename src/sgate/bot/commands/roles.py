"""Asks the forge who may do what, and when a head was pushed."""

from __future__ import annotations

import time
from functools import cached_property

from sgate.bot.commands import trust
from sgate.bot.context import RepoContext
from sgate.model.bot import SeenPull
from sgate.model.forge import Comment, Pull, Push, Role

_RECORD_PATIENCE_S, _RECORD_GAP_S = 10, 0.5  # a forge shows a new head before its record of the push


class Roles:
    """For one look at a pull request: each question is asked once, and none is remembered for longer."""

    def __init__(self, watch: RepoContext, pull: Pull) -> None:
        self._watch, self._pull = watch, pull
        self._roles: dict[str, Role] = {trust.NOBODY: Role.NONE}

    def role(self, login: str, enough: Role = Role.MAINTAIN) -> Role:
        listed = trust.listed_role(self._watch.repo, login)
        if listed < enough and login.lower() not in self._roles:
            self._roles[login.lower()] = self._watch.forge.role(login)
        return max(listed, self._roles.get(login.lower(), Role.NONE))

    @cached_property
    def outsider(self) -> bool:
        """Only writers can push to the repository's own branches, so its records are read only for a fork."""

        def distrusted(pushers: list[str]) -> bool:
            logins = trust.responsible_for(self._pull, pushers)
            return any(self.role(login, Role.WRITE) < Role.WRITE for login in logins)

        if distrusted(self._heard_pushers):
            return True
        return self._pull.fork and distrusted(trust.pushers_of(self._pull.head, self._pushes))

    def pushed_head(self, login: str) -> bool:
        pushers = {each.by.lower() for each in self._pushes if each.head == self._pull.head}
        return pushers == {login.lower()}

    def head_predates(self, watched: SeenPull, comment: Comment, carefully: bool) -> bool:
        """`carefully` also rules out that the head was pushed away and back between two looks."""
        seen = trust.seen_before(watched.head, comment)
        if seen and not carefully:
            return True
        recorded = self._watch.forge.head_predates(self._pull, comment)
        if recorded is None:
            never_pushed = not watched.earlier_heads and not self._heard_pushers
            # Any push in a later second would have moved `updated`. An outsider might manage the same one.
            return seen or (never_pushed and self._pull.updated <= comment.created and not self.outsider)
        # The record of the newest push may be late to appear.
        return recorded or (seen and not trust.may_have_come_back(self._pull.head, self._pushes))

    @cached_property
    def _pushes(self) -> list[Push]:
        """Waits a little for the record of a head that is new."""
        pull = self._pull
        with self._watch.reading() as memory:
            known = memory.pulls.get(pull.number)
        age_s = pull.seen - known.head.at if known and known.head.commit == pull.head else 0
        deadline = time.monotonic() + _RECORD_PATIENCE_S - age_s
        while trust.lacks_head(pull.head, pushes := self._watch.forge.pushes(pull)):
            if time.monotonic() >= deadline:
                break
            time.sleep(_RECORD_GAP_S)
        return pushes

    @cached_property
    def _heard_pushers(self) -> list[str]:
        with self._watch.reading() as memory:
            return memory.pulls.pushers(self._pull.number)
