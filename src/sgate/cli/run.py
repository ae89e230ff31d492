"""sgate run"""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sgate.cli.support import run_options
from sgate.cli.support.common import AsJson, ClusterName, run_number
from sgate.cli.support.progress import EXIT_CODES, drive, report
from sgate.engine.clusters import Clusters
from sgate.engine.plan.create import create_run
from sgate.engine.plan.plan import Options, make_plan
from sgate.model.errors import InputError
from sgate.model.job import Selection
from sgate.model.run import RunView
from sgate.protocol.private import opener
from sgate.report.run.text import headline
from sgate.site.load import load_site
from sgate.store.store import Store

ANY_RUN = "any"


@run_options.with_selection_flags
def command(
    *,
    path: run_options.PipelinePath = Path(),
    cluster: ClusterName = None,
    base: run_options.BaseRef = None,
    param: run_options.Params = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once; the run outlives the terminal.")
    ] = False,
    reuse_test: Annotated[
        str | None,
        typer.Option(
            "--reuse-test", metavar="[RUN]", help="Reuse the passes of any run of this source, or of RUN."
        ),
    ] = None,
    disable_reuse_test: Annotated[
        bool, typer.Option("--disable-reuse-test", help="Run even what has passed.")
    ] = False,
    disable_fail_fast: Annotated[
        bool, typer.Option("--disable-fail-fast", help="Go on after a job fails.")
    ] = False,
    selection: Selection,
    detailed_log: Annotated[
        bool, typer.Option("--detailed-log", help="Stream the output of every job.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Keep the one selected job's nodes if it fails.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline. Exits with 0 if it passed, 1 if it failed, 3 on a cluster's error or all paused."""
    if reuse_test and disable_reuse_test:
        raise InputError("--reuse-test contradicts --disable-reuse-test. Give one of them.")
    if reuse_test not in (None, ANY_RUN) and run_number(reuse_test) is None:
        raise InputError(f"--reuse-test takes the number of a run, not {reuse_test!r}.")
    options = Options(
        path,
        cluster,
        run_options.parameters(param),
        base,
        replace(selection, debug=debug),
        fail_fast=not disable_fail_fast,
        reuse=not disable_reuse_test,
        reuse_from=run_number(reuse_test),
        reuse_any=reuse_test == ANY_RUN,
    )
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
    raise typer.Exit(EXIT_CODES[view.run.state])


def rewrite_arguments(words: list[str]) -> list[str]:
    """--reuse-test may come without its value, which typer cannot express."""
    following = [*words[1:], ""]
    return [
        f"{word}={ANY_RUN}" if word == "--reuse-test" and not after.isdecimal() else word
        for word, after in zip(words, following, strict=True)
    ]


def _announce(view: RunView, as_json: bool) -> None:
    if as_json:
        report(view, as_json)
    else:
        print(headline(view))
        print(
            f"It goes on in the background. Follow it with `sgate status {view.run.id} --wait`.", flush=True
        )


def _detach(log: Path) -> bool:
    """Returns true in a child process, which has the lease and no terminal, and false in the parent."""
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
