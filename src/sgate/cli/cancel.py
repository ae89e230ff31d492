"""`sgate cancel`: cancels a run, or frees the nodes that --debug kept for it."""

from __future__ import annotations

import contextlib

from sgate.cli.support.common import AsJson, RunId, warn
from sgate.cli.support.drive import drive
from sgate.cli.support.progress import follow, report
from sgate.engine.clusters import Clusters
from sgate.engine.debug import release
from sgate.engine.orphans import cancel_jobs, located, remove_workspaces
from sgate.model.errors import MAKE_ROOM, SgateError, StoreFull
from sgate.model.run import RunView
from sgate.report.formatting import counted
from sgate.site.load import load_site
from sgate.store.lease import is_leased, take_lease
from sgate.store.store import Store


def command(run: RunId = None, as_json: AsJson = False) -> None:
    """Cancel a run, and wait until its jobs are gone."""
    site, store = load_site(), Store()
    view = store.runs.view(run)
    run_id, had_ended = view.run.id, view.run.state.ended
    with Clusters(site, store.home).adopt(view.run) as clusters:
        if view.run.damaged:
            count = cancel_jobs(clusters, located(view, site, store.home))
            warn(f"Cancelled {counted(count, 'job')} of run {run_id} that were still in a queue.")
        if not had_ended:
            _request_cancel(store, clusters, view)
        while not view.run.state.ended:
            if lease := take_lease(store.home.run_folder(run_id)):
                with lease:
                    view = drive(store, clusters, run_id, as_json)
            else:
                view = follow(store, run_id, as_json)
        released = release(clusters, view)
    if had_ended:
        freed = f"Released what run {run_id} kept for debugging."
        warn(freed if released else f"Run {run_id} had already ended.")
    if as_json or not had_ended:
        report(view, as_json)


def _request_cancel(store: Store, clusters: Clusters, view: RunView) -> None:
    """Store the request. On a full disk, first end the jobs and remove their workspaces: they may fill it."""
    run_id = view.run.id
    with contextlib.suppress(StoreFull):
        return store.runs.request_cancel(run_id)
    jobs = counted(cancel_jobs(clusters, view.run), "job")
    if not is_leased(store.home.run_folder(run_id)):
        remove_workspaces(clusters, view)
    try:
        store.runs.request_cancel(run_id)
    except StoreFull:
        raise SgateError(
            f"Cancelled {jobs} of run {run_id}, but {store.home.root} has no room to store that. "
            f"{MAKE_ROOM} Then finish with `sgate cancel {run_id}`."
        ) from None
