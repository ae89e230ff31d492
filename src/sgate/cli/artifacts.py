"""`sgate artifacts`: lists the files that a run's jobs kept, or fetches them."""

from __future__ import annotations

import os
import posixpath
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from sgate.cli.support.common import AsJson, JobOrStage, RunOrJob, jobs_named, print_json, run_and_job, warn
from sgate.cli.support.fetch_progress import fetch_progress
from sgate.engine.clusters import Clusters
from sgate.model.errors import InputError, Interrupted, SgateError
from sgate.model.run import RunView
from sgate.protocol.artifacts import Artifact
from sgate.protocol.blobs import FOLDER
from sgate.report.formatting import listed
from sgate.report.run.artifacts import (
    MOST_NAMED,
    artifact_json,
    escaped,
    fetched_text,
    list_text,
    unescaped,
    why_none,
)
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.artifacts.destination import Destination, destinations
from sgate.tools.artifacts.listing import files_of, trees_of
from sgate.tools.artifacts.reader import ArtifactReader, ArtifactsLost

_DEADLINE_S = 120  # for one call: a login with a second factor, or a few megabytes
_GO_ON = "The files that arrived are whole, and the same command fetches the rest."


def command(
    run: RunOrJob = None,
    job: JobOrStage = None,
    to: Annotated[str | None, Option(metavar="DIR", help="Fetch them into this folder.")] = None,
    path: Annotated[str, Option("--path", metavar="PATH", help="Only this file or folder.")] = "",
    attempt: Annotated[int | None, Option(metavar="N", help="What this attempt of JOB kept.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the files in DIR that differ.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the files that a run's jobs kept, or fetch them with --to."""
    run_id, job = run_and_job("artifacts", run, job)
    root = None if to is None else _folder(to)
    below = "" if (below := posixpath.normpath(unescaped(path))) == "." else below
    store = Store()
    view = store.runs.view(run_id)
    jobs = jobs_named(view, job) if job else view.own_jobs
    trees = trees_of(view, jobs, attempt)
    is_one_job = [each.name for each in jobs] == [job]
    with Clusters(load_site(), store.home, deadline_s=_DEADLINE_S).adopt(view.run) as clusters:
        readers = [ArtifactReader(clusters, each, trees[each.name]) for each in jobs if trees[each.name]]
        is_recorded = not (root or below or attempt)
        known = {
            each.name: each.artifacts.first
            for each in jobs
            if is_recorded and each.artifacts and each.artifacts.is_whole and trees[each.name]
        }
        files, problems = files_of([each for each in readers if each.job.name not in known], below)
        if below and not files and not problems:
            raise InputError(f"No artifact is at {escaped(below)}. Without --path, all are listed.")
        if root and files:
            _fetch(destinations(root, files, is_one_job, force))
    for reader, entries in files.items():
        known[reader.job.name] = tuple(each.artifact for each in entries if each.kind != FOLDER)
    found = {each.name: known[each.name] for each in jobs if each.name in known}
    if as_json:
        _print_json(view, found, root, is_one_job, problems)
    elif found:
        print(fetched_text(found, root, is_one_job) if root else list_text(found))
    elif not problems:
        print(why_none(view, jobs, attempt))
    waiting = [each.name for each in jobs if each.definition.work.artifacts and not each.state.ended]
    if waiting and not attempt:
        warn(f"Artifacts are kept when a job ends. Still to end: {listed(waiting, MOST_NAMED)}.")
    if problems:
        raise SgateError("\n".join(problems))


def _folder(text: str) -> Path:
    root = Path(os.path.expanduser(text))  # a shell leaves the tilde in --to=~/out
    if not text or not next(filter(os.path.lexists, (root, *root.parents))).is_dir():
        raise InputError(f"--to takes a folder, or a place to make one, and {text!r} is neither.")
    return root


def _fetch(places: Sequence[Destination]) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the unfinished file is removed
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    lacking = [file for place in places for file in place.lacking]
    try:
        with fetch_progress(len(lacking), sum(file.size_bytes for file in lacking)) as advance:
            for place in places:
                place.write(advance)
    except KeyboardInterrupt:
        raise Interrupted(f"Interrupted. {_GO_ON}") from None
    except ArtifactsLost:
        raise
    except SgateError as error:
        raise SgateError(f"{error} {_GO_ON}") from None


def _print_json(
    view: RunView,
    found: dict[str, tuple[Artifact, ...]],
    root: Path | None,
    is_one_job: bool,
    problems: list[str],
) -> None:
    def fetched(job: str, path: str) -> str | None:
        return os.path.join(root, "" if is_one_job else job, path) if root else None

    rows = [
        {"job": job, **artifact_json(each), "fetched_to": fetched(job, each.path)}
        for job, artifacts in found.items()
        for each in artifacts
    ]
    print_json(run=view.run.id, artifacts=rows, problems=problems)
