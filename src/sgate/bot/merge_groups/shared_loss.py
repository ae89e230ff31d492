"""Puts off the result of a merge group whose benchmark may only have added up its members' losses.

GitHub would take its last member out. So the gate stays pending, and the group is run again once those ahead
are merged. Comparing it with the group ahead at once would not do: GitHub may merge both on the later result.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.model import kinds
from sgate.model.bot import PipelineResult, RunRequest
from sgate.model.forge import MergeGroup
from sgate.model.run import RunView, State
from sgate.model.trigger import TriggerKind

_WAITS = "A benchmark did not pass with those ahead. It is measured again when they are merged."


def unless_shared(request: RunRequest, result: PipelineResult, view: RunView) -> PipelineResult:
    """The result, or a pending one if its run has only found a loss that several members may share."""
    if request.trigger is not TriggerKind.MERGE_GROUP or len(request.members) == 1:
        return result
    red = [job.verdict for job in view.required_jobs if job.state in (State.FAILED, State.ERROR)]
    is_loss = red and all(each and each.kind in (kinds.SLOWER, kinds.UNDECIDED) for each in red)
    if not is_loss or result.state not in (State.FAILED, State.ERROR):
        return result
    if request.stop_reason:
        return replace(result, state=State.CANCELLED)
    return replace(result, state=State.PENDING, summary=_WAITS)


def is_due_again(request: RunRequest, groups: Sequence[MergeGroup]) -> bool:
    """Whether a group's result was put off, and no group is ahead of it any more."""
    is_put_off = any(result.run and result.state is State.PENDING for result in request.results)
    return is_put_off and {each.number for each in groups}.isdisjoint(it.pull for it in request.members[:-1])
