"""Merges pull requests within a branch's rules: the steps and the words that all forges share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator

from sgate.forge.api import Forge
from sgate.forge.errors import RefusedError
from sgate.forge.http.rest import Rest
from sgate.model.forge import MergeOutcome, MergeResult, MergeRules, Obstacle, Pull, Role

# A rebase replays each commit, which can end in another tree than the merge that was tested.
_SAME_TREE = ("merge", "squash")
_NO_STYLE = "the repository allows no way of merging"


class Merging(ABC):
    """The merging methods of one `Forge`. A subclass reads its forge's rules, and makes the call."""

    def __init__(self, forge: Forge, rest: Rest, repo: str) -> None:
        self._forge = forge
        self._rest = rest
        self._repo = repo  # its path in the API

    @abstractmethod
    def rules(self, branch: str) -> MergeRules: ...

    @abstractmethod
    def requires_status(self, branch: str, context: str) -> bool: ...

    @abstractmethod
    def _unmet_rules(self, pull: Pull, user: str, role: Role, gates: Collection[str]) -> Iterator[Obstacle]:
        """The obstacles that come from the branch's protection, apart from being up to date."""

    @abstractmethod
    def _is_behind(self, pull: Pull) -> bool:
        """Whether the base branch has commits that the head lacks."""

    @abstractmethod
    def _hold_back(self, pull: Pull) -> MergeResult | None:
        """Why the call must not be made, for what the call itself would let pass or fail to explain."""

    @abstractmethod
    def _call(self, pull: Pull, style: str) -> str:
        """Asks the forge to merge. Returns the new commit, if the answer names it."""

    @abstractmethod
    def _outcome_of(self, refusal: RefusedError) -> MergeOutcome: ...

    def obstacles(self, pull: Pull, user: str, gates: Collection[str]) -> list[Obstacle]:
        if not pull.open:
            return [Obstacle("it is merged already" if pull.merged else "it is closed")]
        rules, role = self.rules(pull.base_branch), self._forge.role(user)
        reasons = {
            "it is a draft": pull.draft,
            f"{user} may not write to the repository": role < Role.WRITE,
            _NO_STYLE: not rules.style,
            f"{pull.base_branch} takes changes only through GitHub's merge queue": rules.has_queue,
            f"it must be up to date with {pull.base_branch}": rules.up_to_date and self._is_behind(pull),
        }
        found = [Obstacle(reason) for reason, holds in reasons.items() if holds]
        return list(dict.fromkeys([*found, *self._unmet_rules(pull, user, role, gates)]))

    def merge(self, pull: Pull, base: str) -> MergeResult:
        if result := self._settled(pull):
            return result
        if not (style := self.rules(pull.base_branch).style):
            return MergeResult(MergeOutcome.REFUSED, _NO_STYLE)
        if result := self._hold_back(pull):
            return result
        if self._forge.branch_head(pull.base_branch) != base:
            return self._settled(pull) or MergeResult(MergeOutcome.BASE_MOVED)
        try:
            commit = self._call(pull, style)
        except RefusedError as refusal:
            return self._settled(pull) or MergeResult(self._outcome_of(refusal), refusal.words)
        if commit:
            return MergeResult(MergeOutcome.MERGED, commit=commit)
        return self._settled(pull) or MergeResult(MergeOutcome.LATER, "the merge is not on record yet")

    def _settled(self, pull: Pull) -> MergeResult | None:
        """The result, if the pull request's present state decides it."""
        now = self._forge.pull(pull.number)
        if (now.head, now.base_branch) != (pull.head, pull.base_branch):
            return MergeResult(MergeOutcome.HEAD_MOVED)
        if now.merged:
            return MergeResult(MergeOutcome.MERGED, commit=now.merge_commit)
        if not now.open or now.draft:
            return MergeResult(MergeOutcome.REFUSED, "it is a draft" if now.open else "it is closed")
        return None


def best_style(allowed: Iterable[str]) -> str:
    """The first of the styles that is sure to give the tested tree, or else the first."""
    return min(allowed, key=lambda style: style not in _SAME_TREE, default="")


def missing_approvals(has: int, needs: int) -> Iterator[Obstacle]:
    if has < needs:
        yield Obstacle(f"it needs {needs} approval{'s' * (needs != 1)}, and has {has}")


def requested_changes(logins: Iterable[str]) -> Iterator[Obstacle]:
    return (Obstacle(f"{login} has requested changes") for login in logins)


def required_status(name: str, state: str) -> Iterator[Obstacle]:
    """What a required status in this state amounts to. The state is empty if there is no such status."""
    if state in ("", "pending"):
        yield Obstacle(f"the required status {name} has no result yet", waits=True)
    elif state not in ("success", "skipped", "neutral"):
        yield Obstacle(f"the required status {name} did not pass")


def may_not_merge(who: str, branch: str) -> Obstacle:
    return Obstacle(f"{who} is not among those who may merge into {branch}")
