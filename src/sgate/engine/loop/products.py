"""Assembles a passed job's product, its artifacts and outputs, and checks that it is whole."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.policy import verdict
from sgate.engine.policy.caches import without_set_aside
from sgate.engine.policy.job import only_tests_failed
from sgate.host import artifact_files, artifacts, cleanup
from sgate.model.run import Attempt, JobRun, Product, State, last_artifacts
from sgate.model.verdict import Category, Verdict
from sgate.protocol.layout import Workspaces
from sgate.protocol.result import Result

_MOST_NAMED = 3
_BY_ATTEMPT = "Put $SGATE_ATTEMPT, which differs between shards,"


def with_product(context: RunContext, job: JobRun, attempts: Sequence[Attempt]) -> JobRun:
    """The job, which has passed so far, with its product; or failed, if that is incomplete or ambiguous."""
    producers = _producers(job, attempts)
    results = [each.result for each in producers if each.result]
    joined = _joined(context, job, [each.artifacts for each in results if each.artifacts])
    outputs, disputed = _outputs(context, job, results)
    dependents = _dependents(context, job)
    failure = _missing_artifacts(job, joined, dependents)
    warnings = _lost_shards(job, attempts, producers)
    if joined and joined.clashes:
        paths = _listed(joined.clashes)
        summary = f"Its shards wrote different contents to {paths}; all but one get a suffix."
        fix = f"{_BY_ATTEMPT} in the file's name, and keep it by a wildcard."
        if dependents:
            failure = failure or verdict.known(Category.CONFIG, "artifacts", summary, fix)
        else:
            warnings.append(f"{summary} {fix}")
    if disputed and dependents:
        summary = f"Its shards gave different values to the output {_listed(disputed)}, so none is handed on."
        fix = f"{_BY_ATTEMPT} in the output's name."
        # A service's outputs, such as its port, may be meant only for its own shard's steps.
        is_used = any(key in repr(each.definition.work) for key in disputed for each in dependents)
        if job.definition.work.services and not is_used:
            warnings.append(summary)
        else:
            failure = failure or verdict.known(Category.CONFIG, "outputs", summary, fix)
    job = replace(job, warnings=(*job.warnings, *warnings))
    if failure:
        return replace(job, state=State.FAILED, verdict=failure, product=None, reuse_key=None)
    workspace = results[-1].workspace if results else ""
    return replace(job, product=Product(job.cluster, joined.tree if joined else None, outputs, workspace))


def with_artifacts(context: RunContext, job: JobRun, attempts: Sequence[Attempt]) -> JobRun:
    """The job, which has ended, with a summary of its artifacts. One that did not pass has some too."""
    if job.for_base or not job.definition.work.artifacts:
        return job
    cluster, trees = context.cluster_of(job.name), list(last_artifacts(attempts).values())
    with contextlib.suppress(*UNAVAILABLE):  # the job's state does not rest on this
        if job.product:
            tree = job.product.artifacts
        elif len(trees) > 1 and (joined := _joined(context, job, trees)):
            tree = joined.tree
        else:
            tree = next(iter(trees), None)
        if tree:
            return replace(job, artifacts=cluster.call(artifact_files.summarise, cluster.workdir.blobs, tree))
    return job


def can_be_handed_on(context: RunContext, job: JobRun) -> bool:
    """Whether a reused product will do for the jobs that need it. In its own run, none may have."""
    dependents, tree = _dependents(context, job), job.product and job.product.artifacts
    trees = [tree] if tree else []
    return not dependents or not _missing_artifacts(job, _joined(context, job, trees), dependents)


def _producers(job: JobRun, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts that make the product: the one that passed or, for a job with tests, all its shards."""
    if not job.definition.work.tests:
        return [each for each in attempts if _did_all_the_work(each)][-1:]
    work = (each for each in without_set_aside(job, attempts) if not each.experiment)
    return [each for each in work if each.state is State.PASSED or only_tests_failed(job, each)]


def _did_all_the_work(attempt: Attempt) -> bool:
    """Whether an attempt ran all the job's steps with success.

    An experiment names a workspace only if a whole trial of the change has passed in it.
    """
    result = attempt.result
    return bool(result and not result.failure and (not attempt.experiment or result.workspace))


def _dependents(context: RunContext, job: JobRun) -> list[JobRun]:
    """The jobs that need this one, even if this run leaves them out: a later run may reuse it for them."""
    if job.for_base:
        return [job]  # it runs only because a benchmark or an experiment needs it
    jobs = context.state.jobs.values() if job.definition.work.artifacts or job.definition.work.tests else ()
    return [each for each in jobs if any(need.job == job.name for need in each.definition.needs)]


def _joined(context: RunContext, job: JobRun, trees: list[str]) -> artifacts.Joined | None:
    """Join the shards' artifacts into one tree on the cluster, and pin it."""
    if not trees:
        return None
    cluster, run, work, given = context.cluster_of(job.name), context.state.run, job.definition.work, []
    if job.setup:
        given = [(job.setup.source, run.snapshot.subdir, "")]
        given += [(tree, "", each.into) for each in job.setup.inputs if (tree := each.product.artifacts)]
    # The runner of a single shard has itself checked that these paths exist.
    is_split = work.tests and work.tests.shards > 1
    wanted = [each for each in work.artifacts if not re.search(r"[*?[]", each)] if is_split else []
    workdir = cluster.workdir
    joined = cluster.call(artifacts.join, workdir.blobs, str(workdir.runs), trees, given, wanted)
    if joined.tree not in trees:
        cluster.call(cleanup.pin, workdir, run.key, joined.tree)
    return joined


def _missing_artifacts(
    job: JobRun, joined: artifacts.Joined | None, dependents: list[JobRun]
) -> Verdict | None:
    """A verdict, if a named artifact is missing, or there is no file for a job that needs some."""
    if joined and joined.missing:
        summary = f"No shard made the artifact {_listed(joined.missing)}."
        fix = "Correct the path, which is relative to the workspace, or give an optional one a wildcard."
    elif joined and joined.is_empty and dependents:
        paths = _listed(job.definition.work.artifacts)
        dependent = "a job at the base" if job.for_base else dependents[0].name
        summary = f"It delivered no file for {paths}, and {dependent} needs it."
        fix = "Make the steps write the files there, or correct `artifacts`."
    else:
        return None
    return verdict.known(Category.CONFIG, "artifacts", summary, fix)


def _outputs(context: RunContext, job: JobRun, results: Sequence[Result]) -> tuple[dict[str, str], list[str]]:
    """The outputs that the shards agree on, and the keys of the others. Workspace paths may differ."""
    workspaces = Workspaces([str(context.cluster_of(job.name).workdir.runs)])
    outputs, values = {}, defaultdict(set)
    for result in results:
        for key, value in result.outputs.items():
            if value or key not in outputs:
                outputs[key] = value
            values[key].add(workspaces.replaced(os.fsencode(value), b"/"))
    disputed = sorted(key for key, each in values.items() if len(each - {b""}) > 1)
    return {key: value for key, value in outputs.items() if key not in disputed}, disputed


def _lost_shards(job: JobRun, attempts: Sequence[Attempt], producers: Sequence[Attempt]) -> list[str]:
    """Warnings for shards that broke off. Their finished tests count, but their files are lost."""
    if not (job.definition.work.tests and job.definition.work.artifacts):
        return []
    return [
        f"Attempt {each.number} broke off, so what its tests wrote is not among the artifacts."
        for each in without_set_aside(job, attempts)
        if not each.experiment and each not in producers
        if (each.result.tests if each.result else each.step == "tests")
    ]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
