"""Linting the text of a pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from sgate.lint.accounts import check_accounts
from sgate.lint.description import check_description
from sgate.lint.history import check_history
from sgate.lint.knowledge import Knowledge
from sgate.lint.resources import check_resources
from sgate.lint.scripts import check_scripts
from sgate.lint.secrets import secrets_in_script, secrets_in_text, secrets_in_values
from sgate.lint.shell.shellcheck import shellcheck
from sgate.lint.silencing import reported
from sgate.lint.subject import Subject, subjects_of
from sgate.lint.times import check_times
from sgate.model.finding import Finding, Severity
from sgate.model.job import Pipeline
from sgate.pipeline.load import pipeline_of
from sgate.yamlfile.document import read_document
from sgate.yamlfile.errors import InvalidFile
from sgate.yamlfile.node import YamlNode
from sgate.yamlfile.text import normalized


def lint_text(text: str, path: Path | str, known: Knowledge | None = None) -> list[Finding]:
    known = known or Knowledge()
    secrets = list(secrets_in_text(normalized(text)))
    try:
        document = read_document(text, str(path))
        secrets += secrets_in_values(document)
        pipeline = pipeline_of(document, path)
    except InvalidFile as error:
        findings = faults_as_findings(error)
    else:
        subjects = list(subjects_of(pipeline.jobs, document, known))
        findings = list(_check(pipeline, subjects, document, known))
        parts = {part.script: part.kind for subject in subjects for part in subject.parts}
        secrets += (each for script in parts for each in secrets_in_script(script))
        findings += shellcheck(script for script, kind in parts.items() if kind != "tests")
    findings = reported([*findings, *(finding for finding, _ in secrets)], text, str(path))
    hidden = {secret for _, secret in secrets}
    return [_without(finding, hidden) for finding in findings]


def faults_as_findings(error: InvalidFile) -> list[Finding]:
    return [Finding("invalid", Severity.ERROR, line, said, subject=said) for line, said in error.faults]


def _check(
    pipeline: Pipeline, subjects: Sequence[Subject], document: YamlNode, known: Knowledge
) -> Iterator[Finding]:
    any_gpus = any(job.resources.gpus for job in pipeline.jobs)
    for subject in subjects:
        yield from check_times(subject, pipeline.timeout_s)
        yield from check_resources(subject, any_gpus)
        yield from check_accounts(subject)
    yield from check_scripts(subjects, document, known.read_file)
    history = known.history(pipeline.name)
    for _, cells in groupby(sorted(subjects, key=lambda each: each.job.stage), lambda each: each.job.stage):
        yield from check_history(list(cells), history)
    earlier = {name for own in history.values() for each in own for name in each.job.resources.partitions}
    yield from check_description(subjects, document, earlier)


def _without(finding: Finding, secrets: Iterable[str]) -> Finding:
    """The loader's messages quote values, the longer ones cut short."""
    message = finding.message
    for secret in secrets if finding.rule != "plain-secret" else ():
        message = message.replace(secret, "***").replace(secret[:20], "***")
    return replace(finding, message=message, subject="")
