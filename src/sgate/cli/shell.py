"""`sgate shell`: opens a shell in a failed job that --debug kept."""

from __future__ import annotations

import os
from typing import Annotated

from typer import Argument

from sgate.cli.support.common import jobs_named
from sgate.engine.clusters import Clusters
from sgate.engine.debug import kept_attempt, shell_argv
from sgate.protocol.environment import without_slurm_job
from sgate.site.load import load_site
from sgate.store.store import Store


def command(
    run: Annotated[int, Argument(help="The number of a run that was started with --debug.")],
    job: Annotated[str, Argument(help="The job that failed.")],
    words: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="Run this instead of a shell.")
    ] = None,
) -> None:
    """Open a shell in the container and environment of a job that --debug kept."""
    store = Store()
    view = store.runs.view(run)
    kept = max(jobs_named(view, job), key=lambda named: kept_attempt(view, named) is not None)
    with Clusters(load_site(), store.home).adopt(view.run) as clusters:
        argv = shell_argv(clusters, view, kept, words or [], os.isatty(0))
    os.execvpe(argv[0], argv, without_slurm_job(os.environ))
