"""`sgate init`: writes a first pipeline file for a project."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgate.cli.support.common import AsJson, ClusterName, print_json
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE
from sgate.protocol.files import write_atomically
from sgate.yamlfile.errors import printable


def command(
    folder: Annotated[Path, Argument(help="The project's folder.")] = Path(),
    force: Annotated[bool, Option("--force", help="Replace an existing sgate.yml.")] = False,
    cluster: ClusterName = None,
    as_json: AsJson = False,
) -> None:
    """Write a working sgate.yml for this folder."""
    from sgate.pipeline.names import job_name
    from sgate.site.load import choose_cluster, load_site
    from sgate.store.home import Home
    from sgate.tools.scaffold.detect import recipe_for
    from sgate.tools.scaffold.project import Project
    from sgate.tools.scaffold.render import pipeline_text
    from sgate.tools.scaffold.resources import request_for

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the project's folder, or none for this one.")
    path = folder / PIPELINE_FILE
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists already. Edit it, or replace it with --force.")
    settings = choose_cluster(load_site(), cluster)
    recipe = recipe_for(Project(folder, is_on_cluster=not settings.remote))
    request, guesses = request_for(recipe.needs, settings, Home.find().work.root)
    recipe = replace(recipe, guesses=(*guesses, *recipe.guesses))
    resources = ({"cluster": cluster} if cluster else {}) | request.stage_keys
    try:
        write_atomically(path, pipeline_text(job_name(folder.resolve().name), recipe, resources), 0o666)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    if as_json:
        found = {"path": str(path), "build_system": recipe.build_system, "has_tests": recipe.has_tests}
        print_json(**found, resources=resources, guesses=[guess._asdict() for guess in recipe.guesses])
        return
    purpose = f"for {recipe.build_system}" if recipe.build_system else "with a step to replace"
    asked = ", ".join(f"{key} {value}" for key, value in resources.items())
    print(printable(f"Wrote {path}, {purpose}. It asks for {asked}."))
    for guess in recipe.guesses:
        print(f"  - {printable(guess.text)}")
    print("Start it with 'sgate run'." if recipe.has_tests else "'sgate run' starts it, but tests nothing.")
