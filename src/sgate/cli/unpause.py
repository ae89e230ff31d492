"""`sgate unpause`: ends pauses."""

from __future__ import annotations

import fnmatch
import time
from typing import Annotated

from typer import Argument

from sgate.cli.pause import AllPipelines, PipelineFile, RepoName, chosen_pipeline, list_pauses
from sgate.cli.support.common import AsJson
from sgate.model.errors import InputError
from sgate.model.suggestions import suggest
from sgate.store.store import Store


def command(
    glob: Annotated[str, Argument(help="As it was given to `pause`, or a wider one.")],
    pipeline: PipelineFile = None,
    repo: RepoName = None,
    everywhere: AllPipelines = False,
    as_json: AsJson = False,
) -> None:
    """Let paused jobs run again."""
    store = Store()
    pauses = store.pauses.active(time.time())
    matching = [pause for pause in pauses if pause.glob == glob or fnmatch.fnmatchcase(pause.glob, glob)]
    if not matching:
        fix = suggest(glob, [pause.glob for pause in pauses]) if pauses else "Nothing is paused."
        raise InputError(f"No pause matches {glob!r}. {fix}")
    if pipeline or repo or everywhere or any(pause.pipeline for pause in matching):
        chosen = chosen_pipeline(pipeline, repo, everywhere)
        ended = [pause for pause in matching if chosen in (None, pause.pipeline)]
    else:
        ended = matching  # all are pauses of every pipeline, so there is nothing to choose
    if not ended:
        others = ", ".join(dict.fromkeys(pause.pipeline or "all pipelines" for pause in matching))
        raise InputError(f"{glob!r} is paused only for {others}. Say which with --pipeline, --repo or --all.")
    for pause in ended:
        store.pauses.remove(pause)
    list_pauses(store, as_json)
