"""`sgate import`: converts a ci-demo job matrix into a pipeline file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from sgate.cli.support.common import warn


def command(file: Annotated[Path, Argument(metavar="FILE", help="A ci-demo job matrix.")]) -> None:
    """Turn a ci-demo job matrix into sgate.yml, on standard output. Lists what it cannot carry over."""
    from sgate.importers.cidemo.convert.pipeline import import_matrix
    from sgate.yamlfile.text import read_text

    imported = import_matrix(read_text(file), str(file))
    sys.stdout.buffer.write(imported.text.encode())  # a pipeline is UTF-8 in any locale
    sys.stdout.flush()
    for line, note in imported.notes:
        warn(f"{file}:{line}: {note}")
