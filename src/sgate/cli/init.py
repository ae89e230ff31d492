"""`sgate init`: writes a first pipeline file for a project."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgate.cli.support.common import AsJson, print_json
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE
from sgate.pipeline.names import job_name
from sgate.protocol.files import write_atomically
from sgate.tools.scaffold.detect import recipe_for
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.render import pipeline_text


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
    recipe = recipe_for(Project(folder))
    write_atomically(path, pipeline_text(job_name(folder.resolve().name), recipe, {}), 0o666)
    if as_json:
        print_json(path=str(path), build_system=recipe.build_system)
    else:
        purpose = f"for {recipe.build_system}" if recipe.build_system else "with a step to replace"
        print(f"Wrote {path}, {purpose}. Start it with 'sgate run'.")
