"""`sgate report`: writes a run as HTML, JUnit or Markdown."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sgate.cli.support.common import RunId, warn
from sgate.model.errors import InputError
from sgate.report.terminal import write_bytes

if TYPE_CHECKING:
    from sgate.engine.clusters import Clusters
    from sgate.model.run import RunView
    from sgate.store.store import Store

_DEADLINE_S = 120  # time for a person to type a second factor


def command(
    run: RunId = None,
    html: Annotated[str | None, Option(metavar="FILE", help="One page, with log excerpts.")] = None,
    junit: Annotated[str | None, Option(metavar="FILE", help="Every job's tests.")] = None,
    markdown: Annotated[str | None, Option(metavar="FILE", help="Jobs and verdicts.")] = None,
) -> None:
    """Write a run as one file. As FILE, - is standard output."""
    from sgate.engine.clusters import Clusters
    from sgate.site.load import load_site
    from sgate.store.store import Store

    asked = ((html, _html), (junit, _junit), (markdown, _markdown))
    targets = [(name, render) for name, render in asked if name is not None]
    if not targets:
        raise InputError("Give --html FILE, --junit FILE or --markdown FILE. As FILE, - is standard output.")
    if len({name == "-" or os.path.realpath(name) for name, _ in targets}) < len(targets):
        raise InputError("Give each format a file of its own.")
    store = Store()
    view = store.runs.view(run)
    if junit is not None and view.run.bisection:  # its jobs are all skipped, which would look green
        raise InputError(f"Run {view.run.id} is a bisection, which has no JUnit. Give --html or --markdown.")
    if not view.run.state.ended:
        warn(f"Run {view.run.id} has not ended, so the report shows it as it stands.")
    with Clusters(load_site(), store.home, deadline_s=_DEADLINE_S).adopt(view.run) as clusters:
        for name, render in targets:
            _write(name, render(store, clusters, view))


def _html(store: Store, clusters: Clusters, view: RunView) -> bytes:
    from sgate.report.run.html import run_html
    from sgate.store.liveness import why_undriven
    from sgate.tools.report_files import explanations, log_excerpts

    excerpts = log_excerpts(clusters, view, store.runs.is_collected(view.run.id))
    explained, undriven = explanations(store.home, view), why_undriven(store, view.run)
    return run_html(view, excerpts, explained, time.time(), undriven).encode()


def _junit(store: Store, clusters: Clusters, view: RunView) -> bytes:
    from sgate.report.run.junit import run_junit
    from sgate.store.overview import Listings
    from sgate.tools.report_files import junit_file

    return run_junit(
        view,
        written=lambda job: junit_file(clusters, job),
        stored=lambda job: Listings(store.database).tests(view.run.id, job.name),
    )


def _markdown(store: Store, clusters: Clusters, view: RunView) -> bytes:
    from sgate.report.run.markdown import run_markdown

    return run_markdown(view, time.time()).encode()


def _write(name: str, data: bytes) -> None:
    if name == "-":
        write_bytes(sys.stdout, data)
        return
    try:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot write {name!r}: {error.strerror}. Name another file.") from None
