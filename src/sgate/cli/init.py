"""`sgate init`: writes a first pipeline file for a project."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgate.cli.support.common import AsJson, print_json
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE
from sgate.pipeline.scaffold import scaffold_for
from sgate.protocol.files import write_atomically


def command(
    folder: Annotated[Path, Argument(help="The project's folder.")] = Path(),
    force: Annotated[bool, Option("--force", help="Replace an existing sgate.yml.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a working sgate.yml for this folder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the project's folder, or none for this one.")
    path = folder / PIPELINE_FILE
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists already. Edit it, or replace it with --force.")
    scaffold = scaffold_for(folder)
    write_atomically(path, scaffold.text, 0o666)
    if as_json:
        print_json(path=str(path), build_system=scaffold.build_system)
    else:
        purpose = f"for {scaffold.build_system}" if scaffold.build_system else "with a step to replace"
        print(f"Wrote {path}, {purpose}. Start it with 'sgate run'.")
