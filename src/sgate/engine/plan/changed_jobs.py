"""Finds the jobs whose definition a change alters. A stage's `paths` must not skip these."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from sgate.model.errors import InputError
from sgate.model.job import Job, Pipeline
from sgate.pipeline.load import parse_pipeline
from sgate.source.base import read_at
from sgate.source.snapshot.take import locate


def redefined_jobs(
    pipeline: Pipeline, params: Mapping[str, str], commit: str, changed: Collection[str]
) -> set[str]:
    """The jobs whose definition, test list or waives differ from the commit's, and all that need them."""
    if not any(job.paths for job in pipeline.jobs):
        return set()
    path, changed = Path(pipeline.path), set(changed)
    root, subdir = locate(path)
    try:
        before = pipeline_at(commit, path, params)
    except InputError:
        before = None
    old = {job.name: _definition(job) for job in before.jobs} if before else {}

    @cache
    def is_changed(name: str) -> bool:
        """Whether the change touches this file, a folder above it, or what it links to."""
        named = root / subdir / name
        paths = (Path(os.path.realpath(named)), named, *named.parents)
        return any(os.path.relpath(candidate, root) in changed for candidate in paths)

    found: set[str] = set()
    for job in pipeline.jobs:
        is_new = old.get(job.name) != _definition(job) or any(map(is_changed, _files(job)))
        if is_new or any(need.job in found for need in job.needs):
            found.add(job.name)
    return found


def pipeline_at(commit: str, path: Path, params: Mapping[str, str]) -> Pipeline | None:
    """The pipeline as a commit has it, with those of `params` that it declares there.

    None if the commit lacks the file. Raises InputError if the file is broken there.
    """
    text = read_at(path.parent, commit, path.name)
    if path.is_symlink() and text == os.readlink(path):  # git holds only where a link leads
        text = read_at(path.parent, commit, text)
    if text is None:
        return None
    before = parse_pipeline(text, path)
    known = {name: value for name, value in params.items() if name in before.param_names}
    return parse_pipeline(text, path, known) if known else before


def _definition(job: Job) -> str:
    """A job's definition as text, since comparing dicts would miss a new order of variables."""
    return repr(replace(job, line=0))


def _files(job: Job) -> list[str]:
    """The files that choose a job's tests. Any word of a command that writes the list may name one."""
    tests = job.work.tests
    if not tests:
        return []
    words = re.findall(r"[^\s'\"`;|&<>()=\0]+", tests.list_run or "")
    return [name for name in (tests.list_file, tests.waives, *words) if name]
