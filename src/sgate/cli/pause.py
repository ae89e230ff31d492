"""`sgate pause`: keeps jobs from running for a while, and lists the pauses."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgate.cli.support.common import AsJson, print_json, seconds_of
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE, Pause
from sgate.model.suggestions import suggest
from sgate.report.formatting import columns, iso, local
from sgate.store.store import Store

PipelineFile = Annotated[
    Path | None,
    Option("--pipeline", metavar="PATH", help="The pipeline's file or folder. Default: sgate.yml here."),
]
RepoName = Annotated[
    str | None, Option("--repo", metavar="OWNER/NAME", help="The bot's runs of this repository.")
]
AllPipelines = Annotated[bool, Option("--all", help="Every pipeline of every project.")]


def command(
    glob: Annotated[str | None, Argument(help="Stages or jobs. Without it, list the pauses.")] = None,
    reason: Annotated[str, Option(help="Why.", show_default=False)] = "",
    owner: Annotated[str, Option(help="Whom to ask about it.", show_default=False)] = "",
    term: Annotated[str, Option("--for", metavar="DURATION", help="When it ends by itself.")] = "7d",
    pipeline: PipelineFile = None,
    repo: RepoName = None,
    everywhere: AllPipelines = False,
    as_json: AsJson = False,
) -> None:
    """Keep a pipeline's jobs from running for a while. They show as paused, never as passed."""
    store = Store()
    if not glob and (reason or owner):
        raise InputError("Name what to pause: sgate pause GLOB --reason R --owner O.")
    if glob:
        if not reason.strip() or not owner.strip():
            raise InputError("A pause needs --reason and --owner, so that others know why and whom to ask.")
        until = time.time() + seconds_of("--for", term)
        store.pauses.add(Pause(glob, reason, owner, until, chosen_pipeline(pipeline, repo, everywhere)))
    list_pauses(store, as_json)


def chosen_pipeline(path: Path | None, repo: str | None, everywhere: bool) -> str | None:
    """The identity of the pipeline that the options name; None for every pipeline."""
    from sgate.engine.plan.plan import identity  # a listing needs no pipeline
    from sgate.pipeline.load import load_pipeline

    if everywhere:
        if path or repo:
            raise InputError(f"--all contradicts {'--repo' if repo else '--pipeline'}. Give one of them.")
        return None
    if repo:
        return _served_pipeline(repo, path)
    if not path and not Path(PIPELINE_FILE).exists():
        raise InputError(
            f"There is no {PIPELINE_FILE} here. Say which pipeline with --pipeline PATH, "
            "with --repo OWNER/NAME for the bot's runs, or with --all."
        )
    return identity(load_pipeline(path or Path()))


def _served_pipeline(name: str, path: Path | None) -> str:
    from sgate.engine.plan.plan import served_identity
    from sgate.site.load import load_site

    repos = {repo.name: repo for repo in load_site().repos}
    if name not in repos:
        fix = suggest(name, repos) if repos else "Add it under `repos`."
        raise InputError(f"The site file has no repository {name!r}. {fix}")
    files = repos[name].pipelines
    if not files:
        raise InputError(f"The bot runs no pipeline of {name}, so there is nothing to pause.")
    matching = [file for file in files if not path or Path(file) in (path, path / PIPELINE_FILE)]
    if len(matching) != 1:
        raise InputError(f"Say which pipeline of {name} with --pipeline: {' or '.join(files)}.")
    return served_identity(name, matching[0])


def list_pauses(store: Store, as_json: bool) -> None:
    pauses = store.pauses.active(time.time())
    if as_json:
        print_json(pauses=[_pause_json(pause) for pause in pauses])
    elif pauses:
        rows = [
            (each.glob, each.pipeline or "all", each.owner, local(each.until), each.reason) for each in pauses
        ]
        print("\n".join(columns([("paused", "pipeline", "owner", "until", "reason"), *rows])))
    else:
        print("Nothing is paused.")


def _pause_json(pause: Pause) -> dict[str, object]:
    names = ("glob", "reason", "owner", "until", "pipeline")
    return {name: getattr(pause, name) for name in names} | {"until": iso(pause.until)}
