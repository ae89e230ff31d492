"""Gathers what is known about a job's failure into the `Investigation` that the policy decides from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments import installs
from sgate.engine.loop.experiments.known_failures import recall
from sgate.engine.loop.sources import RevisionSource
from sgate.engine.policy.ending import MEMORY_IN_DOUBT
from sgate.engine.policy.experiments.collate import failures_of
from sgate.engine.policy.suspension import suspended_s
from sgate.engine.policy.verdict import QUEUE_TIMEOUT
from sgate.model.errors import SgateError
from sgate.model.experiments import Experiment, Investigation, LiveExperiment
from sgate.model.run import Attempt, JobRun, State
from sgate.model.trigger import TriggerKind
from sgate.protocol.blobs import Blobs
from sgate.protocol.testing.merge import MergedResults
from sgate.protocol.testing.records import TestStatus
from sgate.source.linked.content import LinkedError

_MOST_PASSES = 100

Edits = dict[
    tuple[str, ...], frozenset[str]
]  # of one job: for a list of failures, those that the change edits


def from_attempts(
    context: RunContext, job: JobRun, failed: Attempt, merged: MergedResults | None
) -> Investigation:
    """What the job's own attempts show about its failure."""
    assert failed.verdict
    attempts, now = context.state.attempts[job.name], context.clock()
    work = [each for each in attempts if not each.experiment]
    done = [each for each in attempts if each.experiment and not each.live]
    # These were dropped because the base could not be set up.
    without_base = [each for each in done if each.needs_base and each.submit_error and not job.base_setup]
    budget_s = job.definition.experiment_budget_s or failed.limit_s or math.inf
    # What a borrowed allocation cut short is not charged, or sharing would leave fewer trials.
    charged = (each for each in attempts if each.experiment and not each.cut_short)
    spent_s = sum(_spent_s(context, each, now) for each in charged)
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
        experiments=tuple(as_experiment(each, work) for each in done if each not in without_base),
        live=tuple(
            LiveExperiment(each.experiment, bool(each.started) or each.stopping)
            for each in attempts
            if each.experiment and each.live
        ),
        open_shards=tuple(each.nodes for each in work if each.live),
        base_error=next((each.submit_error for each in without_base), None),
        used_nodes=installs.used_nodes(context, job),
        one_at_a_time=bool(job.definition.work.steps),
        only_blame=context.state.run.trigger.kind is TriggerKind.MERGE_QUEUE,  # the batch is tested anew
        budget_left_s=budget_s - spent_s,
    )


def with_outside_evidence(
    context: RunContext, investigation: Investigation, job: JobRun, base: RevisionSource, edits: Edits
) -> Investigation:
    """Add what the base and earlier runs tell: which tests the change edits, and known failures.

    The first call is slow, since it takes the base's snapshot. `edits` keeps what later calls need again.
    """
    tests = tuple(failures_of(investigation))
    base_job = base.definitions.get(job.name, job.definition)
    try:
        tree = base.tree
    except (SgateError, OSError) as error:
        why = str(error) if isinstance(error, LinkedError) else "the base's files cannot be read"
        return replace(investigation, has_base=True, base_error=why)
    if tests not in edits:
        edits[tests] = _edited(context, investigation, job, base)
    if job.name not in base.definitions or not (investigation.failed or base.has_pipeline):
        return replace(investigation, edited=edits[tests] if investigation.failed else frozenset(tests))
    passes = context.store.failures.runs_that_passed(context.state.run, job.name, _MOST_PASSES)
    alike = (base_job.resources, base_job.cluster) == (job.definition.resources, job.definition.cluster)
    return replace(
        investigation,
        has_base=True,
        base_error=investigation.base_error or installs.why_base_must_not_run(context, job),
        base_has_passed=any(run.revision.tested == base.revision.tested for run in passes),
        unpaired=None if alike else "the change gives the job other resources than the base has",
        edited=edits[tests],
        known=recall(context, job, context.state.run.revision_of(job), tree, tests),
    )


def tree_of(base: RevisionSource | None) -> str | None:
    try:
        return base.tree if base else None
    except (SgateError, OSError):
        return None


def _edited(
    context: RunContext, investigation: Investigation, job: JobRun, base: RevisionSource
) -> frozenset[str]:
    """The failed tests, or the step, that the change adds or edits."""
    from sgate.source.edits.tests import any_test_edited, edited_tests, steps_edited  # slow to import

    tests, base_job = list(failures_of(investigation)), base.definitions.get(job.name, job.definition)
    snapshot, blobs = context.state.run.snapshot, Blobs(context.store.home.work.blobs)
    compared = (blobs, base.tree, snapshot.tree, snapshot.subdir, base_job, job.definition)
    if investigation.failed:
        return edited_tests(*compared, tests)
    named = investigation.named
    own = edited_tests(*compared, named) if named else any_test_edited(*compared[:3])
    return frozenset(tests if own or steps_edited(*compared) else ())


def as_experiment(attempt: Attempt, work: Sequence[Attempt]) -> Experiment:
    """An experiment's ended attempt, as the policy sees it. `work` are the job's other attempts."""
    assert attempt.experiment
    experiment = Experiment(
        attempt.experiment,
        attempt.nodes,
        attempt.result.tests if attempt.result else None,
        crowded=any(_ran_beside(attempt, shard) for shard in work),
        started=attempt.started or 0,
        ended=attempt.ended or 0,
    )
    if attempt.cut_short == MEMORY_IN_DOUBT:  # any of its failures may be a kill that another attempt caused
        return replace(experiment, report=None, cut_short=True)
    if attempt.end and attempt.end.preempted:  # a trial may have answered the notice with any exit code
        experiment = replace(experiment, report=None)
    if attempt.cut_short:
        return replace(experiment, cut_short=True)
    error = attempt.submit_error
    why_not = error and error[0].lower() + error[1:].rstrip(".")
    if not why_not and attempt.state is State.CANCELLED:
        if attempt.stopping and not attempt.verdict:
            return replace(experiment, dropped=True)
        why_not = "it was cancelled"
    elif attempt.verdict and not attempt.job_id:
        why_not = "the node stayed busy" if attempt.verdict.kind == QUEUE_TIMEOUT else "it did not start"
    return replace(experiment, verdict=attempt.verdict, trial_error=why_not)


def _ran_beside(experiment: Attempt, shard: Attempt) -> bool:
    """Whether a shard and an ended experiment ran on one node at the same time."""
    if not (experiment.started and experiment.ended and shard.started):
        return False
    began = max(experiment.created, experiment.started)
    overlap = shard.started < experiment.ended and began < (shard.ended or math.inf)
    return overlap and not set(shard.nodes).isdisjoint(experiment.nodes)


def _spent_s(context: RunContext, attempt: Attempt, now: float) -> float:
    """How long an experiment has run. The runner's own times already leave suspensions out."""
    if not attempt.started:
        return 0
    end, allocation = attempt.ended or now, context.state.allocations.get(attempt.allocation or 0)
    is_timed = attempt.ended and attempt.result and attempt.result.steps
    paused_s = suspended_s([allocation], attempt.started, end) if allocation and not is_timed else 0
    return end - attempt.started - paused_s
