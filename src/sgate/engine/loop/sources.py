"""Gives any revision's files, job definitions and set-ups, be it the run's own, a base or a probe's."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sgate.engine.loop.context import RunContext
from sgate.engine.loop.inputs import set_up
from sgate.engine.plan.changed_jobs import pipeline_at
from sgate.engine.plan.permissions import permissions_of
from sgate.engine.plan.secrets import check_secrets
from sgate.host import cleanup
from sgate.model.errors import InputError, SgateError
from sgate.model.job import BASE_SUFFIX, Job
from sgate.model.revision import Revision
from sgate.model.run import JobRun, Setup, State
from sgate.pipeline.globs import matcher
from sgate.protocol.blobs import Blobs
from sgate.source.snapshot.parts import part_of


class BaseUnusable(Exception):
    """A job cannot be set up at its base. The text is a phrase that says why."""


class Sources:
    """The sources of all revisions that a run uses, each read once.

    Without `--base` there may be several bases, since each job has its own: the last commit that passed it.
    """

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._known: dict[Revision, RevisionSource] = {}

    def of(self, revision: Revision) -> RevisionSource:
        revision = replace(revision, base=None)  # what it is compared with does not change its files
        return self._known.setdefault(revision, RevisionSource(self._context, revision))


class RevisionSource:
    """The source of one revision: its tree, its job definitions, and each job's set-up.

    The run's own revision has the snapshot and the jobs that the run began with. Any other is read from git,
    and the jobs that build it are added to the run, with names such as `build@base`.
    """

    def __init__(self, context: RunContext, revision: Revision) -> None:
        self._context, self.revision = context, revision
        self._tree = revision.snapshot.tree if revision.snapshot else None
        self._parts: dict[tuple[tuple[str, ...], ...], str] = {}  # trees, by `inputs` and further files
        self.pipeline_error = ""  # the first error in its pipeline file, once `definitions` has read that

    @property
    def tree(self) -> str:
        """Its files, in this machine's blob store. Raises SgateError or OSError."""
        if not self._tree:
            from sgate.source.snapshot.take import snapshot_commit

            run, home = self._context.state.run, self._context.store.home
            folder = Path(run.snapshot.root, run.snapshot.subdir)
            blobs, whole = Blobs(home.work.blobs), bool(run.bisection)
            tree = snapshot_commit(folder, self.revision.tested, blobs, home.digests, whole).tree
            cleanup.pin(home.work, run.key, tree)
            self._tree = tree
        return self._tree

    @cached_property
    def definitions(self) -> dict[str, Job]:
        """Its jobs by name: as its own pipeline file defines them, or the run's if it has no such file.

        With the run's file at the base, a change that breaks that file would seem a preexisting failure.
        """
        if not self.revision.snapshot and self._jobs_in_git is not None:
            return self._jobs_in_git
        return {name: job.definition for name, job in self._context.state.jobs.items() if not job.for_base}

    @property
    def has_pipeline(self) -> bool:
        """Whether it has the run's pipeline file, be that valid or not."""
        return bool(self.revision.snapshot) or self._jobs_in_git is not None

    def set_up(self, job: Job) -> Setup:
        """The set-up of a job whose needs have delivered. Raises InputError, or what `tree` raises."""
        return set_up(job, self._context.state.jobs, self._tree_for(job), self.revision.tested)

    def build_for(self, name: str, name_of: Callable[[str], str] | None = None) -> Setup | None:
        """For a base: add the jobs that one job needs to the run, and give its set-up once they have passed.

        Returns None while they still run. Raises BaseUnusable.
        """
        jobs = self._context.state.jobs
        try:
            job = self.add_needs(name, name_of or self._name)
            needed = [jobs[need.job] for need in job.needs]
            if any(each.state.ended and not each.product for each in needed):
                broken = any(each.for_base and each.state is State.FAILED for each in jobs.values())
                raise BaseUnusable("the base does not build" if broken else "the base could not be built")
            return self.set_up(job) if all(each.product for each in needed) else None
        except (SgateError, OSError) as error:
            raise BaseUnusable(f"the base cannot be set up: {error}") from None

    def add_needs(self, name: str, name_of: Callable[[str], str]) -> Job:
        """Add all that a job needs to the run, and return its definition with their names there."""
        state, job = self._context.state, self.definitions[name]
        site, trigger = self._context.clusters.site, state.run.trigger
        permissions = permissions_of(site, trigger, state.run.cluster_flag)
        permissions.check_jobs(os.path.basename(state.run.path), [job])
        job = permissions.confined(job)
        check_secrets(site, [job], trigger)
        for need in job.needs:
            if name_of(need.job) not in state.jobs:
                needed = replace(self.add_needs(need.job, name_of), name=name_of(need.job), experiments=False)
                cluster = self._context.clusters[permissions.cluster_for(needed)].name
                state.put_job(JobRun(needed, cluster, for_base=True, base_commit=self.revision.tested))
        return replace(job, needs=tuple(replace(need, job=name_of(need.job)) for need in job.needs))

    def _tree_for(self, job: Job) -> str:
        """The files that a job gets: all, or its `inputs` and those that its other keys name."""
        if not job.inputs:
            return self.tree
        tests = job.work.tests
        named = tuple(filter(None, (tests.list_file, tests.waives, tests.durations))) if tests else ()
        keys = tuple(glob for cache in job.work.caches for glob in cache.key)
        if (wanted := (job.inputs, named, keys)) not in self._parts:
            run, work = self._context.state.run, self._context.store.home.work
            subdir = run.snapshot.subdir
            try:
                part = part_of(
                    Blobs(work.blobs), self.tree, subdir, _matcher(job.inputs, keys, subdir), (*named, *keys)
                )
                cleanup.pin(work, run.key, part)
            except OSError as error:
                raise InputError(f"The job's `inputs` cannot be stored: {error}. Run it again.") from None
            self._parts[wanted] = part
        return self._parts[wanted]

    def _name(self, job: str) -> str:
        """The name in the run of a job that builds this revision as a base."""
        first, commit = self._context.state.jobs.get(job + BASE_SUFFIX), self.revision.tested
        is_taken = first and first.base_commit not in (None, commit)
        return job + BASE_SUFFIX + (f"-{commit[:10]}" if is_taken else "")

    @cached_property
    def _jobs_in_git(self) -> dict[str, Job] | None:
        """The jobs of the commit's pipeline file. None if it has no such file, and empty if it is invalid."""
        run = self._context.state.run
        try:
            pipeline = pipeline_at(self.revision.tested, Path(run.path), run.params)
            return {job.name: job for job in pipeline.jobs} if pipeline else None
        except SgateError as error:
            self.pipeline_error = str(error).splitlines()[0].removeprefix(f"{run.snapshot.root}/")
            if not run.bisection:
                self._context.notify(f"Nothing can be compared with the base: {self.pipeline_error}")
            return {}


def _matcher(inputs: Sequence[str], keys: Sequence[str], subdir: str) -> Callable[[str], bool]:
    """A test for the files that are inputs, or part of a cache's key."""
    is_input, is_key = matcher(inputs, subdir), matcher(keys, subdir)
    return (lambda path: is_input(path) or is_key(path)) if keys else is_input
