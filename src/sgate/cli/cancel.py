"""`sgate cancel`: cancels a run, or frees the nodes that --debug kept for it."""

from __future__ import annotations

from sgate.cli.support.common import AsJson, RunId, warn
from sgate.cli.support.progress import drive, follow, report
from sgate.engine.clusters import Clusters
from sgate.engine.debug import release
from sgate.engine.orphans import cancel_jobs, located
from sgate.model.errors import MAKE_ROOM, SgateError, StoreFull
from sgate.report.formatting import counted
from sgate.site.load import load_site
from sgate.store.lease import take_lease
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
        try:
            if not had_ended:
                store.runs.request_cancel(run_id)
        except StoreFull:
            jobs = counted(cancel_jobs(clusters, view.run), "job")
            raise SgateError(
                f"Cancelled {jobs} of run {run_id}, but {store.home.root} has no room to store that. "
                f"{MAKE_ROOM} Then finish with `sgate cancel {run_id}`."
            ) from None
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
