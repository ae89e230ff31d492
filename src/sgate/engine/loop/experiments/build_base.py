"""The pipeline and source of the base, and building there what an experiment needs, once."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.inputs import BASE_SUFFIX, set_up
from sgate.engine.plan.permissions import permissions_of
from sgate.engine.plan.secrets import check_secrets
from sgate.host import cleanup
from sgate.model.errors import SgateError
from sgate.model.job import Job
from sgate.model.run import JobRun, Setup, State
from sgate.protocol.blobs import Blobs


class BaseUnusable(Exception):
    """Its text is a phrase for the table of trials."""


class BaseBuilder:
    """A run's bases. Without `--base`, each job has its own: the last commit that passed it, say."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._commits: dict[str, BaseCommit] = {}

    def of(self, job: JobRun) -> BaseCommit | None:
        # A run that an older release began has only the one base.
        run_base = self._context.state.run.base
        if not (commit := job.base_commit or (run_base and run_base.commit)):
            return None
        return self._commits.setdefault(commit, BaseCommit(self._context, commit))

    def set_up(self, job: JobRun) -> Setup:
        """Of a job that builds a base."""
        base = self.of(job)
        assert base
        return base.set_up(job.definition)


class BaseCommit:
    def __init__(self, context: RunContext, commit: str) -> None:
        self._context = context
        self.commit = commit
        self.has_pipeline = True  # else `jobs` are the change's own

    def setup_of(self, name: str) -> Setup | None:
        """None while the jobs that it needs still run. Raises BaseUnusable."""
        jobs = self._context.state.jobs
        try:
            job = self._add_needs(name)
            needed = [jobs[need.job] for need in job.needs]
            if any(each.state.ended and not each.product for each in needed):
                broken = any(each.for_base and each.state is State.FAILED for each in jobs.values())
                raise BaseUnusable("the base does not build" if broken else "the base could not be built")
            return self.set_up(job) if all(each.product for each in needed) else None
        except (SgateError, OSError) as error:
            raise BaseUnusable(f"the base cannot be set up: {error}") from None

    def set_up(self, job: Job) -> Setup:
        return set_up(job, self._context.state.jobs, self.source, self.commit)

    def _add_needs(self, name: str) -> Job:
        """The base's job, after adding to the run all that it needs."""
        state, job = self._context.state, self.jobs[name]
        site, trigger = self._context.clusters.site, state.run.trigger
        permissions = permissions_of(site, trigger, state.run.cluster_flag)
        permissions.check_jobs(os.path.basename(state.run.path), [job])
        job = permissions.confined(job)
        check_secrets(site, [job], trigger)
        for need in job.needs:
            if self._name(need.job) not in state.jobs:
                needed = replace(self._add_needs(need.job), name=self._name(need.job), experiments=False)
                cluster = self._context.clusters[permissions.cluster_for(needed)].name
                state.put_job(JobRun(needed, cluster, for_base=True, base_commit=self.commit))
        return replace(job, needs=tuple(replace(need, job=self._name(need.job)) for need in job.needs))

    def _name(self, job: str) -> str:
        first = self._context.state.jobs.get(job + BASE_SUFFIX)
        is_taken = first and first.base_commit not in (None, self.commit)
        return job + BASE_SUFFIX + (f"-{self.commit[:10]}" if is_taken else "")

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """As the base defines them, or a change that breaks the pipeline file would seem preexisting."""
        from sgate.pipeline.load import parse_pipeline
        from sgate.source.base import read_at

        run = self._context.state.run
        root = Path(run.snapshot.root)
        try:
            text = read_at(root, self.commit, os.path.relpath(run.path, root))
            if text is None:
                self.has_pipeline = False
                return {
                    name: each.definition
                    for name, each in self._context.state.jobs.items()
                    if not each.for_base
                }
            return {job.name: job for job in parse_pipeline(text, run.path, run.params).jobs}
        except SgateError as error:
            self._context.notify(f"No experiment can use the base: {str(error).splitlines()[0]}")
            return {}

    @cached_property
    def source(self) -> str:
        """Its tree. Raises SgateError or OSError."""
        from sgate.source.snapshot.take import snapshot_commit

        run, home = self._context.state.run, self._context.store.home
        folder = Path(run.snapshot.root, run.snapshot.subdir)
        tree = snapshot_commit(folder, self.commit, Blobs(home.work.blobs), home.digests).tree
        cleanup.pin(home.work, run.key, tree)
        return tree
