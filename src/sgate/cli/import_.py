"""`sgate import`: converts a ci-demo job matrix into a pipeline file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgate.cli.support.common import warn


def command(
    file: Annotated[Path, Argument(metavar="FILE", help="A ci-demo job matrix.")],
    jenkins_job: Annotated[
        Path | None,
        Option(metavar="FILE", help="The Jenkins Job Builder file with the job's parameters and timers."),
    ] = None,
) -> None:
    """Turn a ci-demo job matrix into sgate.yml, on standard output. Lists what it cannot carry over."""
    from sgate.importers.cidemo.convert.pipeline import import_matrix
    from sgate.importers.cidemo.jenkins_job import read_jenkins_job
    from sgate.yamlfile.text import read_text

    source = read_text(file)
    job = read_jenkins_job(read_text(jenkins_job), str(jenkins_job), str(file)) if jenkins_job else None
    imported = import_matrix(source, str(file), job)
    sys.stdout.buffer.write(imported.text.encode())  # a pipeline is UTF-8 in any locale
    sys.stdout.flush()
    for line, note in imported.notes:
        warn(f"{file}:{line}: {note}")
