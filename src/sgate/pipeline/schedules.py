"""Reads a pipeline's `schedules` and its stages' `when`, and checks what they say about each other."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from sgate.model.errors import InputError
from sgate.model.job import OCCASIONS, PRE_MERGE, Pipeline, Schedule, Selection
from sgate.model.suggestions import suggest
from sgate.pipeline.expressions import with_cell
from sgate.pipeline.select import select
from sgate.pipeline.shapes import PipelineShape
from sgate.yamlfile.node import YamlNode

MAX_SCHEDULES = 50
_DECLARE = 'A schedule is declared at the top: schedules: {nightly: {cron: "0 2 * * *"}}.'


def read_schedules(top: PipelineShape, node: YamlNode) -> tuple[Schedule, ...]:
    """The schedules of a file, whose top is `node`. Records their errors."""
    if len(top.schedules) > MAX_SCHEDULES:
        message = f"The pipeline passes the limit of {MAX_SCHEDULES} schedules. Join some, or split the file."
        node.errors.stop(node.at("schedules").line, message)
    schedules = []
    for name, shape in top.schedules.items():
        entry = node.at("schedules", name)
        if _bare(name) in map(_bare, OCCASIONS):
            entry.error(
                f"`when: {name}` would not mean this schedule. Give it another name, such as nightly."
            )
        if shape.params:
            with_cell(entry.at("params"), {}, ("env",))
        for param in shape.params:
            if top.params and param not in top.params and "params" not in node.bad_keys:
                fix = suggest(param, top.params)
                entry.at("params", param).error(f"The pipeline has no parameter {param!r}. {fix}")
        params = {param: value or "" for param, value in shape.params.items()}
        schedules.append(Schedule(name, shape.cron, params, tuple(shape.stages)))
    return tuple(schedules)


def check_schedules_run_jobs(pipeline: Pipeline, node: YamlNode) -> None:
    """Records an error for each schedule that selects no job, or whose `stages` name one that is missing."""
    for schedule in pipeline.schedules:
        entry = node.at("schedules", schedule.name)
        try:
            if not jobs_of_schedule(pipeline, schedule.name):
                entry.error(f"The schedule runs no job. Give a stage `when: {schedule.name}`, or remove it.")
        except InputError as error:
            entry.at("stages").error(f"stages: {str(error).splitlines()[0]}")


def jobs_of_schedule(pipeline: Pipeline, name: str) -> tuple[str, ...]:
    return select(pipeline, Selection(schedule=name), None, lambda _: ()).names


def read_when(words: Sequence[str], schedules: Collection[str], node: YamlNode) -> str:
    """A stage's `when` as `Job.when` has it. Records an error for each word that is not known."""
    known = [*OCCASIONS, *schedules]
    words = [word.lower() if word.lower() in OCCASIONS else word for word in words]
    for word in words:
        if word not in known:
            fix = suggest(word, known) + ("" if schedules else f" {_DECLARE}")
            node.at("when").error(f"when: {word!r} is not known. {fix}")
    return ", ".join(sorted(set(words))) or PRE_MERGE


def _bare(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())
