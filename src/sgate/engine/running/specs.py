"""What the runner of an attempt is told."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.scheduler import Submission, margin_s
from sgate.engine.running import exposure
from sgate.engine.running.context import Context
from sgate.engine.running.reuse import failed_scenes, reusable_tests
from sgate.host import cleanup, transfer
from sgate.model.experiments import Arm
from sgate.model.job import Job
from sgate.model.run import Attempt, Setup
from sgate.protocol.spec import Input, Spec
from sgate.protocol.testing.records import TestSpec


def spec_for(
    context: Context, attempt: Attempt, setups: Sequence[Setup], requests: tuple[Submission, ...]
) -> Spec:
    """`setups` are the change's and, for an experiment that tries it, the base's."""
    change, *bases = (_spec(context, attempt, setup, requests) for setup in setups)
    if not attempt.experiment:
        return change
    base = replace(bases[0], other_source=change.source, tests=None) if bases else None
    return replace(change, base=base, other_source=base.source if base else None)


def _spec(context: Context, attempt: Attempt, setup: Setup, requests: tuple[Submission, ...]) -> Spec:
    run, job, cluster = context.state.run, setup.job, context.cluster_of(attempt.job)
    settings = cluster.settings
    margin = margin_s(attempt.limit_s or 0)
    if job.time_s is None and all(step.timeout_s for step in job.work.steps) and not job.work.tests:
        margin /= 2  # the limit was made to fit the steps' timeouts, and checkout needs some of the rest
    return Spec(
        run=run.id,
        job=attempt.job,
        attempt=attempt.number,
        token=run.token(attempt),
        workdir=str(cluster.workdir.root),
        source=setup.source,
        work=job.work,
        scheduler=settings.scheduler,
        commit=setup.commit,
        subdir=run.snapshot.subdir,
        checkout=run.snapshot.root,
        inputs=tuple(
            Input(each.job, each.product.artifacts, each.into, each.product.workspace)
            for each in setup.supplies
            if each.product.artifacts
        ),
        variables=setup.variables,
        nodes=job.resources.nodes,
        cpus=requests[0].resources.cpus,
        gpus=min(request.resources.gpus for request in requests),
        gpu_type=job.resources.gpu_type,
        hardware={name: each for request in requests for name, each in request.hardware.items()},
        container=settings.container,
        limit_s=attempt.limit_s,
        margin_s=margin,
        debug_hold_s=settings.debug_hold_s if run.debug_job == attempt.job else 0,
        tests=_test_orders(context, attempt, job),
    )


def _test_orders(context: Context, attempt: Attempt, job: Job) -> TestSpec | None:
    if not job.work.tests and not attempt.experiment:
        return None
    run, cluster = context.state.run, context.cluster_of(attempt.job)
    job_run = context.state.jobs[attempt.job]

    def as_blob(value: object) -> str | None:
        if not value:
            return None
        digest = cluster.call(transfer.add, cluster.workdir.blobs, json.dumps(value).encode())
        cluster.call(cleanup.pin, cluster.workdir, run.key, digest, is_tree=False)
        return digest

    if request := attempt.experiment:
        return TestSpec(
            experiment=True,
            series=tuple(
                replace(each, at_base=each.at_base or request.place is Arm.BASE) for each in request.series
            ),
            comparisons=request.comparisons,
            budget_s=request.budget_s,
            change_since=exposure.change_since(context, job_run),
            base_since=exposure.base_since(context),
        )
    waives = (job.work.tests and job.work.tests.waives) or ""
    return TestSpec(
        durations=as_blob(context.store.tests.durations(run.history_name, attempt.job)),
        reused=as_blob(reusable_tests(context, job_run)),
        scenes=as_blob(failed_scenes(context, job_run)),
        waives_at_tip=run.base.waives_at_tip.get(waives) if run.base else None,
        waives_at_merge_base=run.base.waives_at_merge_base.get(waives) if run.base else None,
    )
