"""Carries out `policy.experiments` for a failed job: it gathers what is known, and adds the attempts."""

from __future__ import annotations

from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments import installs
from sgate.engine.loop.sources import BaseUnusable, RevisionSource, Sources
from sgate.engine.policy.verdict import QUEUE_TIMEOUT
from sgate.model.errors import SgateError
from sgate.model.experiments import Conclusion, Experiment, Investigation
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.protocol.blobs import Blobs
from sgate.protocol.testing.merge import MergedResults
from sgate.protocol.testing.records import TestStatus

_MOST_PASSES = 100


class Investigator:
    """Runs experiments on failed jobs, round by round, until the policy comes to a conclusion.

    Its imports are late, because a run that passes never needs them.
    """

    def __init__(self, context: RunContext, sources: Sources) -> None:
        self._context, self._sources = context, sources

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
        from sgate.engine.loop.experiments.known_failures import remember
        from sgate.engine.policy.experiments.decide import decide, worth_trying

        context, first = self._context, failed.verdict
        assert first
        if not job.definition.experiments or job.stopping or context.state.run.debug_job == job.name:
            return Conclusion(first)
        if not worth_trying(first, failed_tests=merged is not None):
            return Conclusion(first)
        base = self._base_of(job)
        decision = decide(self._with_outside_evidence(self._investigation(job, failed, merged), job, base))
        if isinstance(decision, Conclusion):
            remember(context, job, context.state.run.revision_of(job), _tree_of(base), decision.to_remember)
            return decision
        for request in decision:
            context.state.add_attempt(
                job.name, context.clock(), purpose=Purpose.EXPERIMENT, shard=None, experiment=request
            )
        return None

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

    def _investigation(self, job: JobRun, failed: Attempt, merged: MergedResults | None) -> Investigation:
        """What the job's own attempts show about its failure."""
        assert failed.verdict
        done = [each for each in self._context.state.attempts[job.name] if each.experiment]
        # These were dropped because the base could not be set up.
        without_base = [each for each in done if each.needs_base and each.submit_error and not job.base_setup]
        budget_s = job.definition.experiment_budget_s or failed.limit_s or float("inf")
        spent_s = sum(each.ended - each.started for each in done if each.started and each.ended)
        report = failed.result.tests if failed.result and not merged else None
        return Investigation(
            failed.verdict,
            failed.number,
            failed.nodes,
            failed=merged.having(TestStatus.FAILED) if merged else (),
            run_orders=merged.run_orders if merged else (),
            seconds={each.test: each.seconds for each in merged.outcomes} if merged else {},
            symptom=failed.failure.symptom if failed.failure else "",
            named=report.failed if report else (),
            experiments=tuple(_experiment(each) for each in done if each not in without_base),
            base_error=next((each.submit_error for each in without_base), None),
            used_nodes=installs.used_nodes(self._context, job),
            one_at_a_time=bool(job.definition.work.steps),
            budget_left_s=budget_s - spent_s,
        )

    def _with_outside_evidence(
        self, investigation: Investigation, job: JobRun, base: RevisionSource | None
    ) -> Investigation:
        """Add what the base and earlier runs tell: which tests the change edits, and known failures."""
        from sgate.engine.loop.experiments.known_failures import recall
        from sgate.engine.policy.experiments.collate import failures_of
        from sgate.source.edits.tests import any_test_edited, edited_tests, steps_edited

        if not base:
            return investigation
        context, tests = self._context, list(failures_of(investigation))
        base_job = base.definitions.get(job.name, job.definition)
        if not (tree := _tree_of(base)):
            return replace(investigation, has_base=True, base_error="the base's files cannot be read")
        snapshot, blobs = context.state.run.snapshot, Blobs(context.store.home.work.blobs)
        compared = (blobs, tree, snapshot.tree, snapshot.subdir, base_job, job.definition)
        if investigation.failed:
            edited = edited_tests(*compared, tests)
        else:
            named = investigation.named
            own = edited_tests(*compared, named) if named else any_test_edited(*compared[:3])
            edited = frozenset(tests if own or steps_edited(*compared) else ())
        if job.name not in base.definitions or not (investigation.failed or base.has_pipeline):
            return replace(investigation, edited=edited if investigation.failed else frozenset(tests))
        passes = context.store.failures.runs_that_passed(context.state.run, job.name, _MOST_PASSES)
        alike = (base_job.resources, base_job.cluster) == (job.definition.resources, job.definition.cluster)
        return replace(
            investigation,
            has_base=True,
            base_error=investigation.base_error or installs.why_base_must_not_run(context, job),
            base_has_passed=any(run.revision.tested == base.revision.tested for run in passes),
            unpaired=None if alike else "the change gives the job other resources than the base has",
            edited=edited,
            known=recall(context, job, context.state.run.revision_of(job), tree, tests),
        )


def _tree_of(base: RevisionSource | None) -> str | None:
    try:
        return base.tree if base else None
    except (SgateError, OSError):
        return None


def _experiment(attempt: Attempt) -> Experiment:
    """An experiment's ended attempt, as the policy sees it."""
    assert attempt.experiment
    error = attempt.submit_error
    why_not = error and error[0].lower() + error[1:].rstrip(".")
    if not why_not and attempt.state is State.CANCELLED:
        why_not = "it was cancelled"
    elif attempt.verdict and not attempt.job_id:
        why_not = "the node stayed busy" if attempt.verdict.kind == QUEUE_TIMEOUT else "it did not start"
    report = attempt.result.tests if attempt.result else None
    return Experiment(attempt.experiment, attempt.nodes, report, attempt.verdict, why_not)
