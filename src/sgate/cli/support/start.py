"""Starts a run from the command line, and drives it to its end, here or in the background."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from sgate.cli.support.drive import drive
from sgate.cli.support.progress import exit_code, report
from sgate.engine.clusters import Clusters
from sgate.engine.plan.create import create_run
from sgate.engine.plan.plan import Options, make_plan
from sgate.model.run import RunView
from sgate.protocol.private import opener
from sgate.report.run.text import headline
from sgate.site.load import load_site
from sgate.store.store import Store

Detach = Annotated[bool, Option("--detach", help="Return at once; the run outlives the terminal.")]


def start(options: Options, detach: bool, as_json: bool, detailed_log: bool = False) -> None:
    """Create the run, drive it, print its report, and exit with its code."""
    site, store = load_site(), Store()
    with Clusters(site, store.home) as clusters:
        run, lease = create_run(options, make_plan(options, clusters, store), clusters, store)
        if detach:
            view = store.runs.view(run.id)
            store.close()  # a database connection must not cross a fork
            if not _detach(store.home.run_folder(run.id) / "progress.log"):
                _announce(view, as_json)
                os._exit(0)  # without closing the SSH link, which the child goes on with
            store, as_json = Store(store.home), False
        with lease:
            view = drive(store, clusters, run.id, as_json, detailed_log)
    report(view, as_json)
    raise Exit(exit_code(view.run))


def _announce(view: RunView, as_json: bool) -> None:
    if as_json:
        report(view, as_json)
    else:
        print(headline(view))
        command = f"sgate status {view.run.id} --wait"
        print(f"It goes on in the background. Follow it with `{command}`.", flush=True)


def _detach(log: Path) -> bool:
    """Fork. Returns true in the child, which has the lease and no terminal, and false in the parent."""
    sys.stdout.flush()
    parent_waits, child_is_free = os.pipe()
    if os.fork():
        os.close(child_is_free)
        os.read(parent_waits, 1)
        return False
    os.setsid()
    with open(os.devnull) as nothing, open(log, "a", opener=opener) as output:
        for descriptor, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), descriptor)
    os.close(child_is_free)
    return True
