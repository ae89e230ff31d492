"""What a job that passed hands to those that need it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.engine.policy.job import only_tests_failed
from sgate.engine.running.context import Context
from sgate.host import transfer
from sgate.model.run import Attempt, JobRun, Product, State


def with_product(context: Context, job: JobRun, attempts: Sequence[Attempt]) -> JobRun:
    """A job that has passed so far, with its product."""
    return replace(job, product=product_of(context, job, attempts))


def product_of(context: Context, job: JobRun, attempts: Sequence[Attempt]) -> Product:
    """From the attempt that passed or, for a job with tests, from all its shards together."""
    if job.job.work.tests:
        givers = [
            each
            for each in attempts
            if not each.experiment and (each.state is State.PASSED or only_tests_failed(job, each))
        ]
    else:
        givers = [each for each in attempts if _did_all_the_work(each)][-1:]
    results = [each.result for each in givers if each.result]
    trees, cluster = [each.artifacts for each in results if each.artifacts], context.cluster_of(job.name)
    if len(set(trees)) > 1:
        trees = [cluster.call(transfer.join_trees, cluster.workdir.blobs, trees)]
    outputs = {key: value for result in results for key, value in result.outputs.items()}
    return Product(job.cluster, next(iter(trees), None), outputs, results[-1].workspace if results else "")


def _did_all_the_work(attempt: Attempt) -> bool:
    """An experiment names a workspace only if a whole trial of the change has passed in it."""
    result = attempt.result
    return bool(result and not result.failure and (not attempt.experiment or result.workspace))
