"""Makes a stored run of a plan: checks its secrets, takes the snapshot, and takes the lease."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from sgate.engine.clusters import Clusters
from sgate.engine.plan.bisection import as_bisection
from sgate.engine.plan.forecast import Forecaster
from sgate.engine.plan.secrets import check_secrets
from sgate.engine.plan.variables import Variables
from sgate.host import cleanup
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE
from sgate.model.run import JobRun, Run, State
from sgate.model.site import Site
from sgate.model.trigger import Trigger
from sgate.model.verdict import Category
from sgate.protocol.blobs import Blobs
from sgate.protocol.files import remove_tree
from sgate.source.snapshot.take import snapshot_commit, take_snapshot
from sgate.store.home import Home
from sgate.store.lease import take_lease
from sgate.store.store import Store

if TYPE_CHECKING:
    from sgate.engine.plan.plan import Options, Plan

REPOSITORY_SIGNATURES = ".sgate/signatures.yml"


def create_run(options: Options, plan: Plan, clusters: Clusters, store: Store) -> tuple[Run, BinaryIO]:
    """Stores a new run, and returns it with its lease. Nothing is submitted yet."""
    site, home, trigger = clusters.site, store.home, options.trigger
    due = [job.definition for job in plan.jobs if job.state is State.PENDING]
    check_secrets(site, due, trigger)
    if options.reuse_from is not None:
        _check_reusable(store.runs.find(options.reuse_from), trigger)
    blobs = Blobs(home.work.blobs)
    if plan.bisection:
        snapshot = snapshot_commit(plan.folder, plan.bisection.commits[-1], blobs, home.digests, whole=True)
    else:
        snapshot = take_snapshot(plan.folder, blobs, home.digests, _never_shipped(site, home), trigger.repo)
    _check_signatures(site, Path(snapshot.root), trigger)
    jobs = list(plan.jobs)
    if trigger.by_server:  # the server asks the clusters later, in the run's own thread
        snapshot = replace(snapshot, branch=trigger.branch)
    elif not plan.bisection:
        forecaster = Forecaster(clusters)
        jobs = [_refused_if_impossible(job, forecaster) for job in jobs]
    path = options.path / PIPELINE_FILE if options.path.is_dir() else options.path
    run = Run(
        plan.pipeline.name,
        str(path.parent.resolve() / path.name),
        snapshot,
        time.time(),
        partial=plan.partial,
        fail_fast=plan.pipeline.fail_fast and options.fail_fast,
        timeout_s=plan.pipeline.timeout_s,
        params=plan.params,
        cluster_flag=None if trigger.by_server else options.cluster,
        base=plan.base,
        reuse=options.reuse and options.selection.schedule is None,
        reuse_from=options.reuse_from,
        reuse_any=options.reuse_any,
        post_merge=options.selection.post_merge,
        schedule=options.selection.schedule,
        debug_job=plan.debug_job,
        host=socket.gethostname(),
        clusters={job.cluster: site.clusters[job.cluster] for job in jobs},
        trigger=trigger,
        head=options.head,
        bisection=plan.bisection,
    )
    if plan.bisection:
        run, jobs = as_bisection(run, jobs, store)
    with contextlib.ExitStack() as undo:  # a run that cannot be stored leaves no files
        with store.transaction():  # nobody sees the run before its lease is taken
            run = store.runs.add(run, jobs)
            undo.callback(remove_tree, home.work.runs / run.key)
            lease = take_lease(home.run_folder(run.id), timeout_s=60)
            assert lease
            undo.enter_context(lease)
            variables = Variables(site, home.run_folder(run.id), trigger)
            undo.callback(variables.forget)
            variables.remember()
            cleanup.pin(home.work, run.key, snapshot.tree)
        undo.pop_all()
    return run, lease


def refuse_impossible_jobs(store: Store, clusters: Clusters, run_id: int) -> None:
    """Fails the jobs that the scheduler says can never start, unless the run has begun.

    That spares the builds of a run that cannot pass.
    """
    view = store.runs.view(run_id)
    if not any(view.attempts.values()) and not store.runs.cancel_requested(run_id):
        forecaster = Forecaster(clusters)
        refused = [new for job in view.jobs if (new := _refused_if_impossible(job, forecaster)) is not job]
        if refused:
            store.runs.save(view.run, refused, ())


def _check_reusable(earlier: Run, trigger: Trigger) -> None:
    if earlier.repo != trigger.repo:
        where = f"of {trigger.repo}" if trigger.by_server else "from `sgate run`"
        raise InputError(f"--reuse-test: run {earlier.id} is not a run {where}. Name one that is.")


def _never_shipped(site: Site, home: Home) -> list[Path]:
    """The paths that a snapshot leaves out: sgate's own folders, and files with secrets or keys."""
    workdirs = [each.workdir for each in site.clusters.values() if each.workdir and not each.remote]
    secret_files = [source.file for source in site.secrets.values() if source.file]
    paths = (*workdirs, *secret_files, *site.credential_files)
    return [home.root, *(Path(os.path.expanduser(path)) for path in paths)]


def _refused_if_impossible(job: JobRun, forecaster: Forecaster) -> JobRun:
    objection = forecaster.outlook(job).objection if job.state is State.PENDING else None
    never = objection and objection.category is Category.CONFIG
    return replace(job, state=State.FAILED, verdict=objection) if never else job


def _check_signatures(site: Site, root: Path, trigger: Trigger) -> None:
    """Loads the users' signature files, so that a bad one is reported before the first failure."""
    files, own = list(map(Path, site.signatures)), root / REPOSITORY_SIGNATURES
    if own.resolve() == own and own.exists() and not trigger.outsider:  # a link is never read
        files.append(own)
    if files:
        from sgate.triage.api import load_catalogue

        load_catalogue(files)
