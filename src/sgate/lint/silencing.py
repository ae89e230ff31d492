"""From all that the rules found in a file to what is reported."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from sgate.model.finding import Finding, Severity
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
