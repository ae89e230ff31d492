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
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import Clusters
from sgate.host.artifact_files import StoredFile
from sgate.model.errors import InputError, Interrupted, SgateError
from sgate.model.run import JobRun, RunView
from sgate.protocol.artifacts import Artifact
from sgate.protocol.blobs import FOLDER
from sgate.report.formatting import listed, size_text
from sgate.report.run.artifacts import amount_text, artifact_json, escaped, removed_text, unescaped
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.artifacts.destination import Destination
from sgate.tools.artifacts.reader import ArtifactReader, ArtifactsLost

_DEADLINE_S = 120  # for one call: a login with a second factor, or a few megabytes
_MOST_NAMED = 5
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
    trees = _trees(view, jobs, attempt)
    is_one_job = [each.name for each in jobs] == [job]
    with Clusters(load_site(), store.home, deadline_s=_DEADLINE_S).adopt(view.run) as clusters:
        readers = [ArtifactReader(clusters, each, trees[each.name]) for each in jobs if trees[each.name]]
        is_recorded = not (root or below or attempt)
        known = {
            each.name: each.artifacts.first
            for each in jobs
            if is_recorded and each.artifacts and each.artifacts.is_whole and trees[each.name]
        }
        files, problems = _files([each for each in readers if each.job.name not in known], below)
        if below and not files and not problems:
            raise InputError(f"No artifact is at {escaped(below)}. Without --path, all are listed.")
        if root and files:
            _fetch(root, files, is_one_job, force)
    for reader, entries in files.items():
        known[reader.job.name] = tuple(each.artifact for each in entries if each.kind != FOLDER)
    found = {each.name: known[each.name] for each in jobs if each.name in known}
    if as_json:
        _print_json(view, found, root, is_one_job, problems)
    elif found:
        print(_fetched_text(found, root, is_one_job) if root else _list_text(found))
    elif not problems:
        print(_why_none(view, jobs, attempt))
    waiting = [each.name for each in jobs if each.definition.work.artifacts and not each.state.ended]
    if waiting and not attempt:
        warn(f"Artifacts are kept when a job ends. Still to end: {listed(waiting, _MOST_NAMED)}.")
    if problems:
        raise SgateError("\n".join(problems))


def _folder(text: str) -> Path:
    root = Path(os.path.expanduser(text))  # a shell leaves the tilde in --to=~/out
    if not text or not next(filter(os.path.lexists, (root, *root.parents))).is_dir():
        raise InputError(f"--to takes a folder, or a place to make one, and {text!r} is neither.")
    return root


def _trees(view: RunView, jobs: Sequence[JobRun], attempt: int | None) -> dict[str, dict[str, str]]:
    """Each job's `artifact_trees`. Raises InputError if there is no such attempt, or gc has removed them."""
    if attempt is not None and not any(0 < attempt <= len(view.attempts[job.name]) for job in jobs):
        raise InputError(f"There is no attempt {attempt}. `sgate status {view.run.id} --json` lists them.")
    trees = {job.name: view.artifact_trees(job, attempt) for job in jobs}
    if view.collected and any(trees.values()):
        raise InputError(f"{removed_text(view.run.id)} Only a new run can make them again.")
    return trees


def _files(
    readers: Sequence[ArtifactReader], below: str
) -> tuple[dict[ArtifactReader, list[StoredFile]], list[str]]:
    """The entries of each job that has some, and why any are not known. A silent cluster is asked once."""
    files, problems, silent = {}, [], set()
    for reader in readers:
        try:
            if reader.job.cluster not in silent and (entries := reader.files(below)):
                files[reader] = entries
        except NoAnswer as error:
            silent.add(reader.job.cluster)
            names = [
                each.job.name
                for each in readers
                if each.job.cluster == reader.job.cluster and each not in files
            ]
            problems.append(f"{error} Left out: {listed(names, _MOST_NAMED)}.")
        except ArtifactsLost as error:
            problems.append(str(error))
    return files, problems


def _fetch(root: Path, files: dict[ArtifactReader, list[StoredFile]], is_one_job: bool, force: bool) -> None:
    places = [
        Destination(root, "" if is_one_job else reader.job.name, reader, entries)
        for reader, entries in files.items()
    ]
    if folders := [path for place in places for path in place.folders_in_the_way]:
        raise InputError(
            f"Nothing was fetched, since {root} has folders where files go: "
            f"{listed(folders, _MOST_NAMED, escaped)}. Move them, or name another folder."
        )
    if (differing := [path for place in places for path in place.differing]) and not force:
        raise InputError(
            f"Nothing was fetched, since {root} has other contents in "
            f"{listed(differing, _MOST_NAMED, escaped)}. Name another folder, or replace them with --force."
        )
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


def _amount(artifacts: Sequence[Artifact]) -> str:
    return amount_text(len(artifacts), sum(each.size_bytes for each in artifacts))


def _list_text(found: dict[str, tuple[Artifact, ...]]) -> str:
    lines = []
    for job, artifacts in found.items():
        lines.append(f"{job}: {_amount(artifacts)}")
        for each in artifacts:
            size, target = (size_text(each.size_bytes), "") if not each.link else ("link", f" -> {each.link}")
            lines.append(f"{size:>10}  {escaped(each.path + target)}")
    return "\n".join(lines)


def _fetched_text(found: dict[str, tuple[Artifact, ...]], root: Path, is_one_job: bool) -> str:
    return "\n".join(
        f"{job}: {_amount(artifacts)}, in {root if is_one_job else root / job}"
        for job, artifacts in found.items()
    )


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


def _why_none(view: RunView, jobs: Sequence[JobRun], attempt: int | None) -> str:
    whose = f"Job {jobs[0].name} of run {view.run.id}" if len(jobs) == 1 else f"Run {view.run.id}"
    if not any(job.definition.work.artifacts for job in jobs):
        return f"{whose} has no artifacts. A stage keeps the files that its `artifacts` names."
    text = f"{whose} has kept no artifacts{f' in attempt {attempt}' if attempt else ''}."
    others = [
        f"`sgate artifacts {view.run.id} {job.name} --attempt {each.number}`"
        for job in jobs
        for each in view.attempts[job.name]
        if view.artifact_trees(job, each.number) and not view.collected
    ]
    return f"{text} For what single attempts kept: {listed(others, _MOST_NAMED)}." if others else text
