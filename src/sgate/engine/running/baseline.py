"""The pipeline and source of the merge base, and building there what an experiment needs, once."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sgate.engine import allowance
from sgate.engine.running.context import Context
from sgate.engine.running.supplies import BASE_SUFFIX, set_up
from sgate.engine.secrets import check_secrets
from sgate.host import cleanup
from sgate.model.errors import SgateError
from sgate.model.job import Job
from sgate.model.run import JobRun, Setup, State
from sgate.protocol.blobs import Blobs


class BaseUnusable(Exception):
    """Its text is a phrase for the table of trials."""


class Baseline:
    def __init__(self, context: Context) -> None:
        self._context = context

    def has(self, job: str) -> bool:
        return job in self._jobs

    def setup_of(self, name: str) -> Setup | None:
        """None while the jobs that it needs still run. Raises BaseUnusable."""
        try:
            job = self._add_needs(name)
            needed = [self._context.state.jobs[need.job] for need in job.needs]
            if any(each.state.ended and not each.product for each in needed):
                broken = any(
                    each.for_base and each.state is State.FAILED for each in self._context.state.jobs.values()
                )
                raise BaseUnusable("the base does not build" if broken else "the base could not be built")
            return self._set_up(job) if all(each.product for each in needed) else None
        except (SgateError, OSError) as error:
            raise BaseUnusable(f"the base cannot be set up: {error}") from None

    def set_up(self, job: JobRun) -> Setup:
        """Of a job that builds the base."""
        return self._set_up(job.job)

    def _set_up(self, job: Job) -> Setup:
        run = self._context.state.run
        assert run.base
        return set_up(job, self._context.state.jobs, self._source, run.base.commit)

    def _add_needs(self, name: str) -> Job:
        """The base's job, after adding to the run all that it needs."""
        state, job = self._context.state, self._jobs[name]
        site, origin = self._context.clusters.site, state.run.origin
        if origin:
            allowance.check_jobs(site, origin, os.path.basename(state.run.path), [job])
            job = allowance.confined(origin, job)
        check_secrets(site, [job], origin)
        for need in job.needs:
            if need.job + BASE_SUFFIX not in state.jobs:
                needed = replace(self._add_needs(need.job), name=need.job + BASE_SUFFIX, experiments=False)
                cluster = allowance.cluster_for(site, origin, needed) if origin else state.run.cluster_flag
                state.put_job(
                    JobRun(needed, self._context.clusters[cluster or needed.cluster].name, for_base=True)
                )
        return replace(job, needs=tuple(replace(need, job=need.job + BASE_SUFFIX) for need in job.needs))

    @cached_property
    def _jobs(self) -> dict[str, Job]:
        """As the base defines them, or a change that breaks the pipeline file would seem preexisting."""
        from sgate.pipeline.load import parse_pipeline
        from sgate.source.base import read_at

        run = self._context.state.run
        if not run.base:
            return {}
        root = Path(run.snapshot.root)
        try:
            text = read_at(root, run.base.commit, os.path.relpath(run.path, root))
            if text is None:
                return {
                    name: each.job for name, each in self._context.state.jobs.items() if not each.for_base
                }
            return {job.name: job for job in parse_pipeline(text, run.path, run.params).jobs}
        except SgateError as error:
            self._context.notify(f"No experiment can use the base: {str(error).splitlines()[0]}")
            return {}

    @cached_property
    def _source(self) -> str:
        from sgate.source.snapshot import snapshot_commit

        run, home = self._context.state.run, self._context.store.home
        assert run.base
        folder = Path(run.snapshot.root, run.snapshot.subdir)
        tree = snapshot_commit(folder, run.base.commit, Blobs(home.work.blobs), home.digests).tree
        cleanup.pin(home.work, run.key, tree)
        return tree
