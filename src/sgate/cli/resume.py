"""`sgate resume`: drives a run whose process has died."""

from __future__ import annotations

from typer import Exit

from sgate.cli.support.common import AsJson, RunId
from sgate.cli.support.drive import drive
from sgate.cli.support.progress import exit_code, report
from sgate.engine.clusters import Clusters
from sgate.engine.plan.secrets import check_secrets
from sgate.model.errors import InputError
from sgate.site.load import load_site
from sgate.store.lease import suspended_holder, take_lease
from sgate.store.store import Store


def command(run: RunId = None, as_json: AsJson = False) -> None:
    """Take over a run whose process died. Exits as `run` does."""
    site, store = load_site(), Store()
    run_id = store.runs.find(run).id
    lease = take_lease(store.home.run_folder(run_id))
    if not lease and (pid := suspended_holder(store.home.run_folder(run_id))):
        raise InputError(f"A suspended process drives run {run_id}. Go on with `fg`, or `kill -CONT {pid}`.")
    if not lease:
        raise InputError(
            f"Another process still drives run {run_id}. Follow it with `sgate status {run_id} --wait`."
        )
    with lease, Clusters(site, store.home) as clusters:
        view = store.runs.view(run_id)
        check_secrets(site, (job.definition for job in view.jobs if not job.state.ended), view.run.trigger)
        view = drive(store, clusters, run_id, as_json)
    report(view, as_json)
    raise Exit(exit_code(view.run))
