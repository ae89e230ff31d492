"""Builds an attempt's spec: all that the runner needs to know, apart from secrets."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, replace

from sgate.cluster.scheduler import Submission, margin_s
from sgate.engine.loop.caches import cache_plan, give_tests_back
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments import installs
from sgate.engine.loop.left_out import commit_variables, left_out_paths
from sgate.engine.loop.reuse import earlier_failed_processes, reusable_tests
from sgate.host import cleanup, transfer
from sgate.model.experiments import Arm
from sgate.model.job import Job
from sgate.model.run import Attempt, Setup
from sgate.protocol.spec import Input, Spec
from sgate.protocol.testing.records import TestSpec

_SMALL_BYTES = 1 << 16  # sending less costs no more than asking whether the cluster has it


def spec_for(
    context: RunContext, attempt: Attempt, setups: Sequence[Setup], submissions: tuple[Submission, ...]
) -> Spec:
    """The runner's spec. `setups` are the change's and, if the attempt runs it too, the base's."""
    change, *bases = (_spec(context, attempt, setup, submissions) for setup in setups)
    if not attempt.experiment:
        give_tests_back(context, attempt)
    if bases:  # the base neither reads nor writes the change's caches
        base = replace(bases[0], other_source=change.source, tests=None, caches=None)
        return replace(change, base=base, other_source=base.source)
    return replace(change, other_source=attempt.experiment.other_source) if attempt.experiment else change


def _spec(context: RunContext, attempt: Attempt, setup: Setup, submissions: tuple[Submission, ...]) -> Spec:
    run, job, cluster = context.state.run, setup.definition, context.cluster_of(attempt.job)
    settings = cluster.settings
    margin = margin_s(attempt.limit_s or 0)
    if job.time_s is None and all(step.timeout_s for step in job.work.steps) and not job.work.tests:
        margin /= 2  # the limit was made to fit the steps' timeouts, and checkout needs some of the rest
    spec = Spec(
        run=run.id,
        job=attempt.job,
        attempt=attempt.number,
        token=run.token(attempt),
        workdir=str(cluster.workdir.root),
        source=setup.source,
        work=job.work,
        scheduler=settings.scheduler,
        scratch=settings.scratch,
        setup=settings.setup,
        commit=setup.commit,
        subdir=run.snapshot.subdir,
        checkout=run.snapshot.root,
        inputs=tuple(
            Input(each.job, each.product.artifacts, each.into, each.product.workspace)
            for each in setup.inputs
            if each.product.artifacts
        ),
        variables=setup.variables,
        nodes=job.resources.nodes,
        cpus=submissions[0].resources.cpus,
        gpus=min(submission.resources.gpus for submission in submissions),
        gpu_type=job.resources.gpu_type,
        hardware={name: each for submission in submissions for name, each in submission.hardware.items()},
        container=settings.container,
        limit_s=attempt.limit_s,
        margin_s=margin,
        debug_hold_s=settings.debug_hold_s if run.debug_job == attempt.job else 0,
        tests=_test_spec(context, attempt, job),
        caches=cache_plan(context, attempt, job),
        no_base=context.state.jobs[attempt.job].no_base,
        base_may_fail=context.state.jobs[attempt.job].base_may_fail,
    )
    if not job.inputs:
        return spec
    withheld = dict.fromkeys(commit_variables(job, context.variables.private(job, cluster).inherited))
    left_out = _as_blob(context, attempt, left_out_paths(context, setup))
    return replace(spec, commit="", left_out=left_out, work=replace(job.work, env=withheld | job.work.env))


def _as_blob(context: RunContext, attempt: Attempt, value: object) -> str:
    """Store a value as JSON on the attempt's cluster, unless it is there already. Returns its digest."""
    cluster, data = context.cluster_of(attempt.job), json.dumps(value).encode()
    digest = hashlib.sha256(data).hexdigest()
    if len(data) < _SMALL_BYTES or not cluster.call(transfer.has, cluster.workdir.blobs, digest, len(data)):
        cluster.call(transfer.add, cluster.workdir.blobs, data)
    cluster.call(cleanup.pin, cluster.workdir, context.state.run.key, digest, is_tree=False)
    return digest


def _test_spec(context: RunContext, attempt: Attempt, job: Job) -> TestSpec | None:
    """What the runner needs to run tests or trials. Large values go to the cluster as blobs."""
    run, job_run = context.state.run, context.state.jobs[attempt.job]
    if job_run.is_compared:
        return TestSpec(change_since=run.created, rebuilds=installs.rebuilds(context, job_run))
    if not job.work.tests and not attempt.experiment:
        return None

    def as_blob(value: object) -> str | None:
        return _as_blob(context, attempt, value) if value else None

    if attempt.experiment and attempt.experiment.probe:
        from sgate.engine.loop.bisection.probe_jobs import builds_act_outside

        # What has changed outside the workspace since then is another commit's, unless its own builds did it.
        since = None if builds_act_outside(context.state) else run.created
        return TestSpec(experiment=True, probe=attempt.experiment.probe, change_since=since)
    if experiment := attempt.experiment:
        at_base = experiment.arm is Arm.BASE
        return TestSpec(
            experiment=True,
            series=tuple(replace(series, at_base=series.at_base or at_base) for series in experiment.series),
            comparisons=experiment.comparisons,
            budget_s=experiment.budget_s,
            change_since=installs.change_since(context, job_run),
            base_since=installs.base_since(context),
        )
    waives = (job.work.tests and job.work.tests.waives) or ""
    failed = earlier_failed_processes(context, job_run)
    spans = {span.test: span for own in failed for span in own if span.worker}
    return TestSpec(
        durations=as_blob(context.store.tests.durations(run.history_name, attempt.job)),
        reused=as_blob(reusable_tests(context, job_run)),
        failed_processes=as_blob([[span.test for span in own] for own in failed]),
        failed_timeline=as_blob(list(map(astuple, spans.values()))),
        waives_at_tip=run.base.waives_at_tip.get(waives) if run.base else None,
        waives_at_merge_base=run.base.waives_at_merge_base.get(waives) if run.base else None,
    )
