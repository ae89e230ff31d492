"""Which pipeline a pause belongs to, and which of its jobs it holds."""

from __future__ import annotations

import fnmatch
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from sgate.model.health import Pause
from sgate.model.job import Job, Pipeline
from sgate.model.run import JobRun, State
from sgate.source.project import project_of
from sgate.source.snapshot.take import locate
from sgate.store.store import Store


def identity(pipeline: Pipeline, repo: str | None = None) -> str:
    """A name alone will not do, since two projects may share it. `repo` is for a checkout of the bot's."""
    path = Path(pipeline.path)
    root, _ = locate(path)
    file = os.path.relpath(path.parent.resolve() / path.name, root)
    return served_identity(repo, file) if repo else f"{pipeline.name} in {project_of(root)}/{file}"


def served_identity(repo: str, file: str) -> str:
    """Without the name, which a pull request could choose."""
    return f"{repo}/{os.path.normpath(file)}"


def pauses_of(store: Store, pipeline: Pipeline, repo: str | None) -> list[Pause]:
    pauses = store.pauses.active(time.time())
    own = identity(pipeline, repo) if pauses else None
    return [pause for pause in pauses if pause.pipeline in (None, own)]


def pause_note(job: Job, pauses: Sequence[Pause], earlier: Mapping[str, JobRun]) -> str | None:
    """Why the job is paused, if it is."""
    for pause in pauses:
        if any(name == pause.glob or fnmatch.fnmatchcase(name, pause.glob) for name in (job.name, job.stage)):
            until = time.strftime("%Y-%m-%d %H:%M", time.localtime(pause.until))
            return f"by {pause.owner} until {until}: {pause.reason}"
    paused = (need.job for need in job.needs if earlier[need.job].state is State.PAUSED)
    return next((f"needs {name}, which is paused" for name in paused), None)
