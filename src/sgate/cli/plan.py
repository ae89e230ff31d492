"""`sgate plan`: shows what a run would submit. Its flags for choosing jobs are in `pipeline/run_flags.py`."""

from __future__ import annotations

import time
from pathlib import Path

from typer import Context

from sgate.cli.support import run_options
from sgate.cli.support.common import AsJson, ClusterName, print_json
from sgate.engine.clusters import Clusters
from sgate.engine.plan.plan import Options
from sgate.report.plan.json import plan_json
from sgate.report.plan.text import plan_text
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.preview import dry_run

PARSER = run_options.PlanParser


def command(
    context: Context,
    path: run_options.PipelinePath = Path(),
    cluster: ClusterName = None,
    base: run_options.BaseRef = None,
    param: run_options.Params = None,
    schedule: run_options.ScheduleName = None,
    as_json: AsJson = False,
) -> None:
    """Show the jobs, scripts, expected starts and GPU hours; with --base, what changed. Submits nothing."""
    selection = run_options.with_schedule(context.obj, schedule)["selection"]
    options = Options(path, cluster, run_options.parameters(param), base, selection)
    store = Store()
    with Clusters(load_site(), store.home) as clusters:
        preview = dry_run(options, clusters, store)
    if as_json:
        print_json(**plan_json(preview))
    else:
        print(plan_text(preview, time.time()))
