"""Ends a run that the engine cannot drive, so that neither its jobs nor its pull request wait for ever."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.engine import verdicts
from sgate.engine.clusters import Clusters
from sgate.engine.serving.separation import NotApart
from sgate.host import workdir
from sgate.model.run import Attempt, Run, State
from sgate.model.verdict import Category
from sgate.protocol.layout import AttemptDir
from sgate.store.store import Store


def give_up(store: Store, clusters: Clusters, run_id: int, error: Exception) -> None:
    view, now = store.runs.view(run_id), time.time()
    if view.run.state.ended:
        return
    unfinished = [job for job in view.jobs if not job.state.ended]
    live = [(job.cluster, each) for job in unfinished for each in view.attempts[job.name] if each.live]
    for name in {name for name, attempt in live if attempt.folder}:
        with contextlib.suppress(Exception):  # this cluster may be the very fault
            _cancel(clusters[name], view.run, [each for where, each in live if where == name and each.folder])
    summary = f"sgate could not go on with this run ({type(error).__name__})."
    verdict = verdicts.known(Category.INFRA, "internal", summary, "See the server's log, then run it again.")
    if isinstance(error, NotApart):  # which accounts there are is not for a pull request to show
        summary = (
            "The site's `outsiders_cluster` has no account of its own, so outsiders' commits do not run."
        )
        verdict = verdicts.known(Category.INFRA, "outsiders-account", summary, "Ask sgate's operator.")
    has_failed = any(job.state is State.FAILED for job in view.own_jobs)
    store.runs.save(
        replace(view.run, state=State.FAILED if has_failed else State.ERROR, ended=now),
        [replace(job, state=State.ERROR, verdict=verdict, product=None) for job in unfinished],
        [replace(attempt, state=State.CANCELLED, ended=now) for _, attempt in live],
    )


def _cancel(cluster: Cluster, run: Run, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        cluster.call(workdir.withdraw_attempt, AttemptDir(Path(attempt.folder)))
    tokens = set(map(run.token, attempts))
    queue = cluster.scheduler.queue([each for attempt in attempts for each in attempt.job_ids])
    cluster.scheduler.cancel([job for job in queue if job.token in tokens and not job.ended])
