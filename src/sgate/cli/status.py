"""`sgate status`: shows a run, or follows it to its end."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from sgate.cli.support.common import AsJson, RunId, warn
from sgate.cli.support.progress import exit_code, follow, report
from sgate.report.run.text import headline
from sgate.store.liveness import why_undriven
from sgate.store.store import Store


def command(
    run: RunId = None,
    wait: Annotated[bool, Option("--wait", help="Follow it to its end, and exit as `run` would.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run."""
    store = Store()
    run_id = store.runs.find(run).id
    if wait:
        follow(store, run_id, as_json)
    view = store.runs.view(run_id)
    if not as_json and not wait:
        print(headline(view))
    report(view, as_json)
    if undriven := why_undriven(store, view.run):
        warn(undriven)
    raise Exit(exit_code(view.run) if wait else 0)
