"""Carries out `policy.experiments` for a failed job: it gathers what is known, and adds the attempts."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.sources import BaseUnusable, RevisionSource, Sources
from sgate.engine.policy.job import only_tests_failed
from sgate.model.experiments import Conclusion
from sgate.model.run import Attempt, JobRun, Phase, Purpose, State
from sgate.protocol.testing.merge import MergedResults, merge
from sgate.protocol.testing.records import TestStatus

if TYPE_CHECKING:
    from sgate.engine.loop.experiments.facts import Edits


class Investigator:
    """Runs experiments on failed jobs, round by round, until the policy comes to a conclusion.

    Its imports are late, because a run that passes never needs them.
    """

    def __init__(self, context: RunContext, sources: Sources) -> None:
        self._context, self._sources = context, sources
        self._edits: dict[str, Edits] = defaultdict(dict)  # by job
        self._last_seen: dict[str, list[tuple[bool, bool]]] = {}  # by job: what `carry_on` last acted on

    def with_base(self, job: JobRun) -> JobRun:
        """The failed job with its base commit. That is found once, so that all its trials use the same."""
        from sgate.engine.loop.experiments.find_base import find_base

        state = self._context.state
        tried = any(attempt.experiment for attempt in state.attempts[job.name])
        if not job.base_commit and not tried:
            job = replace(job, base_commit=find_base(self._context, state.run.revision, job.name))
            state.put_job(job)
        return job

    def investigate(self, job: JobRun, failed: Attempt, merged: MergedResults | None) -> Conclusion | None:
        """Conclude on a failed attempt, or start the next experiments and return None.

        `merged` is given when only tests failed.
        """
        from sgate.engine.loop.experiments.facts import tree_of
        from sgate.engine.loop.experiments.known_failures import remember
        from sgate.engine.policy.experiments.decide import worth_trying

        context, first = self._context, failed.verdict
        assert first
        if not self._may_experiment(job) or not worth_trying(first, failed_tests=merged is not None):
            return Conclusion(first)
        if conclusion := self._next_round(job, failed, merged):
            revision, base_tree = context.state.run.revision_of(job), tree_of(self._base_of(job))
            remember(context, job, revision, base_tree, conclusion.to_remember)
        return conclusion

    def carry_on(self, job: JobRun) -> None:
        """Start and drop experiments while attempts of the job are still live. It never concludes.

        The allocation in which a shard failed waits only seconds, not for the other shards or for a peer.
        """
        attempts = self._context.state.attempts[job.name]
        if not self._may_experiment(job) or not any(each.state is State.FAILED for each in attempts):
            return
        seen = [(each.live, bool(each.experiment) and each.phase is Phase.UNSENT) for each in attempts]
        if self._last_seen.get(job.name) == seen or not any(each.live for each in attempts):
            return
        if failure := self._failure_so_far(job):
            self._next_round(self.with_base(job), *failure)
        else:  # those that began before the last shard ended are in vain
            last_end = max(each.ended or math.inf for each in attempts if not each.experiment)
            for attempt in attempts:
                if attempt.experiment and attempt.live and attempt.created < last_end:
                    self._context.state.put_attempt(replace(attempt, stopping=True))
        self._last_seen[job.name] = seen

    def set_up_base(self, job: JobRun) -> None:
        """Give the experiments that wait for the base their set-up, or the reason why there is none."""
        state = self._context.state
        waiting = [attempt for attempt in state.attempts[job.name] if attempt.live and attempt.needs_base]
        if not waiting or job.base_setup or not (base := self._base_of(job)):
            return
        try:
            state.change_job(job.name, base_setup=base.build_for(job.name))
        except BaseUnusable as error:
            for attempt in waiting:
                state.put_attempt(replace(attempt, state=State.CANCELLED, submit_error=str(error)))

    def _base_of(self, job: JobRun) -> RevisionSource | None:
        revision = self._context.state.run.revision_of(job)
        return self._sources.of(revision.at(revision.base)) if revision.base else None

    def _may_experiment(self, job: JobRun) -> bool:
        return (
            job.definition.experiments and not job.stopping and self._context.state.run.debug_job != job.name
        )

    def _failure_so_far(self, job: JobRun) -> tuple[Attempt, MergedResults | None] | None:
        """The failed attempt, and the test results of the shards that have ended.

        None if experiments could not clear the job, whatever its other shards do.
        """
        from sgate.engine.policy.experiments.decide import worth_trying

        context, attempts = self._context, self._context.state.attempts[job.name]
        if not job.definition.work.tests:
            request = next((each.experiment for each in attempts if each.experiment and each.live), None)
            return (attempts[request.failed_attempt - 1], None) if request else None
        last_of_shards = {each.shard: each for each in attempts if not each.experiment}.values()
        live = [each.number for each in last_of_shards if each.live]
        failed = [each for each in last_of_shards if each.verdict and not (each.live or each.blames_cluster)]
        if not failed or not all(only_tests_failed(job, each) for each in failed):
            return None
        first = min(failed, key=lambda each: each.number)
        if not (first.verdict and worth_trying(first.verdict, failed_tests=True)):
            return None
        merged = context.cluster_of(job.name).call(merge, context.job_folder(job.name), live)
        can_be_cleared = not merged.faults if live else merged.complete
        return (first, merged) if can_be_cleared and merged.having(TestStatus.FAILED) else None

    def _next_round(self, job: JobRun, failed: Attempt, merged: MergedResults | None) -> Conclusion | None:
        """Ask the policy, and start and drop experiments as it says, unless it has a conclusion."""
        from sgate.engine.loop.experiments.facts import from_attempts, with_outside_evidence
        from sgate.engine.policy.experiments.decide import decide
        from sgate.engine.policy.experiments.rounds import may_borrow

        context, state = self._context, self._context.state
        experiments = [each for each in state.attempts[job.name] if each.experiment]
        investigation = from_attempts(context, job, failed, merged)
        # The first trials need nothing of the base. So they are sent first, and it is read while they run.
        is_under_way = any(each.phase is not Phase.UNSENT or not each.live for each in experiments)
        if is_under_way and (base := self._base_of(job)):
            investigation = with_outside_evidence(context, investigation, job, base, self._edits[job.name])
        decision = decide(investigation)
        if isinstance(decision, Conclusion):
            return decision
        for attempt in experiments:
            if attempt.live and attempt.experiment in decision.drop:
                state.put_attempt(replace(attempt, stopping=True))
        for request in decision.start:
            state.add_attempt(
                job.name,
                context.clock(),
                purpose=Purpose.EXPERIMENT,
                shard=None,
                experiment=request,
                borrows=may_borrow(investigation, request),
            )
        return None
