"""Finds and cancels a run's work on the clusters when its record is damaged, or cannot be written."""

from __future__ import annotations

import re
from dataclasses import replace

from sgate.engine.clusters import Clusters
from sgate.host.ownership import named_like
from sgate.model.run import Run, RunView, State
from sgate.model.site import Site
from sgate.protocol import full_disk
from sgate.store.home import Home


def located(view: RunView, site: Site, home: Home) -> Run:
    """A damaged run with the key and the clusters that can still be proved. The key is empty if none can."""
    run, pattern = view.run, rf"{view.run.id}-[0-9a-f]{{8}}"
    folders = (attempt.folder for attempts in view.attempts.values() for attempt in attempts)
    keys = {found[1] for folder in folders if (found := re.search(f"/runs/({pattern})/", folder))}
    # Each run pins its snapshot there. Two such folders mean that another state folder shares it.
    keys = keys or {folder.name for folder in named_like(home.work.runs, pattern)}
    key = next(iter(keys)) if len(keys) == 1 else run.key if run.key in keys else ""
    names = {job.cluster for job in view.jobs} & site.clusters.keys() or site.clusters
    return replace(run, key=key, clusters=run.clusters or {name: site.clusters[name] for name in names})


def cancel_jobs(clusters: Clusters, run: Run) -> int:
    """Cancel the run's jobs in each scheduler, without waiting or storing anything. Returns their number."""
    count = 0
    for name in run.clusters if run.key else ():
        scheduler = clusters.adopt(run)[name].scheduler
        if jobs := [job for job in scheduler.queue([]) if run.owns(job.token) and not job.ended]:
            scheduler.cancel(jobs)
            count += len(jobs)
    return count


def remove_workspaces(clusters: Clusters, view: RunView) -> None:
    """Remove the workspaces of a run that is given up, but for passed jobs', which may yet be reused."""
    for job in (job for job in view.jobs if job.state is not State.PASSED):
        for attempt in (each for each in view.attempts[job.name] if each.folder):
            clusters[job.cluster].call(full_disk.remove_workspaces, attempt.paths.root)
