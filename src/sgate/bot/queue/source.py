"""A batch's checkout, and the plans of its runs."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.bot.context import RepoContext
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.plan import Planned, gate_name, plan_pipeline
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, Verb
from sgate.model.job import Selection
from sgate.model.merge import Member
from sgate.model.merge_queue import QueueMember
from sgate.model.run import State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol import steady
from sgate.source.linked.content import HostDown, LinkedError


class BatchSource:
    """Members merged in order onto a commit of the base branch, in the checkout of `key`.

    The same members and base give the same commits, so it is made anew after a restart.
    """

    def __init__(
        self, context: RepoContext, key: str, branch: str, base: str, members: Sequence[QueueMember]
    ) -> None:
        heads = [Member(member.pull, member.head, member.outsider) for member in members]
        limit_mb = context.size_limit_mb(members[0].outsider)  # an outsider's is alone
        self.checkout = context.mirror.merged(key, branch, heads, steady.now(), base, limit_mb)
        self._context, self._request = context, _request(key, branch, members)

    def plan(self, path: str, at: Checkout | None = None) -> Planned:
        """Plan a pipeline for the whole batch, or `at` another revision of its checkout.

        A submodule or Git LFS file that cannot be had counts as a broken pipeline, unless its host is down.
        """
        checkout = at or self.checkout
        try:
            checkout.fill()
        except HostDown:
            raise
        except LinkedError as error:
            result = PipelineResult(
                path, gate_name(checkout, path), State.FAILED, error=checkout.relative(error)
            )
            return Planned(result, checkout.options(path, Trigger(TriggerKind.MERGE_QUEUE)), None)
        return plan_pipeline(self._context, self._request, checkout, path, Selection())


def _request(key: str, branch: str, members: Sequence[QueueMember]) -> RunRequest:
    """What a batch's runs are planned by. It is not stored."""
    last, is_alone = members[-1], len(members) == 1
    return RunRequest(
        key,
        BotCommand(Verb.RUN),
        last.head,
        last.branch if is_alone else f"merge queue of {branch}",  # no branch has a space in its name
        steady.now(),
        pull=last.pull if is_alone else None,
        base_branch=branch,
        url=last.url if is_alone else "",
        by=last.by if is_alone else None,
        outsider=any(member.outsider for member in members),
        trigger=TriggerKind.MERGE_QUEUE,
    )
