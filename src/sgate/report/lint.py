"""Lint's findings for a terminal, a script, a pull request, code scanning or GitHub's log."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sgate import __version__
from sgate.model.finding import RULES, Finding, Severity
from sgate.report.formatting import counted, fenced
from sgate.yamlfile.errors import printable

_MOST_IN_MARKDOWN = 30
_ANNOTATIONS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}


def findings_text(findings: Sequence[Finding]) -> str:
    """The findings in the form of a compiler's messages, which editors can follow."""
    lines = []
    for finding in findings:
        location = f"{finding.file}:{finding.line}"
        lines.append(f"{location}: {finding.severity.value}: {finding.message} [{finding.rule}]")
        lines += [f"    {finding.fix}"] * bool(finding.fix)
    return "\n".join(map(printable, [*lines, _tally(findings)]))


def _tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [counted(counts[kind], kind.value) for kind in Severity if counts[kind]]
    return f"{', '.join(parts) or 'No findings'}."


def findings_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "rule": finding.rule,
            "severity": finding.severity.value,
            "file": finding.file,
            "line": finding.line,
            "message": finding.message,
            "fix": finding.fix or None,
        }
        for finding in findings
    ]


def findings_markdown(findings: Sequence[Finding]) -> str:
    """The gravest findings for a comment.

    They quote the file, so they stand in a code block, where nothing is a link or a mention.
    """
    if not findings:
        return "`sgate lint` has no findings."
    shown = sorted(findings, key=lambda finding: list(Severity).index(finding.severity))[:_MOST_IN_MARKDOWN]
    lines = [line[:600] for line in findings_text(shown).split("\n")[:-1]]
    if len(findings) > len(shown):
        lines.append(f"... and {len(findings) - len(shown)} more")
    return f"`sgate lint`: {_tally(findings)}\n\n{fenced(lines)}"


def findings_annotations(findings: Sequence[Finding]) -> str:
    """The findings as workflow commands, which GitHub Actions shows on their lines."""
    lines = [
        f"::{_ANNOTATIONS[finding.severity]} file={_escaped(finding.file, ':,')},line={finding.line},"
        f"title={finding.rule}::{_escaped(_with_fix(finding))}"
        for finding in findings
    ]
    return "\n".join([*lines, _tally(findings)])


def findings_sarif(findings: Sequence[Finding]) -> dict[str, Any]:
    """The findings as SARIF 2.1.0, for code scanning."""
    names = list(dict.fromkeys([*RULES, *(finding.rule for finding in findings)]))
    rules = [{"id": name, "shortDescription": {"text": RULES.get(name, name)}} for name in names]
    results = [
        {
            "ruleId": finding.rule,
            "ruleIndex": names.index(finding.rule),
            "level": finding.severity.value,
            "message": {"text": _with_fix(finding)},
            "locations": [_sarif_location(finding)],
        }
        for finding in findings
    ]
    driver = {"name": "sgate", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def _sarif_location(finding: Finding) -> dict[str, Any]:
    path = Path(finding.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}}


def _with_fix(finding: Finding) -> str:
    return f"{finding.message} {finding.fix}".strip()


def _escaped(text: str, also: str = "") -> str:
    return printable(re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", text))
