"""Recognising a ci-demo job matrix, and linting it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgate.lint.api import faults_as_findings
from sgate.lint.cidemo import rules
from sgate.lint.cidemo.allocations import timeline
from sgate.lint.cidemo.branches import branches, hooks, read_matrix
from sgate.lint.cidemo.budget import check_allocation
from sgate.lint.cidemo.steps import steps_of
from sgate.lint.secrets import secrets_in_script, secrets_in_text, secrets_in_values
from sgate.lint.shell.shellcheck import shellcheck
from sgate.lint.silencing import reported
from sgate.model.finding import Finding
from sgate.yamlfile.errors import InvalidFile
from sgate.yamlfile.node import YamlNode
from sgate.yamlfile.text import normalized

_KEY = re.compile(
    r"""^( *)(?:\{ *)?["']?(job|steps|stages|runs_on_dockers|runs_on_agents)["']? *:""", re.MULTILINE
)


def is_matrix(text: str) -> bool:
    """By its outermost keys, so that a matrix with a fault is still known as one."""
    found = _KEY.findall(normalized(text))
    outermost = min((indent for indent, _ in found), default="")
    keys = {key for indent, key in found if indent == outermost}
    return bool(keys - {"steps"}) and "stages" not in keys


def lint_matrix(text: str, path: str) -> list[Finding]:
    found = [finding for finding, _ in secrets_in_text(normalized(text))]
    try:
        found += _findings(read_matrix(text, path))
    except InvalidFile as error:
        found += faults_as_findings(error)
    return reported(map(rules.with_own_fix, found), text, path)


def _findings(matrix: YamlNode) -> Iterator[Finding]:
    yield from (finding for finding, _ in secrets_in_values(matrix))
    steps, allocations = [step for each in hooks(matrix) for step in steps_of(matrix, each)], []
    for branch in branches(matrix):
        own_steps, own_allocations = timeline(matrix, branch)
        steps += own_steps
        allocations += own_allocations
    for allocation in allocations:
        yield from check_allocation(matrix, allocation)
        yield from rules.check_uses(allocation)
    yield from rules.check_heading(matrix, allocations)
    scripts = list(filter(None, map(rules.script_of, {step.place.line: step for step in steps}.values())))
    yield from (finding for script in scripts for finding, _ in secrets_in_script(script))
    yield from shellcheck(scripts)
