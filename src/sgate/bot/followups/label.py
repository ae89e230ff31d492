"""Keeps a label on exactly those pull requests whose head has the required approvals."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import cache

from sgate.bot.context import log
from sgate.bot.round_robin import RoundRobin
from sgate.forge.api import Forge
from sgate.forge.errors import MissingError, RefusedError
from sgate.model.forge import Pull, Review, Role
from sgate.model.site import ApprovalLabel, RepoSettings


def is_approved(pull: Pull, reviews: Sequence[Review], needed: int, role: Callable[[str], Role]) -> bool:
    """Whether enough writers approve of the head, and none asks for changes.

    An approval lapses with a push. A request for changes stands until it is withdrawn.
    """
    latest = {review.author.lower(): review for review in reviews if review.state != "comment"}
    latest.pop(pull.author.lower(), None)
    approvals = [
        review
        for review in latest.values()
        if review.state == "approved" and (review.commit == pull.head if review.commit else not review.stale)
    ]
    objections = [review for review in latest.values() if review.state == "changes"]

    def writers(some: list[Review]) -> int:
        return sum(role(review.author) >= Role.WRITE for review in some)

    return len(approvals) >= needed and writers(approvals) >= needed and not writers(objections)


class Labeller:
    """Adds and removes one repository's approval label."""

    def __init__(self, repo: RepoSettings, forge: Forge) -> None:
        self._repo, self._forge = repo, forge
        self._round_robin = RoundRobin()
        self._lock = threading.Lock()  # or a thread with older reviews could set the label last

    def sync(self, number: int) -> None:
        """Correct the label of one pull request."""
        if not (label := self._repo.label):
            return
        with self._lock:
            try:
                pull = self._forge.pull(number)
                wanted = self._change(pull, label, self._forge.role)
                if wanted is not None:
                    (self._forge.add_label if wanted else self._forge.remove_label)(number, label.name)
            except MissingError:
                pass
            except RefusedError as error:
                log.warning("%s: #%d cannot be labelled: %s", self._repo.name, number, error)

    def poll(self, pulls: Sequence[Pull]) -> None:
        """Correct the labels of the pull requests whose turn it is."""
        if not (label := self._repo.label) or self._forge.is_short_of_requests():
            return
        role = cache(self._forge.role)
        for pull in self._round_robin.due(pulls):
            try:
                differs = self._change(pull, label, role) is not None
            except RefusedError:
                differs = True
            if differs:
                self.sync(pull.number)  # the list may be old by now

    def _change(self, pull: Pull, label: ApprovalLabel, role: Callable[[str], Role]) -> bool | None:
        """True to add the label, false to remove it, and None if it is as it should be."""
        if not pull.open:
            return None
        wanted = is_approved(pull, self._forge.reviews(pull.number), label.approvals, role)
        return None if wanted == (label.name.lower() in map(str.lower, pull.labels)) else wanted
