"""`sgate bisect`: finds the commit that broke a job."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from sgate.cli.support import run_options
from sgate.cli.support.common import AsJson, ClusterName, seconds_of
from sgate.cli.support.start import Detach, start
from sgate.engine.plan.plan import Options
from sgate.model.bisection import BisectRequest
from sgate.model.errors import InputError

PARSER = run_options.BisectParser


def command(
    context: Context,
    good: Annotated[str, Option("--good", metavar="REF", help="A commit at which the job passed.")],
    bad: Annotated[str, Option("--bad", metavar="REF", help="A later commit at which it fails.")],
    path: run_options.PipelinePath = Path(),
    test: Annotated[
        list[str] | None,
        Option("--test", metavar="NAME", help="Only this test or metric: its name, a part, or a glob."),
    ] = None,
    budget: Annotated[
        str | None, Option("--budget", metavar="TIME", help="Stop after so much time on nodes, such as 2h.")
    ] = None,
    cluster: ClusterName = None,
    param: run_options.Params = None,
    schedule: run_options.ScheduleName = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Find the commit that broke or slowed a job. Exits with 0 on an outcome, and 3 if it is undecided."""
    if not all(name.strip() for name in test or ()):
        raise InputError("--test names nothing. Give a test's name, a part of that, or a glob.")
    budget_s = None if budget is None else seconds_of("--budget", budget)
    if budget_s == 0:
        raise InputError(f"--budget {budget} leaves no time for a trial. Give a time such as 2h.")
    request = BisectRequest(good, bad, tests=tuple(test or ()), budget_s=budget_s)
    selection = run_options.with_schedule(context.obj, schedule)["selection"]
    options = Options(path, cluster, run_options.parameters(param), selection=selection, bisect=request)
    start(options, detach, as_json)
