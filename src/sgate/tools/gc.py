"""Frees the disk that old runs take. Their records stay in the store."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.orphans import located
from sgate.host import caches, cleanup, ownership
from sgate.model.errors import StoreFull
from sgate.model.job import name_in_file
from sgate.model.run import Run, RunView
from sgate.model.site import Site
from sgate.protocol import codec
from sgate.store.lease import is_leased
from sgate.store.store import Store

_LATEST_RUNS = 200


@dataclass(frozen=True)
class GcResult:
    """The runs whose files were removed, the bytes freed, and a sentence for each cluster left out."""

    runs: tuple[int, ...]
    freed_bytes: int
    problems: tuple[str, ...]


def collect(store: Store, site: Site, older_than_s: float, dry_run: bool) -> GcResult:
    """Remove the files of runs that ended over `older_than_s` ago, and unused images and caches.

    A run is spared while a recent or live one needs its builds, or may yet reuse its results.
    """
    now = time.time()
    old, in_use = _sort_runs(store, site, now, older_than_s)
    if old and not dry_run:
        # No new run reuses a doomed one. Sorting again finds the runs that did so just before the mark.
        with contextlib.suppress(StoreFull):  # a full disk: then no new run can start either
            doomed = set(old)
            store.runs.mark_doomed(doomed)
            old, in_use = _sort_runs(store, site, now, older_than_s)
            old = {run_id: run for run_id, run in old.items() if run_id in doomed}
            store.runs.mark_spared(doomed - old.keys())
    by_cluster: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in old.values():
        for name, settings in run.clusters.items():
            by_cluster[name, codec.dumps(settings)].append(run)
    places = [(name, runs[0], runs) for (name, _), runs in by_cluster.items()]
    places += [(name, run, []) for name, run in _other_places(store, site, old.values())]
    freed, problems = 0, []
    for name, user, runs in places:
        try:
            with Clusters(site, store.home).adopt(user) as clusters:
                cluster, keys = clusters[name], [run.key for run in runs]
                if cluster.settings.remote or cluster.workdir != store.home.work:
                    freed += cluster.call(cleanup.remove_runs, cluster.workdir, keys, dry_run)
                if not any(name in view.run.clusters for view in in_use):
                    freed += cluster.call(cleanup.remove_images, cluster.workdir, older_than_s, dry_run)
        except UNAVAILABLE as error:
            problems.append(f"Cluster {name} is left for next time: {error}")
            old = {run_id: run for run_id, run in old.items() if run not in runs}
    freed += _evict_caches(store, site, older_than_s, dry_run, problems)
    freed += cleanup.remove_runs(store.home.work, [run.key for run in old.values()], dry_run)
    freed += cleanup.remove_unused(ownership.digest_caches(store.home.digests), older_than_s, dry_run)
    if not dry_run:
        for run_id in old:
            store.home.remove_run_folder(run_id)
        try:
            store.runs.mark_collected(old)  # last, since writing needs the space that was freed
        except StoreFull:
            problems.append(
                f"The disk of {store.home.root} is still full: other files or newer runs fill it."
            )
    return GcResult(tuple(old), freed, tuple(problems))


def _other_places(store: Store, site: Site, old: Iterable[Run]) -> Iterator[tuple[str, Run]]:
    """The site's clusters that the latest runs used and no old run leads to, each with such a run.

    They may hold blobs and images that were too fresh to go when their own run was collected.
    """
    seen = {(each.login, each.workdir) for run in old for each in run.clusters.values()}
    for run in store.runs.latest(_LATEST_RUNS):
        for name, settings in run.clusters.items():
            if name in site.clusters and (place := (settings.login, settings.workdir)) not in seen:
                seen.add(place)
                yield name, run


def _evict_caches(store: Store, site: Site, unused_s: float, dry_run: bool, problems: list[str]) -> int:
    """Evict caches on each cluster where a run that still has its files used some. Returns the bytes freed.

    A cache is touched no later than its run ends, so it is due by the time that the last such run is.
    """
    users: dict[object, tuple[Run, str]] = {}  # by work directory: the newest run, and its cluster's name
    for run in reversed(store.runs.uncollected()):
        places = {name: (settings.login, settings.workdir) for name, settings in run.clusters.items()}
        if not set(places.values()) <= users.keys():
            cached = {job.cluster for job in store.runs.view(run.id).jobs if job.definition.work.caches}
            users.update(
                (places[name], (run, name)) for name in cached & places.keys() if places[name] not in users
            )
    freed = 0
    for run, name in users.values():
        limit_bytes = site.clusters.get(name, run.clusters[name]).cache_size_mb << 20
        try:
            with Clusters(site, store.home).adopt(run) as clusters:
                freed += clusters[name].call(
                    caches.evict, clusters[name].workdir, limit_bytes, unused_s, dry_run
                )
        except UNAVAILABLE as error:
            problems.append(f"The caches on cluster {name} are left for next time: {error}")
    return freed


def _sort_runs(
    store: Store, site: Site, now: float, older_than_s: float
) -> tuple[dict[int, Run], list[RunView]]:
    """The old runs that nothing needs, by id, and the runs that are live or keep an allocation."""
    runs, in_use = store.runs.uncollected(), []
    needed: set[str] = set()
    runs = [located(store.runs.view(run.id), site, store.home) if run.damaged else run for run in runs]
    for run in runs:
        is_recent = (run.ended or now) > now - older_than_s
        if run.damaged and (is_recent or is_leased(store.home.run_folder(run.id))):
            needed.add(run.key)
            is_recent = True
        if run.state.ended and not is_recent and not run.debug_job:
            continue
        view = store.runs.view(run.id)
        if is_in_use := _is_in_use(view, now):
            in_use.append(view)
        if is_in_use or is_recent:
            needed |= _keys_needed_by(view)
    unneeded = (run for run in runs if run.key not in needed)
    old = (run for run in unneeded if not any(_may_yet_reuse(store, view, run) for view in in_use))
    return {run.id: run for run in old}, in_use


def _is_in_use(view: RunView, now: float) -> bool:
    held = any(attempt.held_until > now for attempts in view.attempts.values() for attempt in attempts)
    return held or not view.run.state.ended


def _keys_needed_by(view: RunView) -> set[str]:
    """The run's own key, and those of the runs whose builds it reuses: their paths may be baked in."""
    workspaces = (job.product.workspace for job in view.jobs if job.product)
    return {view.run.key, *(part for path in workspaces for part in path.split("/"))}


def _may_yet_reuse(store: Store, live: RunView, run: Run) -> bool:
    if not live.run.reuse or live.run.repo != run.repo:
        return False
    to_come = [job for job in live.jobs if not job.state.ended]
    if not _sources(live.run) & _sources(run):
        to_come = [job for job in to_come if job.definition.inputs]
    names = {name_in_file(job.name) for job in to_come}
    earlier = store.runs.view(run.id).jobs if names else ()
    return any(job.reuse_key and name_in_file(job.name) in names for job in earlier)


def _sources(run: Run) -> set[str]:
    return {run.snapshot.content, run.snapshot.commit, run.base.commit if run.base else ""} - {""}
