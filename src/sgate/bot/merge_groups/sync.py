"""Gives each merge group one run request, and stops those whose group is gone.

Webhooks and polls only say when to look; the forge's branches say which groups there are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.commands.roles import Roles
from sgate.bot.context import RepoContext
from sgate.bot.merge_groups.shared_loss import is_due_again
from sgate.bot.requests import lifecycle
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.plan import gate_name
from sgate.forge.errors import MissingError
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, Verb
from sgate.model.errors import SgateError
from sgate.model.forge import MergeGroup, Pull
from sgate.model.merge import Member
from sgate.model.run import State
from sgate.model.trigger import TriggerKind
from sgate.protocol import steady

_CHECKOUT = "merge-groups"
_LOOK_AGAIN_S = 5


def sync_groups(context: RepoContext, task: tasks.SyncMergeGroups) -> None:
    """Bring the run requests in line with the forge's groups. One that fails holds up no other."""
    groups = context.forge.merge_groups()
    asked = steady.now()  # after the listing: a group ahead is then either listed, or in its base branch
    _stop_destroyed(context, groups)
    errors = []
    for group in groups:
        try:
            if _is_new(context, group, groups):
                _add(context, _request_for(context, group, groups, asked))
        except SgateError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    if task.is_announced:  # a webhook may come before the branch has come or gone
        context.schedule(tasks.SyncMergeGroups(), _LOOK_AGAIN_S)


def _stop_destroyed(context: RepoContext, groups: Sequence[MergeGroup]) -> None:
    listed = {(group.head, group.branch) for group in groups}
    with context.reading() as store:
        for request in store.requests.unsettled():
            if _stands(request) and request.live and (request.head, request.branch) not in listed:
                context.update(replace(request, stop_reason="its merge group has left the queue"))


def _stands(request: RunRequest) -> bool:
    return request.trigger is TriggerKind.MERGE_GROUP and not request.stop_reason


def _is_new(context: RepoContext, group: MergeGroup, groups: Sequence[MergeGroup]) -> bool:
    """Whether the group needs a request. A pull request's head has its own gate, and never does."""
    with context.reading() as store:
        earlier = [each for each in store.requests.on_commit(group.head) if each.branch == group.branch]
        standing = [each for each in earlier if _stands(each) and not is_due_again(each, groups)]
        return not standing and not store.pulls.open_at(group.head)


def _request_for(
    context: RepoContext, group: MergeGroup, groups: Sequence[MergeGroup], asked: float
) -> RunRequest:
    """The request for a group. That of a branch which holds no queued change is done already.

    Its base is where it leaves the base branch, not the group ahead: GitHub may merge several groups on the
    result of the last, and those ahead must not choose its jobs or signatures.
    """
    request = RunRequest("", BotCommand(Verb.RUN), group.head, group.branch, asked, None, group.base_branch)
    request = replace(request, trigger=TriggerKind.MERGE_GROUP)
    if not (pull := _pull_of(context, group)) or not pull.open:
        return replace(request, prepared=True)
    with context.mirror.temporary_checkout(_CHECKOUT, group.head, group.base_branch, asked) as checkout:
        commits, base = _beyond(checkout, group.base_branch)
        if not commits:
            return replace(request, prepared=True)
        checkout = replace(checkout, base_ref=base or f"refs/remotes/origin/{group.base_branch}")
        names = {path: gate_name(checkout, path) for path in context.repo.pipelines}
    by_head = {each.head: each for each in groups if each.base_branch == group.base_branch}
    ahead = [_pull_of(context, by_head[commit]) for commit in commits[:-1] if commit in by_head]
    pulls = [*filter(None, ahead), pull]
    members = tuple(Member(each.number, each.head, Roles(context, each).outsider) for each in pulls)
    results = tuple(  # with the gates' names, so that it can be answered even if it never starts
        PipelineResult(path, name, State.PENDING, is_gating=True, summary="A run is starting.")
        for path, name in names.items()
    )
    outsider = any(member.outsider for member in members)
    return replace(request, url=pull.url, outsider=outsider, base=base, members=members, results=results)


def _pull_of(context: RepoContext, group: MergeGroup) -> Pull | None:
    """The pull request that a group's name tells, if there is one to that base branch."""
    try:
        pull = context.forge.pull(group.number)
    except MissingError:
        return None
    return pull if pull.base_branch == group.base_branch else None


def _beyond(checkout: Checkout, branch: str) -> tuple[list[str], str]:
    """The first parents that the branch lacks, oldest first, and the commit that they start from, if any."""
    beyond = f"refs/remotes/origin/{branch}..{checkout.revision.head}"
    commits = checkout.repository.git("rev-list", "--first-parent", "--reverse", beyond).split()
    return commits, (checkout.repository.commit_of(f"{commits[0]}^") if commits else None) or ""


def _add(context: RepoContext, request: RunRequest) -> None:
    what = "is no merge group" if request.prepared else "is a merge group"
    context.log_info("%r at %s %s", request.branch, request.head[:10], what)
    with context.writing() as store:
        request = replace(request, key=f"group-{store.marks.count('changes')}")
        if request.prepared:
            store.requests.save(store.requests.add(request), settled=True)
        else:
            lifecycle.add(context, request)
            lifecycle.put_gates(context, request.head)
