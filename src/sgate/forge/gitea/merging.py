"""Reads a Gitea branch's protection, and merges within it.

Gitea applies the rules even to an admin, unless the call asks for force. It does not say beforehand which of
them are unmet, so that is worked out here as Gitea does it.
"""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from sgate.forge import merging
from sgate.forge.errors import MissingError, RefusedError
from sgate.forge.payloads import at, listed, login, text, whole
from sgate.model.forge import MergeOutcome, MergeResult, MergeRules, Obstacle, Pull, Role

_STYLES = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}
_OUTCOMES = {
    "Please try again later": MergeOutcome.LATER,  # it checks for conflicts after each move of the base
    "head out of date": MergeOutcome.HEAD_MOVED,
    "merge push out of date": MergeOutcome.BASE_MOVED,
}
_CHECK_S = 10  # for Gitea's search for conflicts, which follows each move of the head or the base
_GLOB_PART = re.compile(r"\*\*|\\.|\[[^]]+\]|\{[^{}]*\}|.", re.DOTALL)


class GiteaMerging(merging.Merging):
    """`Merging` for Gitea."""

    def rules(self, branch: str) -> MergeRules:
        repo = self._rest.get(self._repo).data
        allowed = [style for style, key in _STYLES.items() if at(repo, key) is True]
        allowed.sort(key=lambda style: style != text(repo, "default_merge_style"))
        style = merging.best_style(allowed)
        must_hold_tip = at(self._protection(branch), "block_on_outdated_branch") is True
        return MergeRules(style, up_to_date=must_hold_tip or style == "fast-forward-only")

    def requires_status(self, branch: str, context: str) -> bool:
        rule = self._protection(branch)
        patterns = listed(rule, "status_check_contexts") or ["*"]
        return at(rule, "enable_status_check") is True and any(matches(each, context) for each in patterns)

    def _protection(self, branch: str) -> dict[str, Any]:
        """The branch with its rule. Only an admin gets the rule, and `rule_name` with it."""
        found: dict[str, Any] = self._rest.get(f"{self._repo}/branches/{quote(branch, safe='')}").data
        if name := text(found, "effective_branch_protection_name"):
            found |= self._rest.get(f"{self._repo}/branch_protections/{quote(name, safe='')}").data
        return found

    def _unmet_rules(self, pull: Pull, user: str, role: Role, gates: Collection[str]) -> Iterator[Obstacle]:
        rule = self._protection(pull.base_branch)
        if at(rule, "user_can_merge") is False:
            yield merging.may_not_merge("the bot", pull.base_branch)
        yield from self._dependencies(pull)
        if not pull.draft and not self._is_mergeable(pull):
            cure = f"if that lasts, merge {pull.base_branch} into it"
            yield Obstacle(f"Gitea finds a conflict, or is still looking for one; {cure}", waits=True)
        if at(rule, "protected") is not True:
            return
        if not text(rule, "rule_name") and role < Role.MAINTAIN:
            yield Obstacle(f"Gitea tells only admins who may merge into {pull.base_branch}; make the bot one")
        if at(rule, "enable_merge_whitelist") is True and not self._is_listed(user, rule):
            yield merging.may_not_merge(user, pull.base_branch)
        yield from self._reviews(pull, rule)
        if at(rule, "enable_status_check") is True:
            yield from self._statuses(pull, listed(rule, "status_check_contexts") or ["*"], gates)
        yield from self._protected_files(pull, text(rule, "protected_file_patterns"))

    def _is_mergeable(self, pull: Pull) -> bool:
        """Gitea's check follows no renames, so it can find a conflict that git does not.

        Its answer is the same for as long as the check takes.
        """
        deadline = time.monotonic() + _CHECK_S
        while at(self._rest.get(f"{self._repo}/pulls/{pull.number}").data, "mergeable") is False:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.5)
        return True

    def _is_listed(self, user: str, rule: Any) -> bool:
        if user.lower() in (name.lower() for name in listed(rule, "merge_whitelist_usernames")):
            return True
        names = listed(rule, "merge_whitelist_teams")
        for team in self._rest.numbered(f"{self._repo}/teams").data if names else ():
            if text(team, "name") in names:
                with contextlib.suppress(RefusedError):
                    self._rest.get(f"/teams/{whole(team, 'id')}/members/{quote(user, safe='')}")
                    return True
        return False

    def _reviews(self, pull: Pull, rule: Any) -> Iterator[Obstacle]:
        """Gitea calls a review official if it is the latest of someone whose reviews count."""
        reviews = self._rest.numbered(f"{self._repo}/pulls/{pull.number}/reviews").data
        counted = [each for each in reviews if at(each, "official") and not at(each, "dismissed")]

        def having(state: str) -> list[Any]:
            return [each for each in counted if text(each, "state") == state]

        fresh_only = at(rule, "ignore_stale_approvals")
        approvals = [each for each in having("APPROVED") if not (fresh_only and at(each, "stale"))]
        yield from merging.missing_approvals(len(approvals), whole(rule, "required_approvals"))
        if at(rule, "block_on_rejected_reviews"):
            yield from merging.requested_changes(login(each, "user") for each in having("REQUEST_CHANGES"))
        if at(rule, "block_on_official_review_requests"):
            for each in having("REQUEST_REVIEW"):
                yield Obstacle(f"it waits for a review by {login(each, 'user') or text(each, 'team.name')}")

    def _statuses(self, pull: Pull, patterns: list[str], gates: Collection[str]) -> Iterator[Obstacle]:
        states = {status.context: status.state for status in self._forge.statuses(pull.head)}
        states |= dict.fromkeys(gates, "success")
        for pattern in patterns:
            for name in [name for name in states if matches(pattern, name)] or [pattern]:
                yield from merging.required_status(name, states.get(name, ""))

    def _protected_files(self, pull: Pull, patterns: str) -> Iterator[Obstacle]:
        if globs := [each.strip() for each in patterns.lower().split(";") if each.strip()]:
            for file in self._rest.numbered(f"{self._repo}/pulls/{pull.number}/files").data:
                if any(matches(glob, text(file, "filename").lower(), "./") for glob in globs):
                    yield Obstacle(f"it changes the protected file {text(file, 'filename')}")
                    return

    def _dependencies(self, pull: Pull) -> Iterator[Obstacle]:
        with contextlib.suppress(MissingError):  # they are turned off
            for each in self._rest.numbered(f"{self._repo}/issues/{pull.number}/dependencies").data:
                if text(each, "state") == "open":
                    yield Obstacle(f"it depends on #{whole(each, 'number')}, which is open")

    def _is_behind(self, pull: Pull) -> bool:
        query = {"sha": self._forge.branch_head(pull.base_branch), "not": pull.head, "limit": 1}
        try:
            return bool(self._rest.get(f"{self._repo}/commits", **query, stat="false", files="false").data)
        except MissingError:  # its answer if there is no such commit
            return False

    def _hold_back(self, pull: Pull) -> MergeResult | None:
        """Looks for open dependencies, which the call reports as an internal error."""
        obstacle = next(self._dependencies(pull), None)
        return MergeResult(MergeOutcome.REFUSED, obstacle.reason) if obstacle else None

    def _call(self, pull: Pull, style: str) -> str:
        body = {"Do": style, "head_commit_id": pull.head}
        self._rest.send("POST", f"{self._repo}/pulls/{pull.number}/merge", body)
        return ""

    def _outcome_of(self, refusal: RefusedError) -> MergeOutcome:
        return _OUTCOMES.get(refusal.words, MergeOutcome.REFUSED)


def matches(glob: str, name: str, separators: str = "") -> bool:
    """Whether a glob of Gitea's matches. `*` and `?` stop at the separators, and `**` does not."""
    try:
        return bool(re.fullmatch(_regex(glob, f"[^{separators}]" if separators else "."), name, re.DOTALL))
    except re.error:  # Gitea ignores such a pattern too
        return False


def _regex(glob: str, one: str) -> str:
    def translated(part: str) -> str:
        if len(part) > 2 and part[0] == "{":
            return f"(?:{'|'.join(_regex(each, one) for each in part[1:-1].split(','))})"
        if len(part) > 2:
            return part.replace("[!", "[^", 1)
        return {"**": ".*", "*": f"{one}*", "?": one}.get(part) or re.escape(part[-1])

    return "".join(map(translated, _GLOB_PART.findall(glob)))
