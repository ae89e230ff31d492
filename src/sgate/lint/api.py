"""Lints the text of a pipeline, and picks from all that the rules found what is reported."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from sgate.lint.knowledge import Knowledge
from sgate.lint.rules.accounts import check_accounts
from sgate.lint.rules.description import check_description
from sgate.lint.rules.history import check_history
from sgate.lint.rules.resources import check_resources
from sgate.lint.rules.scripts import check_scripts
from sgate.lint.rules.secrets import secrets_in_script, secrets_in_text, secrets_in_values
from sgate.lint.rules.time_budget import check_times
from sgate.lint.shell.shellcheck import shellcheck
from sgate.lint.subject import Subject, subjects_of
from sgate.model.finding import Finding, Severity
from sgate.model.job import Pipeline
from sgate.pipeline.load import pipeline_of
from sgate.yamlfile.document import read_document
from sgate.yamlfile.errors import InvalidFile
from sgate.yamlfile.node import YamlNode
from sgate.yamlfile.text import normalized

_COMMENT = re.compile(r"(?:^|\s)#\s*sgate:\s*ignore\s*\[([\w\s,-]*)\]")


def reported(findings: Iterable[Finding], text: str, path: str) -> list[Finding]:
    """Those that no comment silences, once each, in the file's order and with its path."""
    silenced = _silenced_lines(normalized(text).split("\n"))
    gravest: dict[tuple[int, str, str], Finding] = {}
    for finding in sorted(findings, key=lambda each: list(Severity).index(each.severity)):
        if finding.rule == "invalid" or finding.line not in silenced[finding.rule]:
            gravest.setdefault((finding.line, finding.rule, finding.subject), finding)
    return sorted((replace(each, file=path) for each in gravest.values()), key=lambda each: each.line)


def _silenced_lines(lines: list[str]) -> defaultdict[str, set[int]]:
    """A comment holds for its line, or the next if it stands alone, and for what is indented under that."""
    silenced = defaultdict(set)
    waiting: set[str] = set()
    holding: dict[str, int] = {}  # a rule, and the indentation of the line at which it was silenced
    for number, line in enumerate(lines, 1):
        content = line.lstrip()
        if match := _COMMENT.search(line):
            waiting.update(match[1].replace(",", " ").split())
        if content and not content.startswith("#"):
            indent = len(line) - len(content) + content.startswith("- ")  # a list need not be indented
            holding = dict.fromkeys(waiting, indent) | {r: at for r, at in holding.items() if at < indent}
            waiting = set()
        for rule in (*holding, *waiting):
            silenced[rule].add(number)
    return silenced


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
