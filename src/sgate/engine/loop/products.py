"""What a job that passed hands to those that need it, and whether that is whole."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.engine.policy import verdict
from sgate.engine.policy.job import only_tests_failed
from sgate.host import artifacts, cleanup
from sgate.model.run import Attempt, JobRun, Product, State
from sgate.model.verdict import Category, Verdict
from sgate.protocol.layout import any_workspace
from sgate.protocol.result import Result

_MOST_NAMED = 3


def with_product(context: RunContext, job: JobRun, attempts: Sequence[Attempt]) -> JobRun:
    """A job that has passed so far, with its product; or failed, if others would get only a part of that."""
    givers = _givers(job, attempts)
    results = [each.result for each in givers if each.result]
    joined = _joined(context, job, [each.artifacts for each in results if each.artifacts])
    outputs, disputed = _outputs(context, job, results)
    takers = _takers(context, job)
    fault = _lack(job, joined, takers)
    warnings = _lost_shards(job, attempts, givers)
    if joined and joined.clashes:
        summary = (
            f"Its shards wrote different contents to {_listed(joined.clashes)}; all but one get a suffix."
        )
        fix = (
            "Put $SGATE_ATTEMPT, which differs between shards, in the file's name, and keep it by a wildcard."
        )
        fault = fault or (verdict.known(Category.CONFIG, "artifacts", summary, fix) if takers else None)
        warnings += [] if takers else [f"{summary} {fix}"]
    if disputed and takers:
        summary = f"Its shards gave different values to the output {_listed(disputed)}, so none is handed on."
        fix = "Put $SGATE_ATTEMPT, which differs between shards, in the output's name."
        # What a service tells, such as its port, is for the steps beside it.
        if job.definition.work.services and not any(
            key in repr(each.definition.work) for key in disputed for each in takers
        ):
            warnings.append(summary)
        else:
            fault = fault or verdict.known(Category.CONFIG, "outputs", summary, fix)
    job = replace(job, warnings=(*job.warnings, *warnings))
    if fault:
        return replace(job, state=State.FAILED, verdict=fault, product=None, reuse_key=None)
    workspace = results[-1].workspace if results else ""
    return replace(job, product=Product(job.cluster, joined.tree if joined else None, outputs, workspace))


def can_be_handed_on(context: RunContext, job: JobRun) -> bool:
    """Of a job with an earlier run's product, which no job may have needed then."""
    takers, tree = _takers(context, job), job.product and job.product.artifacts
    return not takers or not _lack(job, _joined(context, job, [tree] if tree else []), takers)


def _givers(job: JobRun, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempt that passed or, for a job with tests, all its shards."""
    if not job.definition.work.tests:
        return [each for each in attempts if _did_all_the_work(each)][-1:]
    work = (each for each in attempts if not each.experiment)
    return [each for each in work if each.state is State.PASSED or only_tests_failed(job, each)]


def _did_all_the_work(attempt: Attempt) -> bool:
    """An experiment names a workspace only if a whole trial of the change has passed in it."""
    result = attempt.result
    return bool(result and not result.failure and (not attempt.experiment or result.workspace))


def _takers(context: RunContext, job: JobRun) -> list[JobRun]:
    """Also those that this run leaves out, since a later one may reuse the job for them."""
    if job.for_base:
        return [job]  # it runs only because an experiment needs it
    jobs = context.state.jobs.values() if job.definition.work.artifacts or job.definition.work.tests else ()
    return [each for each in jobs if any(need.job == job.name for need in each.definition.needs)]


def _joined(context: RunContext, job: JobRun, trees: list[str]) -> artifacts.Joined | None:
    if not trees:
        return None
    cluster, run, work, given = context.cluster_of(job.name), context.state.run, job.definition.work, []
    if job.setup:
        inputs = (
            (each.product.artifacts, "", each.into) for each in job.setup.supplies if each.product.artifacts
        )
        given = [(job.setup.source, run.snapshot.subdir, ""), *inputs]
    # A single shard has looked for them itself.
    is_split = work.tests and work.tests.shards > 1
    wanted = [each for each in work.artifacts if not re.search(r"[*?[]", each)] if is_split else []
    joined = cluster.call(
        artifacts.join, cluster.workdir.blobs, str(cluster.workdir.runs), trees, given, wanted
    )
    if joined.tree not in trees:
        cluster.call(cleanup.pin, cluster.workdir, run.key, joined.tree)
    return joined


def _lack(job: JobRun, joined: artifacts.Joined | None, takers: Sequence[JobRun]) -> Verdict | None:
    if joined and joined.missing:
        summary = f"No shard made the artifact {_listed(joined.missing)}."
        fix = "Correct the path, which is relative to the workspace, or give an optional one a wildcard."
    elif joined and joined.is_empty and takers:
        needy = "an experiment" if job.for_base else takers[0].name
        summary = f"It delivered no file for {_listed(job.definition.work.artifacts)}, and {needy} needs it."
        fix = "Make the steps write the files there, or correct `artifacts`."
    else:
        return None
    return verdict.known(Category.CONFIG, "artifacts", summary, fix)


def _outputs(context: RunContext, job: JobRun, results: Sequence[Result]) -> tuple[dict[str, str], list[str]]:
    """Those that the shards agree on, but for the paths of their workspaces; and the keys of the others."""
    workspaces = any_workspace(str(context.cluster_of(job.name).workdir.runs))
    outputs, values = {}, defaultdict(set)
    for result in results:
        for key, value in result.outputs.items():
            if value or key not in outputs:
                outputs[key] = value
            values[key].add(workspaces.sub(b"/", os.fsencode(value)))
    disputed = sorted(key for key, each in values.items() if len(each - {b""}) > 1)
    return {key: value for key, value in outputs.items() if key not in disputed}, disputed


def _lost_shards(job: JobRun, attempts: Sequence[Attempt], givers: Sequence[Attempt]) -> list[str]:
    """The results of the tests that a broken shard finished still count."""
    if not (job.definition.work.tests and job.definition.work.artifacts):
        return []
    return [
        f"Attempt {each.number} broke off, so what its tests wrote is not among the artifacts."
        for each in attempts
        if not each.experiment and each not in givers
        if (each.result.tests if each.result else each.step == "tests")
    ]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
