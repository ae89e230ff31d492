"""Reads the parameters and timers of the job that runs a matrix, from a file of Jenkins Job Builder."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from sgate.importers.cidemo.values import child, entries, items, text, texts
from sgate.model.errors import InputError
from sgate.pipeline.cron import checked_cron
from sgate.yamlfile.document import read_document
from sgate.yamlfile.node import YamlNode

_TEMPLATE = re.compile(r"\{\{|\}\}|\{([\w-]+)(?:\|([^{}]*))?\}")
_HASH = re.compile(r"H(?:\((\d+)-(\d+)\))?(/\d+)?")
_FIELDS = ((0, 59), (0, 23), (1, 28), (1, 12), (0, 6))  # what H may stand for
_WITH_DEFAULTS = ("string", "text", "bool", "choice", "validating-string")


@dataclass(frozen=True)
class Timer:
    """One line of a job's timers."""

    cron: str
    params: dict[str, str]


@dataclass
class JenkinsJob:
    """What Jenkins gave a matrix from outside its file."""

    params: dict[str, str] = field(default_factory=dict)  # with their defaults
    timers: list[Timer] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # a sentence for each thing that was not read


def read_jenkins_job(source: str, path: str, matrix_path: str) -> JenkinsJob:
    """The job whose `conf_file` is the matrix. Raises InputError if the file has none."""
    matrix_name = PurePath(matrix_path).name
    jobs = list(_jobs(read_document(source, path, last_wins=True)))
    named = [(node, values, PurePath(_conf_file(node, values)).name) for node, values in jobs]
    if not (found := [(node, values) for node, values, name in named if name == matrix_name]):
        known = ", ".join(sorted({name for *_, name in named if name}))
        fix = f"Its jobs run: {known}." if known else "Name the Job Builder file that defines the job."
        raise InputError(f"{path}: no job has {matrix_name} as its conf_file. {fix}")
    node, values = found[0]
    job = JenkinsJob()
    if found[1:]:
        name = _filled(text(node, "name"), values)
        job.losses.append(f"Of the {len(found)} jobs in {path} that run this matrix, only {name} is read.")
    for kind, parameter in _listed(node, "parameters"):
        name = text(parameter, "name")
        if kind in _WITH_DEFAULTS:
            job.params[name] = _default(kind, parameter, values)
        else:
            job.losses.append(f"{path}:{parameter.line}: The {kind} parameter {name} is not carried over.")
    for kind, trigger in _listed(node, "triggers"):
        if kind in ("timed", "parameterized-timer"):
            _add_timers(
                job, _filled(text(trigger) or text(trigger, "cron"), values), f"{path}:{trigger.line}"
            )
    return job


def _listed(node: YamlNode, *keys: str) -> Iterator[tuple[str, YamlNode]]:
    """The items of a list in which each is a mapping from its kind to its settings."""
    return (pair for item in items(node, *keys) for pair in entries(item).items())


def _jobs(root: YamlNode) -> Iterator[tuple[YamlNode, dict[str, str]]]:
    """Each job, and each use of a template by a project, with the values of its variables."""
    parts = list(_listed(root))
    templates = {
        text(node, key): node for kind, node in parts if kind == "job-template" for key in ("name", "id")
    }
    for kind, node in parts:
        if kind == "job":
            yield node, {}
        for use in items(node, "jobs") if kind == "project" else ():
            for name, own in (entries(use) or {text(use): use}).items():
                if name and (template := templates.get(name)):
                    yield template, texts(template) | texts(node) | texts(own)


def _filled(template: str, values: Mapping[str, str]) -> str:
    """A template's text with its variables filled in. A plain job has none, and its braces are text."""

    def value_of(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0][0]
        return values.get(match[1], match[0] if match[2] is None else match[2])

    return _TEMPLATE.sub(value_of, template) if values else template


def _conf_file(job: YamlNode, values: Mapping[str, str]) -> str:
    """The matrix that a job runs, by its parameter or by a variable that it injects."""
    given = [
        text(each, "default") for _, each in _listed(job, "parameters") if text(each, "name") == "conf_file"
    ]
    for _, each in _listed(job, "properties"):
        given += re.findall(r"(?m)^\s*conf_file\s*=\s*(\S+)", text(each, "properties-content"))
    return _filled(given[0], values) if given else ""


def _default(kind: str, parameter: YamlNode, values: Mapping[str, str]) -> str:
    choices = items(parameter, "choices")
    default = _filled(text(choices[0] if choices else child(parameter, "default")), values)
    return str(default.lower() in ("true", "yes", "on")).lower() if kind == "bool" else default


def _add_timers(job: JenkinsJob, lines: str, where: str) -> None:
    for line in filter(None, map(str.strip, lines.splitlines())):
        if line.startswith("#"):
            continue
        cron, _, assignments = line.partition("%")
        pairs = (each.strip().partition("=") for each in assignments.split(";") if each.strip())
        try:
            job.timers.append(Timer(checked_cron(_without_hashes(cron)), {name: it for name, _, it in pairs}))
        except ValueError:
            job.losses.append(f"{where}: {line!r} is not carried over. Write it under `schedules`, in UTC.")


def _without_hashes(cron: str) -> str:
    """The expression with the earliest value for each `H`, for which Jenkins picks one by the job's name."""

    def earliest(match: re.Match[str], low: int, high: int) -> str:
        first, last = match[1] or low, match[2] or high
        return f"{first}-{last}{match[3]}" if match[3] else str(first)

    if len(fields := cron.split()) != len(_FIELDS):
        return cron
    return " ".join(
        ",".join(
            earliest(found, *ends) if (found := _HASH.fullmatch(part)) else part for part in each.split(",")
        )
        for each, ends in zip(fields, _FIELDS, strict=True)
    )
