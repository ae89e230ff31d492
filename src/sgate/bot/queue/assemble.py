"""Puts a batch together, unless something speaks against a member that takes no run to find."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from sgate.bot.context import RepoContext
from sgate.bot.queue import acts, gates, runs, standing
from sgate.bot.queue.overlap import overlap
from sgate.bot.queue.source import BatchSource
from sgate.bot.requests import gate
from sgate.bot.requests.plan import Planned, gate_name
from sgate.bot.requests.size_limits import TooLarge
from sgate.bot.requests.weakening import pipeline_at, weakenings
from sgate.bot.text.markdown import code, error_block, paragraphs, some
from sgate.bot.text.request import weakenings_markdown
from sgate.model.bot import PipelineResult
from sgate.model.merge import Conflict, Merge
from sgate.model.merge_queue import BatchLink, MergeBatch, QueueCause, QueueMember, QueueReason
from sgate.model.revision import Revision
from sgate.model.run import State

_STYLES_FOR_BATCHES = ("merge", "squash")  # a rebase may stop at a conflict that the merge does not have


def assemble(context: RepoContext, branch: str, act: acts.Assemble) -> acts.Outcome:
    """The batch of these members, or of as many of the first as may share one; or why not."""
    if not context.repo.pipelines:  # the site file has changed since they joined
        reason = QueueReason(QueueCause.REFUSED, "sgate runs no pipeline for this repository")
        return acts.Objected(tuple(acts.Objection(member.key, reason) for member in act.members))
    rules = context.forge.merge_rules(branch)
    members = act.members if rules.style in _STYLES_FOR_BATCHES and not rules.up_to_date else act.members[:1]
    # Only a batch's last commit is tested, so a later member could hide that such a one fails.
    doubted = (at for at, member in enumerate(members) if runs.has_failed_alone(context, member))
    members = members[: next(doubted, len(members)) + 1]
    with context.writing() as store:
        key = f"batch-{store.marks.count('batches')}"
    outcome: acts.Outcome | None = None
    try:
        outcome = _Assembly(context, key, branch, act.tip, members).outcome()
    except TooLarge as error:
        reason = QueueReason(QueueCause.REFUSED, "it is too large", str(error))
        outcome = acts.Objected((acts.Objection(members[0].key, reason),))
    finally:
        if not isinstance(outcome, acts.Assembled):
            context.mirror.remove(key)
    return outcome


class _Assembly:
    """One try at a batch."""

    def __init__(
        self, context: RepoContext, key: str, branch: str, tip: str, members: Sequence[QueueMember]
    ) -> None:
        self._context, self._key, self._branch, self._tip, self._members = context, key, branch, tip, members
        self._by_pull = {member.pull: member for member in members}
        self._source = BatchSource(context, key, branch, tip, members)
        self._checkout, self._paths = self._source.checkout, context.repo.pipelines

    def outcome(self) -> acts.Outcome:
        named = [PipelineResult(path, gate_name(self._checkout, path)) for path in self._paths]
        if objections := tuple(map(self._conflict, self._checkout.conflicts)) or self._forges(named):
            return acts.Objected(objections)
        planned = [self._source.plan(path) for path in self._paths]
        if objections := self._first_at_fault(planned):
            return acts.Objected(objections)
        if amiss := next((each.result for each in planned if self._is_amiss(each)), None):
            summary = f"{code(amiss.path)} does not fit all of its batch together"
            return acts.Abandoned(
                QueueReason(QueueCause.UNDECIDED, summary, amiss.error and error_block(amiss.error))
            )
        gating = [each.result for each in planned if each.plan and each.plan.is_decisive]
        if len(gating) < len(planned) and (
            objections := self._untested(named, gating) or self._forges(gating)
        ):
            return acts.Objected(objections)
        merges = self._checkout.merges
        batch = MergeBatch(
            self._key,
            self._tip,
            tuple(BatchLink(self._of(each).key, each.member.pull, each.commit, each.tree) for each in merges),
            # If it tests less, a maintainer has accepted that.
            results=tuple(replace(result, is_gating=True, weakenings=()) for result in gating),
            edited=tuple(each.result.path for each in planned if self._is_edited(each)),
        )
        return acts.Assembled(batch)

    def _of(self, merge: Merge | Conflict) -> QueueMember:
        return self._by_pull[merge.member.pull]

    def _forges(self, results: Sequence[PipelineResult]) -> tuple[acts.Objection, ...]:
        """What the forge has against the members, if these pipelines pass."""
        return standing.objections(self._context, self._branch, self._members, tuple(results))

    def _conflict(self, conflict: Conflict) -> acts.Objection:
        others = ", ".join(f"#{each.pull}" for each in conflict.against) or code(self._branch)
        summary = f"it conflicts with {others} in {some(conflict.files)}"
        if not conflict.files:
            summary = f"it has no commit in common with {others}"
        behind = tuple(self._by_pull[each.pull].key for each in conflict.against)
        return acts.Objection(self._of(conflict).key, QueueReason(QueueCause.CONFLICT, summary), behind)

    def _first_at_fault(self, planned: Sequence[Planned]) -> tuple[acts.Objection, ...]:
        """The objection to the first member that has one, on top of those ahead. It changes what follows."""
        for index, merge in enumerate(self._checkout.merges):
            ahead = self._members[:index]
            reasons = (self._against_pipeline(merge, ahead, whole) for whole in planned)
            if reason := self._overlap(merge, ahead) or next(filter(None, reasons), None):
                depends = reason.cause in (QueueCause.STACKED, QueueCause.FAILURE)
                return (
                    acts.Objection(self._of(merge).key, reason, tuple(each.key for each in ahead if depends)),
                )
        return ()

    def _overlap(self, merge: Merge, ahead: Sequence[QueueMember]) -> QueueReason | None:
        """Object if it has nothing to merge, or should not share a batch with those ahead."""
        repository, head = self._checkout.repository, merge.member.head
        if repository.is_ancestor(head, self._tip):
            return QueueReason(QueueCause.REFUSED, f"{code(self._branch)} has all its commits already")
        why = overlap(repository, self._tip, merge.base, head) if ahead else None
        return QueueReason(QueueCause.STACKED, why) if why else None

    def _against_pipeline(
        self, merge: Merge, ahead: Sequence[QueueMember], whole: Planned
    ) -> QueueReason | None:
        """Object as the pipeline's gate would, if those ahead were the base.

        The plan of the `whole` batch mostly tells enough, which spares writing the files of each merge.
        """
        member, path, plan = self._of(merge), whole.result.path, whole.plan
        has_pauses = plan and any(job.state is State.PAUSED for job in plan.jobs)
        if plan and not has_pauses and pipeline_at(self._checkout, merge.commit, path):
            tests_less = weakenings(self._checkout, path, plan, merge)
        else:
            result, _, plan = self._source.plan(path, self._checkout.of(merge))
            if not plan:
                return self._broken(result, ahead)
            tests_less = result.weakenings
        if tests_less and not member.by_maintainer:
            cure = f"So a maintainer must queue it: `/bot merge {member.head}`."
            details = paragraphs(weakenings_markdown(tests_less), cure)
            return QueueReason(QueueCause.REFUSED, "a change that tests less needs a maintainer", details)
        if plan.waits_for_pauses:
            return QueueReason(QueueCause.HELD_UP, f"pauses leave {code(path)} nothing to test it with")
        return None

    def _broken(self, result: PipelineResult, ahead: Sequence[QueueMember]) -> QueueReason:
        base = replace(self._checkout, revision=Revision(self._tip, self._tip), base_ref=None, merges=())
        errors = result.error, self._source.plan(result.path, base).result.error
        summary, details = f"{code(result.path)} cannot run", error_block(result.error)
        if len({re.sub(r":\d+", "", error) for error in errors}) == 1:  # lines may have moved
            return QueueReason(QueueCause.BASE, f"{summary} on the base branch either", details)
        summary += f" with it on top of {', '.join(f'#{each.pull}' for each in ahead) or 'the base branch'}"
        return QueueReason(QueueCause.FAILURE, summary, details, result)

    def _is_amiss(self, planned: Planned) -> bool:
        """Whether the whole batch has a fault that none of its members has on its own."""
        is_accepted = not planned.result.weakenings or any(member.by_maintainer for member in self._members)
        return not planned.plan or planned.plan.waits_for_pauses or not is_accepted

    def _is_edited(self, planned: Planned) -> bool:
        before = pipeline_at(self._checkout, self._tip, planned.result.path)
        return not (before and planned.plan) or before.jobs != planned.plan.pipeline.jobs

    def _untested(
        self, results: Sequence[PipelineResult], gating: Sequence[PipelineResult]
    ) -> tuple[acts.Objection, ...]:
        """If the batch selects no required job: object to each member whose gates are not passed."""
        cure = 'A maintainer can pass it with `/bot skip --comment "REASON"`.'
        why = "it selects no job that must pass, so that nothing passes its gate"
        reason = QueueReason(QueueCause.REFUSED, why, cure)
        objections = []
        for member in () if gating else self._members:
            statuses = gates.after_pass(self._context, self._branch, member, ())
            passed = {status.context for status in statuses if status.state == "success"}
            if not passed.issuperset(map(gate.status_name, results)):
                objections.append(acts.Objection(member.key, reason))
        return tuple(objections)
