"""`sgate run`: runs a pipeline. The flags that it shares with `/bot run` are in `pipeline/run_flags.py`."""

from __future__ import annotations

from pathlib import Path

from typer import Context

from sgate.cli.support import run_options
from sgate.cli.support.common import AsJson, ClusterName
from sgate.cli.support.start import Detach, start
from sgate.engine.plan.plan import Options

PARSER = run_options.RunParser


def command(
    context: Context,
    path: run_options.PipelinePath = Path(),
    cluster: ClusterName = None,
    base: run_options.BaseRef = None,
    param: run_options.Params = None,
    schedule: run_options.ScheduleName = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline. Exits with 0 if it passed, 1 if it failed, 3 on a cluster's error or all paused."""
    detailed_log = context.obj.pop("detailed_log")
    flags = run_options.with_schedule(context.obj, schedule)
    options = Options(path, cluster, run_options.parameters(param), base, **flags)
    start(options, detach, as_json, detailed_log)
