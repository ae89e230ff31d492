"""Reads a GitHub branch's rulesets and classic protection, and merges within them.

GitHub's merge call lets an admin, or anyone on a bypass list, pass over the rules without a word. So it is
made only for a pull request that GitHub itself calls ready.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from sgate.forge import merging, payloads
from sgate.forge.errors import RefusedError
from sgate.forge.github import graphql
from sgate.forge.payloads import at, listed, text, whole
from sgate.model.forge import MergeOutcome, MergeResult, MergeRules, Obstacle, Pull, Role

_STYLES = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
_READY = ("clean", "unstable", "has_hooks")  # "unstable": a status that is not required has not passed
_BRANCH = """query($owner: String!, $name: String!, $branch: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    mergeQueue(branch: $branch) { id }
    ref(qualifiedName: $ref) { refUpdateRule { requiresLinearHistory } }
  }
}"""
_DECISION = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision } }
}"""


@dataclass
class _Protection:
    """The sum of a branch's rulesets and its classic protection."""

    styles: set[str] = field(default_factory=lambda: set(_STYLES))
    statuses: list[str] = field(default_factory=list)
    approvals: int = 0
    has_reviews: bool = False
    up_to_date: bool = False
    has_queue: bool = False
    locked: bool = False
    hidden: bool = False  # the classic protection is there, but the token may not read it
    mergers: Any = None  # the classic protection's `restrictions`

    def add_rule(self, kind: str, settings: Any) -> None:
        self.statuses += [text(each, "context") for each in listed(settings, "required_status_checks")]
        self.approvals = max(self.approvals, whole(settings, "required_approving_review_count"))
        self.up_to_date |= at(settings, "strict_required_status_checks_policy") is True
        self.styles &= set(listed(settings, "allowed_merge_methods") or _STYLES)
        self.has_reviews |= kind == "pull_request"
        self.has_queue |= kind == "merge_queue"
        self.locked |= kind == "update"
        if kind == "required_linear_history":
            self.styles.discard("merge")

    def add_classic(self, rule: Any) -> None:
        self.statuses += listed(rule, "required_status_checks.contexts")
        self.up_to_date |= at(rule, "required_status_checks.strict") is True
        self.mergers = at(rule, "restrictions")
        if reviews := at(rule, "required_pull_request_reviews"):
            self.add_rule("pull_request", reviews)
        for kind, key in (("update", "lock_branch"), ("required_linear_history",) * 2):
            if at(rule, f"{key}.enabled"):
                self.add_rule(kind, None)


class GitHubMerging(merging.Merging):
    """`Merging` for GitHub."""

    def rules(self, branch: str) -> MergeRules:
        repo, rule = self._rest.get(self._repo).data, self._protection(branch)
        # A token that may not write is not told which styles the repository allows.
        allowed = [
            each for each, key in _STYLES.items() if each in rule.styles and at(repo, key) is not False
        ]
        return MergeRules(merging.best_style(allowed), rule.up_to_date, rule.has_queue)

    def requires_status(self, branch: str, context: str) -> bool:
        return context in self._protection(branch).statuses

    def _protection(self, branch: str) -> _Protection:
        found, name = _Protection(), quote(branch, safe="")
        with contextlib.suppress(RefusedError):  # the plan or the server has no rulesets
            for rule in self._rest.linked(f"{self._repo}/rules/branches/{name}").data:
                found.add_rule(text(rule, "type"), at(rule, "parameters"))
        summary = at(self._rest.get(f"{self._repo}/branches/{name}").data, "protection")
        if at(summary, "enabled") is True:
            try:
                found.add_classic(self._rest.get(f"{self._repo}/branches/{name}/protection").data)
            except RefusedError:
                found.add_classic(summary)
                found.hidden = True
            more = self._ask(_BRANCH, branch=branch, ref=f"refs/heads/{branch}")
            found.has_queue |= at(more, "mergeQueue") is not None
            if at(more, "ref.refUpdateRule.requiresLinearHistory"):
                found.styles.discard("merge")
        return found

    def _ask(self, query: str, **variables: Any) -> Any:
        owner, name = unquote(self._repo).split("/")[-2:]
        return at(graphql.ask(self._rest, query, owner=owner, name=name, **variables), "repository")

    def _unmet_rules(self, pull: Pull, user: str, role: Role, gates: Collection[str]) -> Iterator[Obstacle]:
        rule, branch = self._protection(pull.base_branch), pull.base_branch
        if rule.locked:
            yield Obstacle(f"{branch} is locked to all who do not bypass its rules")
        if role < Role.MAINTAIN:  # a list of who may push never binds maintainers
            if rule.mergers and not self._is_listed(user, rule.mergers):
                yield merging.may_not_merge(user, branch)
            elif rule.hidden and text(self._rest.get(self._repo).data, "owner.type") == "Organization":
                yield Obstacle(
                    f"the bot may not read who may merge into {branch}; let it read Administration"
                )
        yield from self._reviews(pull, rule)
        yield from self._statuses(pull, [name for name in rule.statuses if name not in gates])

    def _is_listed(self, user: str, mergers: Any) -> bool:
        if user.lower() in (text(each, "login").lower() for each in listed(mergers, "users")):
            return True
        owner = self._repo.split("/")[-2]
        for team in listed(mergers, "teams"):
            path = f"/orgs/{owner}/teams/{quote(text(team, 'slug'))}/memberships/{quote(user, safe='')}"
            with contextlib.suppress(RefusedError):
                if text(self._rest.get(path).data, "state") == "active":
                    return True
        return False

    def _reviews(self, pull: Pull, rule: _Protection) -> Iterator[Obstacle]:
        """Counts the reviews, and then asks for GitHub's decision, which knows of code owners too."""
        if not (rule.has_reviews or rule.hidden):
            return
        found: list[Obstacle] = []
        if rule.has_reviews:
            reviews = self._forge.reviews(pull.number)
            latest = {each.author: each.state for each in reviews if each.state != "comment"}
            states = {who: state for who, state in latest.items() if self._counts(who)}
            found += merging.missing_approvals([*states.values()].count("approved"), rule.approvals)
            found += merging.requested_changes(who for who, state in states.items() if state == "changes")
        yield from found
        decision = (
            "" if found else text(self._ask(_DECISION, number=pull.number), "pullRequest.reviewDecision")
        )
        if decision == "CHANGES_REQUESTED":
            yield from merging.requested_changes(["a reviewer"])
        elif decision == "REVIEW_REQUIRED":
            yield Obstacle("it needs an approval that it does not have")

    def _counts(self, reviewer: str) -> bool:
        """An App has no role, and may count all the same."""
        return reviewer.endswith("[bot]") or self._forge.role(reviewer) >= Role.WRITE

    def _statuses(self, pull: Pull, names: list[str]) -> Iterator[Obstacle]:
        """A required name may be a status's or a check run's. If it is both, both must pass."""
        if not names:
            return
        states = [(status.context, status.state) for status in self._forge.statuses(pull.head)]
        absent = [""]
        try:
            runs = self._rest.linked(f"{self._repo}/commits/{pull.head}/check-runs", "check_runs").data
        except RefusedError:  # so a name that no status has may have passed
            runs, absent = [], []
        latest = {text(run, "name"): run for run in sorted(runs, key=lambda run: whole(run, "id"))}
        states += [(name, text(run, "conclusion")) for name, run in latest.items()]
        for name in names:
            for state in [state for each, state in states if each == name] or absent:
                yield from merging.required_status(name, state)

    def _is_behind(self, pull: Pull) -> bool:
        tip = self._forge.branch_head(pull.base_branch)
        return (
            whole(self._rest.get(f"{self._repo}/compare/{tip}...{pull.head}", per_page=1).data, "behind_by")
            > 0
        )

    def _hold_back(self, pull: Pull) -> MergeResult | None:
        """GitHub's view lags behind a new status or base, so a block without a known cause may yet pass."""
        state = text(self._rest.get(f"{self._repo}/pulls/{pull.number}").data, "mergeable_state")
        rule = self._protection(pull.base_branch)
        if rule.has_queue:
            return MergeResult(MergeOutcome.REFUSED, f"{pull.base_branch} has GitHub's merge queue")
        if state == "dirty":
            return MergeResult(MergeOutcome.REFUSED, f"it conflicts with {pull.base_branch}")
        if state == "behind" or (rule.up_to_date and self._is_behind(pull)):
            return MergeResult(MergeOutcome.REFUSED, f"it must be up to date with {pull.base_branch}")
        if unmet := list(self._unmet_rules(pull, "", Role.MAINTAIN, gates=())):
            outcome = MergeOutcome.LATER if all(each.waits for each in unmet) else MergeOutcome.REFUSED
            return MergeResult(outcome, "; ".join(each.reason for each in unmet))
        if state == "blocked":
            return MergeResult(MergeOutcome.LATER, f"GitHub says that a rule of {pull.base_branch} blocks it")
        if state not in _READY:
            return MergeResult(MergeOutcome.LATER, "GitHub has not yet worked out whether it can be merged")
        return None

    def _call(self, pull: Pull, style: str) -> str:
        body = {"merge_method": style, "sha": pull.head}
        return payloads.commit(self._rest.send("PUT", f"{self._repo}/pulls/{pull.number}/merge", body), "sha")

    def _outcome_of(self, refusal: RefusedError) -> MergeOutcome:
        """A head that really moved has been ruled out, so that "modified" means GitHub's own lag."""
        is_lag = refusal.status == 409 or "was modified" in refusal.words or "in progress" in refusal.words
        return MergeOutcome.LATER if is_lag else MergeOutcome.REFUSED
