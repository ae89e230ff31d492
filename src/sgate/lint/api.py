"""Lints the text of a pipeline file, and chooses which of the rules' findings are reported."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from sgate.lint.facts import LintFacts
from sgate.lint.linted_job import linted_jobs
from sgate.lint.registry import check_jobs, check_pipeline
from sgate.lint.rules.secrets import secrets_in_script, secrets_in_text, secrets_in_values
from sgate.lint.rules.shellcheck import shellcheck
from sgate.lint.scripts import check_scripts
from sgate.model.finding import Finding, Severity
from sgate.pipeline.load import pipeline_of
from sgate.pipeline.unmatched import unmatched_globs
from sgate.yamlfile.document import read_document
from sgate.yamlfile.errors import InvalidFile
from sgate.yamlfile.text import normalized

_IGNORE_COMMENT = re.compile(r"(?:^|\s)#\s*sgate:\s*ignore\s*\[([\w\s,-]*)\]")


def lint_text(text: str, path: Path | str, facts: LintFacts | None = None) -> list[Finding]:
    """The findings in the text of a pipeline file, in the order of its lines.

    A file that does not load gives its errors as findings. Two rules run from here and not from the registry:
    `plain-secret`, which also applies to such a file and whose secrets are masked in all other findings, and
    `shellcheck`, which takes all scripts in one call.
    """
    facts = facts or LintFacts()
    secrets = list(secrets_in_text(normalized(text)))
    try:
        document = read_document(text, str(path))
        secrets += secrets_in_values(document)
        pipeline = pipeline_of(document, path)
    except InvalidFile as error:
        findings = errors_as_findings(error)
    else:
        jobs = list(linted_jobs(pipeline.jobs, document, facts))
        findings = list(check_jobs(jobs, pipeline.timeout_s))
        findings += check_scripts(jobs, document, facts.read_file)
        findings += check_pipeline(jobs, document, facts, pipeline.name)
        if facts.list_files:
            unmatched = unmatched_globs(str(path), pipeline.jobs, facts.list_files, facts.subdir)
            findings += (Finding("invalid", Severity.ERROR, line, text, key=text) for line, text in unmatched)
        kinds = {script.source: script.kind for linted in jobs for script in linted.scripts}
        secrets += (secret for script in kinds for secret in secrets_in_script(script))
        findings += shellcheck(script for script, kind in kinds.items() if kind != "tests")
    return reported(findings, secrets, text, str(path))


def errors_as_findings(error: InvalidFile) -> list[Finding]:
    """Each error of a file that does not load, as a finding of the rule `invalid`."""
    return [Finding("invalid", Severity.ERROR, line, message, key=message) for line, message in error.errors]


def reported(
    findings: Iterable[Finding], secrets: Sequence[tuple[Finding, str]], text: str, path: str
) -> list[Finding]:
    """The findings that no ignore comment covers, once each, in the file's order and with its path.

    `secrets` are the findings of `plain-secret`, each with its secret, which is masked in all the others.
    """
    findings = [*findings, *(finding for finding, _ in secrets)]
    ignored = _ignored_lines(normalized(text).split("\n"))
    kept: dict[tuple[int, str, str], Finding] = {}
    for finding in sorted(findings, key=lambda each: list(Severity).index(each.severity)):
        if finding.rule == "invalid" or finding.line not in ignored[finding.rule]:
            kept.setdefault((finding.line, finding.rule, finding.key), finding)
    hidden, in_order = {secret for _, secret in secrets}, sorted(kept.values(), key=lambda each: each.line)
    return [_masked(replace(finding, file=path), hidden) for finding in in_order]


def _ignored_lines(lines: list[str]) -> defaultdict[str, set[int]]:
    """For each rule, the lines that an ignore comment covers.

    A comment covers its own line, or the next if it stands alone, and what is indented under that.
    """
    ignored = defaultdict(set)
    pending: set[str] = set()
    active: dict[str, int] = {}  # a rule, and the indentation of the line that its comment covers
    for number, line in enumerate(lines, 1):
        content = line.lstrip()
        if match := _IGNORE_COMMENT.search(line):
            pending.update(match[1].replace(",", " ").split())
        if content and not content.startswith("#"):
            indent = len(line) - len(content) + content.startswith("- ")  # a list need not be indented
            active = dict.fromkeys(pending, indent) | {r: at for r, at in active.items() if at < indent}
            pending = set()
        for rule in (*active, *pending):
            ignored[rule].add(number)
    return ignored


def _masked(finding: Finding, secrets: Iterable[str]) -> Finding:
    """The finding without secrets in its message.

    The loader's errors quote values, or the start of a long one.
    """
    message = finding.message
    for secret in secrets if finding.rule != "plain-secret" else ():
        message = message.replace(secret, "***").replace(secret[:20], "***")
    return replace(finding, message=message, key="")
