"""Loads a pipeline file into a `Pipeline` of jobs."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from pathlib import Path

from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE, Job, Pipeline
from sgate.model.suggestions import suggest
from sgate.pipeline.expressions import with_cell
from sgate.pipeline.matrix import MAX_JOBS, NO_MATRIX, read_matrix
from sgate.pipeline.names import job_name, pipeline_name
from sgate.pipeline.needs import link_jobs
from sgate.pipeline.schedules import check_schedules_run_jobs, read_schedules
from sgate.pipeline.shapes import HINTS, PipelineShape
from sgate.pipeline.stage import DraftJob, draft_jobs, with_defaults
from sgate.yamlfile.document import read_document
from sgate.yamlfile.node import MAX_VALUES, Table, YamlNode, is_extension_key, size_of
from sgate.yamlfile.shape import mismatch, validate
from sgate.yamlfile.text import read_text


def load_pipeline(path: Path, params: Mapping[str, str] = {}) -> Pipeline:
    """Reads the pipeline at `path`, a file or its folder. `params` override the defaults of its `params`."""
    path = pipeline_file(path)
    return parse_pipeline(read_text(path), path, params)


def load_for_run(
    path: Path, params: Mapping[str, str], schedule: str | None
) -> tuple[Pipeline, dict[str, str]]:
    """The pipeline with a schedule's parameters, which `params` override; and all that either sets."""
    pipeline = load_pipeline(path, params)
    if schedule is None or not (own := pipeline.schedule(schedule).params):
        return pipeline, dict(params)
    return load_pipeline(path, merged := {**own, **params}), merged


def pipeline_file(path: Path) -> Path:
    """The file that `path` means: itself, or sgate.yml in it. Raises InputError if there is none."""
    if path.is_dir():
        path /= PIPELINE_FILE
    if not path.exists():
        other = path.with_suffix(".yaml" if path.suffix == ".yml" else ".yml")
        fix = f"Did you mean {other}?" if other.exists() else "'sgate init' writes a pipeline to start from."
        raise InputError(f"{path}: no such file. {fix}")
    return path


def parse_pipeline(text: str, path: Path | str, params: Mapping[str, str] = {}) -> Pipeline:
    """The pipeline in this text. Raises one InvalidFile with all of its errors."""
    return pipeline_of(read_document(text, str(path)), path, params)


def pipeline_of(document: YamlNode, path: Path | str, params: Mapping[str, str] = {}) -> Pipeline:
    """`parse_pipeline` for a document that is parsed already, as lint's is."""
    errors = document.errors
    if not isinstance(document.value, Table):
        errors.stop(document.line, f"The file: {mismatch('a mapping with stages', document.value)}")
    if isinstance(stages := document.value.get("stages"), Table):
        document.value["stages"] = Table(row for row in stages.rows() if not is_extension_key(row[0]))
    top, node = validate(PipelineShape, document, HINTS)
    if not top.stages and not node.bad_keys:
        node.at("stages").error("The pipeline has no stages. Add one, such as 'stages: {test: {run: make}}'.")
    for key in ("env", "params"):
        if getattr(top, key):
            with_cell(node.at(key), {}, ("env",))
    values = _params(top, node, params)
    schedules = read_schedules(top, node)
    # The names as written, so that an invalid schedule is not also reported as missing.
    drafts, unreadable = _draft_all_jobs(top, node, top.env | values, document.keys_under("schedules"))
    invalid = {job_name(name) for name in document.keys_under("stages") if name not in top.stages}
    jobs = link_jobs(drafts, unreadable | invalid, errors)
    errors.raise_any()
    pipeline = Pipeline(
        name=pipeline_name(top.name, Path(path)),
        path=str(path),
        jobs=jobs,
        description=top.description.strip(),
        params=values,
        timeout_s=top.timeout,
        fail_fast=top.fail_fast,
        schedules=schedules,
    )
    check_schedules_run_jobs(pipeline, node)
    errors.raise_any()
    return pipeline


def _params(top: PipelineShape, node: YamlNode, given: Mapping[str, str]) -> dict[str, str]:
    known = list(top.params or (name for schedule in top.schedules.values() for name in schedule.params))
    for name in given:
        if name not in known and "params" not in node.bad_keys:
            fix = suggest(name, known) if known else "Declare it under 'params', with a default."
            node.at("params").error(f"--param {name}: the pipeline has no such parameter. {fix}")
    return {name: default or "" for name, default in top.params.items()} | dict(given)


def _draft_all_jobs(
    top: PipelineShape, node: YamlNode, env: Mapping[str, str | None], schedules: Collection[str]
) -> tuple[list[DraftJob], set[str]]:
    """The jobs of all stages, and the stages whose jobs are unknown because their matrix is invalid."""
    defaults = node.value["defaults"] if top.defaults else Table()
    drafts: list[DraftJob] = []
    unreadable, size = set(), 0
    for name in top.stages:
        written = node.at("stages", name)
        stage = written.with_value(with_defaults(written.value, defaults))
        matrix = NO_MATRIX if stage.value.get("matrix") is None else read_matrix(stage.at("matrix"))
        if matrix is None:
            unreadable.add(job_name(name))
            continue
        stage.value.pop("matrix", None)
        size += (size_of(stage.value) + len(env)) * len(matrix.cells)
        if size > MAX_VALUES:
            message = f"With this stage's cells the pipeline passes the limit of {MAX_VALUES:,} values."
            node.errors.stop(stage.line, f"{message} Use fewer cells, or move scripts into files.")
        for draft in draft_jobs(name, stage, matrix, env, schedules, "needs" not in written.value):
            drafts.append(draft)
            if len(drafts) > MAX_JOBS:
                message = f"With this stage the pipeline passes the limit of {MAX_JOBS:,} jobs."
                node.errors.stop(stage.line, f"{message} Use fewer cells or shards.")
    return drafts, unreadable


def line_of(path: Path | str, job: Job, *keys: str | int) -> int:
    """The line of a value in a job's stage or its defaults. It reads the file again, so it is for errors."""
    with contextlib.suppress(InputError, OSError):
        document = read_document(read_text(Path(path)), str(path))
        for name in document.keys_under("stages"):
            if job_name(name) == job.stage:
                stage = document.at("stages", name)
                return (stage if keys[0] in stage.value else document.at("defaults")).at(*keys).line
    return job.line
