"""Holds a merge group to the rules of its members: any writer can push a branch with a group's name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.bot.context import RepoContext
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.plan import Planned
from sgate.bot.requests.weakening import weakenings
from sgate.bot.text.merge import conflict_summary, numbers
from sgate.model.bot import RunRequest
from sgate.model.errors import InputError
from sgate.model.merge import Member
from sgate.model.revision import Revision
from sgate.model.run import State
from sgate.source.merge import tree_of


class GroupRefused(InputError):
    """A merge group may not be run. The message is plain text."""


def group_checkout(context: RepoContext, request: RunRequest) -> Checkout:
    """The checkout of a group's commit, once that is shown to hold its members and nothing else."""
    for member in request.members:
        if member.outsider:
            _check_approved(context, member)
    mirror, branch, limit_mb = context.mirror, request.base_branch, context.size_limit_mb(request.outsider)
    checkout = mirror.merged(request.key, branch, request.members, request.created, request.base, limit_mb)
    if checkout.conflicts:
        conflict = checkout.conflicts[0]
        raise GroupRefused(f"#{conflict.member.pull}: {conflict_summary(conflict, branch)}")
    mirror.add(checkout, request.head, f"refs/heads/{request.branch}")
    if not request.base or tree_of(checkout.repository, request.head) != checkout.merges[-1].tree:
        raise GroupRefused(
            f"Its files are not those of {numbers(request.members)} merged into {branch}. "
            f"Bring the pull request up to date with {branch}, and queue it again."
        )
    return replace(checkout, revision=Revision(request.head, request.head, request.base))


def _check_approved(context: RepoContext, member: Member) -> None:
    with context.reading() as store:
        seen = store.pulls.get(member.pull)
    if not seen or seen.approved != member.head:
        raise GroupRefused(
            f"#{member.pull} comes from outside the project, and its head is not approved. "
            f"Comment there: /ok to test {member.head}"
        )


def unless_weakened(
    context: RepoContext, request: RunRequest, checkout: Checkout, planned: Planned
) -> Planned:
    """The pipeline as it is, or as failed if a member tests less in a way that no maintainer has accepted."""
    result, options, plan = planned
    result = replace(result, weakenings=())
    for merge in checkout.merges if plan else ():
        assert plan
        with context.reading() as store:
            earlier = store.requests.on_commit(merge.member.head)
        earlier = [each for each in earlier if each.base_branch == request.base_branch]
        if found := _unaccepted(weakenings(checkout, result.path, plan, merge), earlier, result.path):
            error = (
                f"#{merge.member.pull} tests less, which a maintainer has to accept there. It "
                f"{'; '.join(found)}. Comment: /bot run {merge.member.head}"
            )
            return Planned(replace(result, state=State.FAILED, error=error), options, None)
    return Planned(result, options, plan)


def _unaccepted(found: Sequence[str], earlier: Sequence[RunRequest], path: str) -> list[str]:
    """The weakenings that no maintainer's run of the head has listed. A pass without a run accepts all."""
    vouched = (result for request in earlier if request.by_maintainer for result in request.results)
    results = [result for result in vouched if result.path == path and result.is_gating]
    if any(result.state in (State.SKIPPED, State.REUSED) for result in results):
        return []
    return [each for each in found if not any(each in result.weakenings for result in results)]
